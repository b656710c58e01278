x -> y
query P(y | do x)
