"""Tarelift: what experiments really did, after their placebos and their own noise are allowed for."""

from tarelift.analysis import Analysis, analyze
from tarelift.errors import InputError

__version__ = "0.1.0"
__all__ = ["Analysis", "InputError", "analyze"]
