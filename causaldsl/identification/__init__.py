"""Estimands, their do-calculus derivations, and the checker that replays them."""
