dag { a -> b }
