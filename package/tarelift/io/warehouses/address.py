"""The other warehouse's URL. It is read here alone, and no message repeats any of it."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, unquote_plus, urlsplit

from tarelift.errors import InputError

VARIABLE = "TARELIFT_WAREHOUSE"
_EXAMPLE = "postgres://user:password@host:5432/database"
_SECRET_OPTION = re.compile(r"(?i)pass|pwd|secret|token|key|credential|header")
# A shorter secret is hidden only where it stands alone, or the gaps in ordinary words would spell it.
_DISTINCTIVE = 8


@dataclass(frozen=True)
class Address:
    """`backend` is Ibis's name for it, and `options` are the names in the URL's query."""

    backend: str
    user: str | None
    options: frozenset[str]
    url: str = field(repr=False)
    secrets: frozenset[str] = field(repr=False)

    def without_secrets(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            pattern = re.escape(secret)
            text = re.sub(pattern if len(secret) >= _DISTINCTIVE else rf"(?<!\w){pattern}(?!\w)", "***", text)
        return text


def read_address() -> Address:
    url = os.environ.get(VARIABLE, "").strip()
    if not url:
        raise InputError(f"The environment variable {VARIABLE} is not set. Set it to a URL like {_EXAMPLE}")
    try:
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query, keep_blank_values=True, strict_parsing=True))
        # A bare / or ? in a password ends the host early. Half of the password would be taken for the port,
        # and go into the driver's error.
        is_split = "@" in parts.path + parts.query and ":" in url.partition("://")[2].rpartition("@")[0]
        is_sound = re.match(r"[a-z]+://", url) and not is_split and "#" not in url and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise InputError(
            f"{VARIABLE} is not a URL like {_EXAMPLE}. In a password or an option, write / ? # @ & + % [ ] "
            "as %2F %3F %23 %40 %26 %2B %25 %5B %5D."
        )
    typed = (pair.partition("=") for pair in parts.query.split("&"))
    given = [parts.password or "", *(value for name, _, value in typed if _SECRET_OPTION.search(name))]
    decoded = {decode(secret) for secret in given for decode in (str, unquote, unquote_plus)}
    # A driver may quote a value with repr().
    secrets = {url, *decoded, *(repr(secret)[1:-1] for secret in decoded)} - {""}
    backend = parts.scheme.replace("postgresql", "postgres")
    user = unquote(parts.username) if parts.username else None
    return Address(backend, user, frozenset(options), url, frozenset(secrets))
