"""Estimands with continuous variables, beyond plain adjustment."""
