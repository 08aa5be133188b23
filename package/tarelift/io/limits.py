"""The largest inputs that are read. Each is checked before the work that it bounds."""

from tarelift.errors import InputError

FILES = 50_000
COLUMNS = 2_000
ROWS = 50_000_000
TEXT_BYTES = 10_000_000_000
LINE_BYTES = 2_000_000
# A workbook is read whole, so its limit is on the unzipped size.
WORKBOOK_BYTES = 1_000_000_000


def refuse_many_rows(n_rows: int, where: str) -> None:
    refuse_over(ROWS, n_rows, "rows", where, "Keep only the last snapshot of each result.")


def refuse_over(limit: int, amount: int, what: str, where: str, fix: str) -> None:
    if amount > limit:
        raise InputError(f"There are {amount:,} {what} in {where}, and the limit is {limit:,}. {fix}")
