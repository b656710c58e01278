binary x, a; continuous w
a ~ table(x) { 0: 0.9, 0.1 }
b ~ table(x) { 0: 0.9, 0.2; 1: 1.5, -0.5 }
c ~ table(x) { 0: 0.9, 0.1; 0: 0.5, 0.5; 2: 0.5, 0.5 }
d ~ table(x, a) { 0: 0.9, 0.1; 0, 1: 0.2, 0.3, 0.5 }
e ~ table(x)
k ~ table(w) { 0: 0.5, 0.5 }
m ~ Bernoulli(0.5)
n ~ table(m) { no: 0.5, 0.5; yes: 0.1, 0.9 }
