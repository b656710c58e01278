a -> b, c -> d
e -> e
p -- q
p o-> r
lonely
latent
