selection s
continuous s
binary a {1, 2, 3}
discrete b {x, x}
ordinal c {3, 1, 2}
continuous d {1, 2}
discrete e {only}
binary f; continuous f
