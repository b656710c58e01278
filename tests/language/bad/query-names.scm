x -> y
query a: b + P(y)
query b: 2*a
query c: P(y)
query c: P(x)
query effect: E[y]
query efect / 2
