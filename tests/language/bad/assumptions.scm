a := Normal(0, 1); b := 2*Normal(0, 1); c ~ Uniform(0, 1)
covariance a, b = 2.5
covariance a, c = 0.1
covariance a, a = rho
monotone a -> b
monotone a <-> b
