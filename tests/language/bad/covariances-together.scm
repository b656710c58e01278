a ~ Normal(0, 1); b ~ Normal(0, 1); c ~ Normal(0, 1)
covariance a, b = 0.9
covariance a, c = 0.9
covariance b, c = -0.9
