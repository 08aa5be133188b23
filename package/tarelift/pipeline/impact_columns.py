"""What a metric's launches claimed and what they likely delivered, by team and period."""

from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtri

from tarelift.arrays import Ints
from tarelift.bias.scale import reported_moments
from tarelift.decisions.impact import total_sds
from tarelift.pipeline.indexing import Estimates
from tarelift.pipeline.posteriors import Posteriors


def impact_rows(estimates: Estimates, posteriors: Posteriors) -> dict[str, Any]:
    """A row for each team and period that finished an experiment, after the totals over them."""
    pooled, rows, level = posteriors.pooled, posteriors.counted, estimates.settings.interval_level
    if not len(rows):
        return {"team": "all", "period": "all", "n_launches": 0, "claimed_total": 0}
    launched, columns = np.flatnonzero(posteriors.is_launched), defaultdict[str, list](list)
    table, everything = estimates.experiments.table, (["all"], np.zeros(len(rows), dtype=np.int64))
    by_team, by_period = (
        [everything, _labelled(labels, name)]
        if (labels := column.take(rows)).null_count < len(rows)
        else [everything]
        for name, column in (("team", table["team"]), ("period", estimates.period))
    )
    claimed = table["estimate"].take(rows[launched]).to_numpy()
    for (teams, team_code), (periods, period_code) in product(by_team, by_period):
        present, place = np.unique(team_code * len(periods) + period_code, return_inverse=True)
        place, n = place[launched], len(present)
        total = margin = np.full(n, np.nan)
        if pooled:
            means = reported_moments(pooled.shrunk.mean, pooled.shrunk.sd, pooled.curvature)[0]
            total = np.bincount(place, means[launched], n)
            margin = ndtri((1 + level) / 2) * total_sds(pooled, launched, place, n)
        found = {
            "team": [teams[code // len(periods)] for code in present],
            "period": [periods[code % len(periods)] for code in present],
            "n_launches": np.bincount(place, minlength=n),
            "claimed_total": np.bincount(place, claimed, n),
            "shrunk_total": total,
            "shrunk_total_lower": total - margin,
            "shrunk_total_upper": total + margin,
        }
        for name, values in found.items():
            columns[name] += list(values)
    return columns


def _labelled(column: pa.ChunkedArray, name: str) -> tuple[list[str], Ints]:
    """The sorted labels, and each row's place among them."""
    coded = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
    renamed = {None: "unknown", "all": f"all ({name})"}
    labels = [renamed.get(value, value) for value in coded.dictionary.to_pylist()]
    distinct, place = np.unique(labels, return_inverse=True)
    return distinct.tolist(), place[coded.indices.to_numpy()]
