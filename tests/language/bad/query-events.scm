binary x; ordinal dose {1, 2, 3}; discrete region {north, south}
x, dose, region -> y
query P(y | do(x = 2))
query P(y | region = east)
query P(dose > 3)
query P(x = 0 or x = 1)
query P(dose > 2 | dose < 2)
query P(y + 1)
query P(y = high)
query E[region]
selection s; query P(y | s = 2)
