# Three visits. A high marker prompts treatment, which lowers the next marker and the risk of a stroke.
time t in 1..3
binary treated
event stroke
repeated treated

age -> marker[t], stroke[t]
marker[t-1], treated[t-1] -> marker[t], treated[t]
marker[t] -> treated[t], stroke[t]
treated[t] -> stroke[t]

intervention when_high { treated[t] := marker[t] > 0 }

query always: P(stroke[3] = 1 | do(treated[*] = 1)) - P(stroke[3] = 1 | do(treated[*] = 0))
query guided: P(stroke[3] = 1 | do(when_high))
