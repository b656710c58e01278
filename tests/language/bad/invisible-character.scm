a -> b​
