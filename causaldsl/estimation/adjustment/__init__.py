"""Estimators for adjustment and instruments, with their learners and diagnostics."""
