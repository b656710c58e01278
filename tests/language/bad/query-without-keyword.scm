x -> y
P(y | do(x))
