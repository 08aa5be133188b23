"""SIMEX, shrinkage and decisions: arrays in, arrays out."""
