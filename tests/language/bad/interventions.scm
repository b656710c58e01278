latent u; selection s; binary x
u -> x -> y -> s
intervention back { x := y > 0 }
intervention wrong { x := 2; u := 0; s := 1; y := wieght }
intervention y { x := 0 }
intervention back { }
