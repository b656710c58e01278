a -> b -> c
c -> a
