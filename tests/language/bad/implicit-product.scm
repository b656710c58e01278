y := 2x
