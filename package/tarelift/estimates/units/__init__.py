"""Estimates and placebos from unit rows."""
