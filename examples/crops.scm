# The equations that the 500 rows of crops.csv were drawn from.
rainfall   := Normal(600, 100)                                    # mm
irrigation := Normal(200, 50)                                     # mm
fertiliser := Normal(120, 25)                                     # kg per hectare
moisture   := 0.03*rainfall + 0.05*irrigation + Normal(0, 3)      # % of the soil's volume
harvest    := 0.15*moisture + 0.025*fertiliser + Normal(0, 0.6)   # tonnes per hectare
income     := 200*harvest + Normal(0, 150)                        # per hectare

query E[harvest | do(irrigation = 250)] - E[harvest | do(irrigation = 150)]
