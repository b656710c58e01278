discrete region {north, south}
a := region == nort
b := 2*region
c := region < south
d := north
