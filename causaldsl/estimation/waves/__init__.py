"""Regimes over waves: their stages, the cohort, and the estimators that follow it through them."""
