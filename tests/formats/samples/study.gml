graph [
  directed 1
  node [ id "u" label "social class" observed "no" ]
  node [ id "x" label "caf&#233;" graphics [ x 1 y 2.5 ] ]
  node [ id "y" ]
  edge [ source "u" target "x" ]
  edge [ source "x" target "y" ]
]
