y := x -> z
