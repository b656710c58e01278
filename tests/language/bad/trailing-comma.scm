a -> b,
query P(b)
