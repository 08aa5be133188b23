"""Launches, policies and impact: arrays in, arrays out."""
