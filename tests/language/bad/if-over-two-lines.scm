y := if x then 1
  else 0
