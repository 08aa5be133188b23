"""A large simulated programme, as two Parquet files in no particular order."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def write_programme(folder: Path, n_rows: int, n_metrics: int, n_groups: int) -> dict[str, Path]:
    """`n_rows` experiments and as many placebos. Returns the settings that name the files."""
    rng = np.random.default_rng(0)
    bias_mean, bias_sd = rng.normal(0.3, 0.3, n_groups), rng.exponential(0.4, n_groups)
    files = {}
    for role, key in (("experiments", "experiment_id"), ("placebos", "placebo_id")):
        row = rng.permutation(n_rows)
        group, std_error = row % n_groups, rng.lognormal(0, 0.35, n_rows)
        effect = rng.standard_t(4, n_rows) * (role == "experiments")
        columns = {
            key: _names(role, row // n_metrics),
            "metric": _names("metric", row % n_metrics),
            "placebo_group": _names("group", group // n_metrics),
            "estimate": rng.normal(effect + rng.normal(bias_mean[group], bias_sd[group]), std_error),
            "std_error": std_error,
        }
        files[role] = folder / f"{role}.parquet"
        pq.write_table(pa.table(columns), files[role])
    return files


def _names(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "_")
