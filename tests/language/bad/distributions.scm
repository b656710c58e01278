param sd = -1
a ~ Normal(0)
b ~ Normal(0, sd)
c ~ Bernoulli(1.5)
d ~ Uniform(2, 1)
e ~ Binomial(2.5, 0.5)
k ~ Categorical(0.5, 0.6)
binary m, n, p
m ~ Normal(0, 1)
n ~ Categorical(0.2, 0.3, 0.5)
p := 2
