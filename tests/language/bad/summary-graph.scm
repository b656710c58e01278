graph cpdag
graph pag
latent u
y := f(x)
a <-> b
