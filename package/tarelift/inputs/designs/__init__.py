"""Estimates and placebos made from panels and from unit rows."""
