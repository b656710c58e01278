graph mag
a -> b -> c
a <-> c
