graph cpdag
a -> b
