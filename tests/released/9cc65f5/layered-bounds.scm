binary a; discrete b {0, 1, 2}; a -> b; a <-> b
query E[b[a = 1] | a > 0]
