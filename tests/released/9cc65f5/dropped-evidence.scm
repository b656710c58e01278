a -> b, c, d; b -> c, d; c -> d; a <-> d
data P(*); data P(* | do(a))
query P(d[c = 0] = 0 | c[a = 0, b = 1] = 0)
