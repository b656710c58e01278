x -> y
data P(x) from data/census.csv
