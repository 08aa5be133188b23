"""Launches, policies, impact, plans and backtests: arrays in, arrays out."""
