a -> b // why
