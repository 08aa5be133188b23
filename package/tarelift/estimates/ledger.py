"""The one table of rows that a design gives: its estimates, its placebos, and what became of its input."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tarelift.findings import FINDINGS
from tarelift.schema import CORRELATIONS, COUNT, FLAG, NUMBER, TEXT, schema

TEST = ["metric", "experiment_id"]
# `role` is `experiments`, `placebos` or `tally`. A row from a panel has its `estimate`; one from unit rows
# has two means and their sampling variances, `is_counts` if those are plain rates, and in `splits_group`
# the A/A splits that can serve it in place of pre-period placebos.
# A tally stands for `n_rows` rows as given: used if it has no
# `problem`, otherwise set aside, unless it is a warning about rows that another tally counts.
ROWS = schema(
    (TEXT, "role metric experiment_id variant placebo_group placebo_id design_details splits_group"),
    (NUMBER, "estimate control_mean control_noise treatment_mean treatment_noise"),
    (NUMBER, "control_n treatment_n planned_share"),
    (FLAG, "is_ratio is_counts"),
    (TEXT, "severity problem fix"),
    (COUNT, "n_rows"),
    (CORRELATIONS, "noise_correlations"),
)


class Issue(NamedTuple):
    problem: str | None
    fix: str | None
    severity: str | None = "error"


USED = Issue(None, None, None)
COPY = Issue("duplicate of a row in use", "Remove the extra copy.")
_NO_OUTCOME = Issue(
    "outcome is missing or not a finite number", "Give it as a number: 0 if nothing happened."
)


def missing(name: str) -> Issue:
    return Issue(f"{name} is missing", f"Give each row its {name}.")


def details(codes: Iterable[str], **tables: list[dict[str, Any]]) -> str:
    """An estimate's `design_details`: its findings, and its rows of other tables.

    As JSON they go wherever the estimate goes, through any engine or file, and the SQL models unpack them.
    """
    return json.dumps({"findings": [{"code": code, **FINDINGS[code]._asdict()} for code in codes], **tables})


class Ledger:
    """Cells, and tallies of what became of their rows. A cell stands for `n_rows`, `n` with an outcome."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        self.tallies: list[pd.DataFrame] = []

    def note(self, counts: Any, issue: Issue) -> None:
        """`counts` runs along the cells."""
        if np.any(counts):
            totals = self.cells[TEST].assign(n_rows=counts).groupby(TEST, dropna=False, as_index=False).sum()
            self.tallies.append(totals[totals["n_rows"] > 0].assign(role="tally", **issue._asdict()))

    def set_aside(self, is_bad: pd.Series, issue: Issue, count: str = "n") -> None:
        self.note(self.cells[count] * is_bad, issue)
        self.cells = self.cells[~is_bad]

    def drop_missing_outcomes(self) -> None:
        self.note(self.cells["n_rows"] - self.cells["n"], _NO_OUTCOME)
        self.cells = self.cells[self.cells["n"] > 0]


def as_rows(parts: Iterable[pd.DataFrame | dict[str, Any]]) -> pa.Table:
    """Frames and single rows, each with some of the columns of `ROWS`."""
    parts = list(parts)
    tables = [pa.Table.from_pylist([part for part in parts if isinstance(part, dict)], ROWS)]
    for frame in parts:
        if isinstance(frame, pd.DataFrame) and len(frame):
            layout = pa.schema([ROWS.field(name) for name in frame.columns])
            tables.append(pa.Table.from_pandas(frame, layout, preserve_index=False))
    return pa.concat_tables(tables, promote_options="default")
