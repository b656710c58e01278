x -> y
query E[y | do(x = 1]
