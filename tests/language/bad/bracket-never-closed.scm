x -> y
query P(y | do(x)
query P(y)
