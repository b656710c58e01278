a –> b
