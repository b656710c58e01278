# Prey multiply up to what the land carries, and are eaten when they meet predators.
time t

prey[t] := prey[t-1] * exp(0.5 - 0.1*prey[t-1] - 0.2*predators[t-1]) * LogNormal(0, 0.05)
predators[t] := predators[t-1] * (0.6 + 0.2*prey[t-1]) * LogNormal(0, 0.05)
prey[0] := 3
predators[0] := 1

intervention cull { predators[t] := 0.5 }
