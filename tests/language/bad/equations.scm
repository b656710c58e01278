a = x
b ~ x + z
c := foo(x) + normal(0, 1) + exp(x, z)
d := f(x); z -> d
d := g(z)
e := e + 1
k := 1 + linear(x)
m := linear(2*x, z, z)
n := x[z = 1]
