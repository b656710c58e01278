latent u; selection s
u -> x -> y -> s
domain lab differs z
data P(u, x, x)
data P(s | y)
data P(y | do(s), x = 1)
data P(* | *) in lap
data E[y]
