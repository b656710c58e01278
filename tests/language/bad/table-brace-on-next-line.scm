y ~ table(x)
{
  0: 1, 0
}
