"""Put a panel's periods in order, from their text."""

import re

Period = tuple[float, ...]

NUMBERED = r"(?:(?:week|wk|w|day|d|month|m|period|p|t)[ _]*)?(-?\d+(?:\.\d+)?)"
YEAR_FIRST = r"\d{4}(?:[-/.:+ tqwmh]+\d+)+(?:z| ?utc)?"


def period_key(text: str) -> Period | None:
    """Sorts `1989` and `week 3` by number, and `2026-03-01`, `2026-03`, `2026Q1` or `2026-W09` part by part.

    None for anything else.
    """
    text = text.strip().lower()
    if number := re.fullmatch(NUMBERED, text):
        return (float(number[1]),)
    if not re.fullmatch(YEAR_FIRST, text):
        return None
    parts = [float(part) for part in re.findall(r"\d+", text)]
    # A date and its midnight are one period.
    while len(parts) > 3 and parts[-1] == 0:
        parts.pop()
    return tuple(parts)


def is_comparable(bound: str, period: str) -> bool:
    """Whether a start or an end can be placed among such periods. A date can't be, among weeks or months."""
    bound_key, key = period_key(bound), period_key(period)
    if not bound_key or not key or len(bound_key) == 1:
        return bool(bound_key and key)
    has_same_letters = re.findall("[qw]", bound.lower()) == re.findall("[qw]", period.lower())
    return has_same_letters and min(len(bound_key), 3) <= len(key)
