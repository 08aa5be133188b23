"""Numbers and names as a reader sees them."""

from math import floor, log10

from tarelift.report.outputs import Row

MISSING = "\N{EN DASH}"
_LONGEST_NAME = 200


def number(value: float | None, is_lift: bool = False, sign: str = "+", beside: float = 0) -> str:
    """Three significant digits, and a percentage for a relative lift.

    `sign` is as in a format. A number `beside` a larger one gets at most one more decimal than that has.
    """
    if value is None:
        return MISSING
    scale = 100 if is_lift else 1
    shown, other = float(f"{value * scale:.3g}"), abs(beside) * scale
    if shown == 0:
        text = "0"
    elif 1e-6 <= (largest := max(abs(shown), other)) < 1e12:
        decimals = min(2 - floor(log10(abs(shown))), 3 - floor(log10(largest)))
        text = f"{shown:{sign},.{max(decimals, 0)}f}" if round(shown, max(decimals, 0)) else "0"
    else:
        text = f"{shown:{sign}.2e}"
    return text.replace("-", "\N{MINUS SIGN}") + "%" * is_lift


def amount(value: float | None, of: Row, sign: str = "+") -> str:
    """With its unit. `of` has its metric's `is_lift` and `unit`."""
    unit = f" {shorten(of.unit, 40)}" if of.unit and not of.is_lift else ""
    return number(value, of.is_lift, sign) + unit


def interval(lower: float | None, upper: float | None, is_lift: bool = False, sign: str = "+") -> str:
    if lower is None or upper is None:
        return ""
    return f"{number(lower, is_lift, sign, upper)} to {number(upper, is_lift, sign, lower)}"


def ranged(row: Row, field: str, prefix: str = "") -> str:
    """A row's amount with its interval, whose fields start with `prefix`, or else with the amount's name."""
    lower, upper = (getattr(row, f"{prefix or field}_{end}") for end in ("lower", "upper"))
    return f"{amount(getattr(row, field), row)} ({interval(lower, upper, row.is_lift)})".removesuffix(" ()")


def chance(value: float | None) -> str:
    """A probability of exactly 0 or 1 is only rounding."""
    return share(None if value is None else min(max(value, 0.001), 0.999))


def share(value: float | None) -> str:
    """Never rounds a doubt up to a certainty."""
    if value is None:
        return MISSING
    return "<1%" if 0 < value <= 0.005 else ">99%" if 0.995 <= value < 1 else f"{value:.0%}"


def level_name(level: float) -> str:
    return f"{level * 100:g}%"


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def shorten(name: str, longest: int = _LONGEST_NAME) -> str:
    """Cuts the middle, since ids often differ only at one end."""
    if len(name) <= longest:
        return name
    kept = (longest - 1) // 2
    return f"{name[:kept]}\N{HORIZONTAL ELLIPSIS}{name[-kept:]}"


def named(name: str) -> str:
    """A user's name within a sentence."""
    return f"\N{LEFT DOUBLE QUOTATION MARK}{shorten(name, 80)}\N{RIGHT DOUBLE QUOTATION MARK}"


def arm(experiment_id: str, variant: str) -> str:
    return experiment_id if variant == "treatment" else f"{experiment_id} / {variant}"


def listed(names: list[str], most: int = 4) -> str:
    """As in `a, b and c`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
