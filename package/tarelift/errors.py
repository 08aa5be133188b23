"""The error that a user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """An input or a setting can't be used. The message gives the cause and the fix."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a misspelt name to the nearest right one."""
    nearest = get_close_matches(name, sorted(known), n=1, cutoff=0)
    return f"Did you mean `{nearest[0]}`?" if nearest else "Nothing like it was found."
