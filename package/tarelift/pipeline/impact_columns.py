"""What a metric's launches claimed and what they likely delivered, by team and period."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Ints
from tarelift.bias.summaries import Columns
from tarelift.decisions.impact import compounded, summed
from tarelift.pipeline.indexing import Estimates
from tarelift.pipeline.posteriors import Posteriors


def impact_rows(estimates: Estimates, posteriors: Posteriors) -> dict[str, Any]:
    """A row for each team and period that finished an experiment, after the totals over them."""
    rows, launched, columns = posteriors.counted, posteriors.is_launched, defaultdict[str, list](list)
    if not len(rows):
        return {"team": "all", "period": "all", "n_launches": 0, "claimed_total": 0}
    by_team = _breakdowns(estimates.experiments.table["team"], rows, "team")
    by_period = _breakdowns(estimates.period, rows, "period")
    for (teams, team_code), (periods, period_code) in product(by_team, by_period):
        present, place = np.unique(team_code * len(periods) + period_code, return_inverse=True)
        found: dict[str, Any] = {
            "team": [teams[code // len(periods)] for code in present],
            "period": [periods[code % len(periods)] for code in present],
            **total_columns(estimates, posteriors, rows[launched], place[launched], len(present)),
        }
        for name, values in found.items():
            columns[name] += list(values)
    return columns


def total_columns(estimates: Estimates, posteriors: Posteriors, rows: Ints, total: Ints, n: int) -> Columns:
    """`n` totals. By launch of the `posteriors`: its row of the estimate table, and its total."""
    pooled, launched = posteriors.pooled, np.flatnonzero(posteriors.is_launched)
    settings, reach = estimates.metric_settings[posteriors.metric], estimates.reach[rows]
    shrunk = company = np.full((3, n), np.nan)
    if pooled:
        shrunk = company = summed(pooled, launched, total, n, np.ones(len(rows)), settings.interval_level)
        if pooled.record.is_log or (reach < 1).any():
            combine = compounded if pooled.record.is_log else summed
            company = combine(pooled, launched, total, n, reach, settings.interval_level)
    worth = np.nan if settings.unit_value is None else settings.unit_value
    # Where lower is better, a fall earns money, with whichever sign its worth was written.
    worth = worth if estimates.sign[posteriors.metric] > 0 else -abs(worth)
    value = worth * company[[0, 2, 1] if worth < 0 else [0, 1, 2]] + 0.0
    totals = {"shrunk_total": shrunk, "company_total": company, "value_total": value}
    return {
        "n_launches": np.bincount(total, minlength=n),
        "claimed_total": np.bincount(total, estimates.experiments.numbers("estimate")[rows], n),
        **{name + end: x[i] for name, x in totals.items() for i, end in enumerate(("", "_lower", "_upper"))},
    }


def _breakdowns(column: pa.ChunkedArray, rows: Ints, name: str) -> Iterator[tuple[list[str], Ints]]:
    """Sorted labels, and each row's place among them: for all rows together, then by the column."""
    yield ["all"], np.zeros(len(rows), dtype=np.int64)
    if column.null_count < len(column) and (column := column.take(rows)).null_count < len(rows):
        coded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
        renamed = {None: "unknown", "all": f"all ({name})"}
        labels = [renamed.get(value, value) for value in coded.dictionary.to_pylist()]
        distinct, place = np.unique(labels, return_inverse=True)
        yield distinct.tolist(), place[coded.indices.to_numpy()]
