x -> y
query P(1 < y < 3)
