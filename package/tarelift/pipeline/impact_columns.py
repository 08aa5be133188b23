"""What a metric's launches claimed and what they likely delivered, by team and quarter."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints
from tarelift.decisions.impact import total_sd
from tarelift.effects.pooling import Pooled
from tarelift.tables.layouts import SCHEMAS


def impact_rows(
    experiments: pa.Table,
    is_launched: Bools,
    pooled: Pooled | None,
    shrunk_mean: Floats,
    is_log: bool,
    level: float,
) -> dict[str, Any]:
    launched = np.flatnonzero(is_launched)
    claimed = experiments["estimate"].to_numpy()
    records = []
    for team, period, among in _buckets(experiments, launched):
        rows = launched[among]
        total = margin = np.nan
        if pooled:
            total = shrunk_mean[rows].sum()
            margin = ndtri((1 + level) / 2) * total_sd(pooled, rows, among, is_log)
        records.append((team, period, len(rows), claimed[rows].sum(), total, total - margin, total + margin))
    names = [name for name in SCHEMAS["impact"].names if name not in ("metric", "status")]
    return dict(zip(names, zip(*records, strict=True), strict=True))


def _buckets(experiments: pa.Table, launched: Ints) -> Iterator[tuple[str, str, Ints]]:
    """Each team and period that ran an experiment, with the totals, and which of `launched` it holds."""
    yield "all", "all", np.arange(len(launched))
    everything = (["all"], np.zeros(len(experiments), dtype=np.int64))
    by_team, by_period = [everything], [everything]
    if (team := experiments["team"]).null_count < len(team):
        by_team.append(_labelled(team, lambda name: "all (team)" if name == "all" else name))
    if (date := experiments["date"]).null_count < len(date):
        quarter = pc.add(pc.multiply(pc.year(date), 10), pc.quarter(date))
        by_period.append(_labelled(quarter, lambda code: f"{code // 10}-Q{code % 10}"))
    for (names, team_code), (labels, period_code) in list(product(by_team, by_period))[1:]:
        key = team_code * len(labels) + period_code
        order = np.argsort(key[launched], kind="stable")
        present = np.unique(key)
        parts = np.split(order, np.searchsorted(key[launched][order], present[1:]))
        for bucket, among in zip(present, parts, strict=True):
            yield names[bucket // len(labels)], labels[bucket % len(labels)], among


def _labelled(column: pa.ChunkedArray, label: Callable[[Any], str]) -> tuple[list[str], Ints]:
    """The sorted labels, and each row's place among them."""
    coded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
    labels = ["unknown" if value is None else label(value) for value in coded.dictionary.to_pylist()]
    distinct, place = np.unique(labels, return_inverse=True)
    return distinct.tolist(), place[coded.indices.to_numpy()]
