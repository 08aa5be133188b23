"""What a metric's launches claimed and what they likely delivered, by team and quarter."""

from collections import defaultdict
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints
from tarelift.decisions.impact import total_sds
from tarelift.effects.pooling import Pooled


def impact_rows(
    experiments: pa.Table, is_launched: Bools, pooled: Pooled | None, shrunk_mean: Floats, level: float
) -> dict[str, Any]:
    """A row for each team and period that ran an experiment, after the totals over them."""
    launched, columns = np.flatnonzero(is_launched), defaultdict[str, list](list)
    everything = (["all"], np.zeros(len(experiments), dtype=np.int64))
    by_team, by_period = [everything], [everything]
    if (team := experiments["team"]).null_count < len(team):
        by_team.append(_labelled(team, lambda name: "all (team)" if name == "all" else name))
    if (date := experiments["date"]).null_count < len(date):
        quarter = pc.add(pc.multiply(pc.year(date), 10), pc.quarter(date))
        by_period.append(_labelled(quarter, lambda code: f"{code // 10}-Q{code % 10}"))
    for (teams, team_code), (periods, period_code) in product(by_team, by_period):
        present, place = np.unique(team_code * len(periods) + period_code, return_inverse=True)
        place, n = place[launched], len(present)
        total = margin = np.full(n, np.nan)
        if pooled:
            total = np.bincount(place, shrunk_mean[launched], n)
            margin = ndtri((1 + level) / 2) * total_sds(pooled, launched, place, n)
        found = {
            "team": [teams[code // len(periods)] for code in present],
            "period": [periods[code % len(periods)] for code in present],
            "n_launches": np.bincount(place, minlength=n),
            "claimed_total": np.bincount(place, experiments["estimate"].to_numpy()[launched], n),
            "shrunk_total": total,
            "shrunk_total_lower": total - margin,
            "shrunk_total_upper": total + margin,
        }
        for name, values in found.items():
            columns[name] += list(values)
    return columns


def _labelled(column: pa.ChunkedArray, label: Callable[[Any], str]) -> tuple[list[str], Ints]:
    """The sorted labels, and each row's place among them."""
    coded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
    labels = ["unknown" if value is None else label(value) for value in coded.dictionary.to_pylist()]
    distinct, place = np.unique(labels, return_inverse=True)
    return distinct.tolist(), place[coded.indices.to_numpy()]
