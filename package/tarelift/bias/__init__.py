"""Placebo models: arrays in, arrays out."""
