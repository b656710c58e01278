# A warehouse orders to close the gap to its target, and deliveries take three weeks.
time t

stock[t] := max(0, stock[t-1] + orders[t-3] - sales[t-1])
orders[t] := max(0, 10 + 0.3*(60 - stock[t]) + Normal(0, 1))
sales[t] := min(stock[t], 10 + Normal(0, 2))
stock[0] := 20

# Count what is on its way, too.
intervention mindful {
    orders[t] := max(0, 10 + 0.3*(80 - stock[t] - orders[t-1] - orders[t-2]) + Normal(0, 1))
}

query extra: E[stock[t] | do(orders[t-3] = 11)] - E[stock[t] | do(orders[t-3] = 10)]
