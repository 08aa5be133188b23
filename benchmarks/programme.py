"""A large simulated programme of related metrics and unlike teams, with its rows in no particular order."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_N_TEAMS, _N_FACTORS, _NOISE_CORRELATION = 12, 4, 0.4


def related_programme(n_rows: int, n_metrics: int, n_groups: int) -> tuple[pa.Table, pa.Table]:
    """`n_rows` experiments and as many placebos. Each is read on every metric."""
    rng, n_tests, tables = np.random.default_rng(0), n_rows // n_metrics, []
    bias_mean, bias_sd = rng.normal(0.3, 0.3, n_groups), rng.exponential(0.4, n_groups)
    loading, team_size = rng.uniform(0.4, 0.9, n_metrics), rng.lognormal(0, 0.4, _N_TEAMS)
    for role, key in (("experiments", "experiment_id"), ("placebos", "placebo_id")):
        row = rng.permutation(n_rows)
        (test, metric), group = np.divmod(row, n_metrics), row % n_groups
        team, own = rng.integers(_N_TEAMS, size=n_tests)[test], rng.normal(size=(2, n_rows))
        shared = rng.normal(size=(n_tests, _N_FACTORS))[test, metric % _N_FACTORS]
        size = team_size[team] * np.sqrt(4 / rng.chisquare(4, n_tests))[test] * (role == "experiments")
        effect = size * (loading[metric] * shared + np.sqrt(1 - loading[metric] ** 2) * own[0])
        error = (
            np.sqrt(_NOISE_CORRELATION) * rng.normal(size=n_tests)[test]
            + np.sqrt(1 - _NOISE_CORRELATION) * own[1]
        )
        std_error = rng.lognormal(0, 0.35, n_tests)[test] * rng.lognormal(0, 0.1, n_rows)
        columns = {
            key: _names(role, test),
            "metric": _names("metric", metric),
            "placebo_group": _names("group", group // n_metrics),
            "estimate": effect + rng.normal(bias_mean[group], bias_sd[group]) + std_error * error,
            "std_error": std_error,
        }
        tables.append(pa.table(columns | ({"team": _names("team", team)} if role == "experiments" else {})))
    return tables[0], tables[1]


def write_programme(folder: Path, n_rows: int, n_metrics: int, n_groups: int) -> dict[str, Path]:
    """As two Parquet files. Returns the settings that name them."""
    files = {role: folder / f"{role}.parquet" for role in ("experiments", "placebos")}
    for table, path in zip(related_programme(n_rows, n_metrics, n_groups), files.values(), strict=True):
        pq.write_table(table, path)
    return files


def _names(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "_")
