"""The error that a user can fix."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_URL_WITH_SECRET = re.compile(r"(?i)\w://(?:[^/\s]*:\S*@|\S*[?&]\w*(?:password|secret|token)=)")


class InputError(ValueError):
    """An input or a setting can't be used. The message gives the cause and the fix."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a misspelt name to the nearest right one."""
    nearest = get_close_matches(name, sorted(known), n=1, cutoff=0)
    return f"Did you mean `{nearest[0]}`?" if nearest else "Nothing like it was found."


def refuse_url_with_secret(name: str, given: object) -> None:
    """Any other message about it would repeat it."""
    if _URL_WITH_SECRET.search(str(given)):
        raise InputError(
            f"`{name}` holds a URL with a secret. Put the URL in the environment variable "
            "TARELIFT_WAREHOUSE, and name a table there as `warehouse:schema.table`."
        )
