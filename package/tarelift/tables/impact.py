"""What a metric's launches claimed and what they likely delivered, by team and quarter."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints
from tarelift.tables.columns import COUNT, NUMBER, TEXT, schema
from tarelift.tables.distribution import Run
from tarelift.tables.pooling import ARM_CORRELATION, Pooled
from tarelift.tables.scale import slope_at

SCHEMA = schema(
    (TEXT, "metric team period status"),
    (COUNT, "n_launches"),
    (NUMBER, "claimed_total shrunk_total shrunk_total_lower shrunk_total_upper"),
)


def impact_rows(
    experiments: pa.Table,
    is_launched: Bools,
    pooled: Pooled | None,
    shrunk_mean: Floats,
    is_log: bool,
    level: float,
) -> Run:
    launched = np.flatnonzero(is_launched)
    claimed = experiments["estimate"].to_numpy()
    records = []
    for team, period, among in _buckets(experiments, launched):
        rows = launched[among]
        total = margin = np.nan
        if pooled:
            total = shrunk_mean[rows].sum()
            margin = ndtri((1 + level) / 2) * np.sqrt(_total_variance(pooled, rows, among, is_log))
        records.append((team, period, len(rows), claimed[rows].sum(), total, total - margin, total + margin))
    names = [name for name in SCHEMA.names if name not in ("metric", "status")]
    return dict(zip(names, zip(*records, strict=True), strict=True))


def _buckets(experiments: pa.Table, launched: Ints) -> Iterator[tuple[str, str, Ints]]:
    """Each team and period that ran an experiment, with the totals, and which of `launched` it holds."""
    team, date = experiments["team"], experiments["date"]
    teams = pc.dictionary_encode(team.combine_chunks(), null_encoding="encode")
    quarters = pc.dictionary_encode(
        pc.add(pc.multiply(pc.year(date), 10), pc.quarter(date)).combine_chunks(), null_encoding="encode"
    )
    team_names = [
        {None: "unknown", "all": "all (team)"}.get(name, name) for name in teams.dictionary.to_pylist()
    ]
    periods = [f"{q // 10}-Q{q % 10}" if q else "unknown" for q in quarters.dictionary.to_pylist()]
    everything = (["all"], np.zeros(len(team), dtype=np.int64))
    by_team = [everything] + [(team_names, teams.indices.to_numpy())] * (team.null_count < len(team))
    by_period = [everything] + [(periods, quarters.indices.to_numpy())] * (date.null_count < len(date))
    for names, team_code in by_team:
        for labels, period_code in by_period:
            key = team_code.astype(np.int64) * len(labels) + period_code
            order = np.argsort(key[launched], kind="stable")
            present = np.unique(key)
            parts = np.split(order, np.searchsorted(key[launched][order], present[1:]))
            for bucket, among in zip(present, parts, strict=True):
                yield names[bucket // len(labels)], labels[bucket % len(labels)], among


def _total_variance(pooled: Pooled, rows: Ints, among: Ints, is_log: bool) -> float:
    """Each launch's own doubt, plus those that launches share: the distribution, bias and a control arm."""
    shrunk, noise = pooled.shrunk, pooled.corpus.noise[rows]
    weight = slope_at(shrunk.mean[rows], is_log)
    swing = shrunk.swing[among]
    own = np.maximum(shrunk.own_variance[rows] - np.mean(swing**2, axis=1), 0)
    keep = np.minimum(own / noise**2, 1)
    passed_on = weight * keep * noise
    by_experiment = np.bincount(np.unique(pooled.experiment[rows], return_inverse=True)[1], passed_on)
    rating = weight @ ((pooled.corpus.estimate[rows] - shrunk.mean[rows]) / noise**2)
    return float(
        weight**2 @ own
        + np.mean((weight @ swing) ** 2)
        + ARM_CORRELATION * (by_experiment @ by_experiment - passed_on @ passed_on)
        + pooled.shared.total_variance(rows, keep, weight)
        + (rating * pooled.corpus.noise_variance_sd) ** 2
    )
