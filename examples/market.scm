# Supply and demand. Each row is one market at its equilibrium, where buyers answer the price and
# sellers answer the quantity. Costs move only supply, so they are an instrument for the price.
graph cyclic

income ~ Uniform(0, 4)
cost ~ Exponential(1)
quantity := 10 - 0.8*price + 0.6*income + Laplace(0, 0.7)
price := 1 + 0.5*quantity + 0.7*cost + Laplace(0, 0.5)

# Sellers pass a tax on, and the market settles again.
intervention tax { price := price + 1 }

query demand: E[quantity | do(price = 5)] - E[quantity | do(price = 4)]
