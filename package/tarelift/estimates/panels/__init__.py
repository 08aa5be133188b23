"""Estimates and placebos from panels."""
