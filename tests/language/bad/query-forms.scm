x -> m -> y
query P(do(x) | y)
query E[y, m]
query E[P(y)]
query P(y[y = 1])
query P(y[m = x])
query P(y | do(x > 1))
query ate = E[y]
query P(y) > 0.5
query 1 + 1
query p(y)
