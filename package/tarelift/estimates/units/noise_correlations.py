"""How the errors of one variant's estimates on several metrics correlate, from sums over buckets of units.

To first order, an estimate's error is a sum over units. With r a unit's residual after CUPED, and x its
pre-period value about the experiment's mean:

    error = mean(r in variant) - ratio * mean(r in control) + (1 - ratio) * slope * mean(x in all arms)

`ratio` is that of the two means, or 1 for a difference. A unit is in the same bucket on every metric, so the
buckets' shares of this sum are independent draws that correlate as the errors do, like batch means.
Unlike a sample of units they miss no rare event, and they need no product of two metrics and no join.
"""

from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

# A correlation from fewer buckets than this, over both arms, says less than a fit can learn without it.
_FEWEST_BUCKETS = 20


def noise_correlations(
    buckets: pd.DataFrame, arms: pd.DataFrame, pairs: pd.DataFrame, is_relative: bool
) -> pd.Series:
    """For each of the `pairs`, a list of other metrics and their correlations, or None.

    `buckets` comes from `centred_sums`, and `arms` from `adjusted_arms`.
    """
    found = pd.Series(None, pairs.index, object)
    has_others = pairs.groupby(["experiment_id", "variant"])["metric"].transform("size") > 1
    if not has_others.any():
        return found
    pairs = pairs[has_others]
    ratio = (pairs["mean"] / pairs["control_mean"]).where(is_relative & (pairs["control_mean"] != 0), 1)
    shares = _shares(buckets, arms)
    rows_of = shares.groupby("experiment_id").indices
    for experiment, compared in pairs.assign(ratio=ratio).groupby("experiment_id"):
        if experiment in rows_of:
            for arm, others in _of_experiment(shares.iloc[rows_of[experiment]], compared).items():
                found.at[arm] = others
    return found


def _shares(buckets: pd.DataFrame, arms: pd.DataFrame) -> pd.DataFrame:
    """What each bucket adds to the error of its arm's mean, and to that of the mean that all arms share."""
    buckets = buckets[buckets["bucket"] >= 0]
    arms = arms.assign(
        n_all=arms.groupby("test")["n"].transform("sum"), level=arms["mean"] - arms["y_centre"]
    )
    slope, level, n, n_all = (buckets["arm"].map(arms[name]) for name in ("slope", "level", "n", "n_all"))
    return buckets[["experiment_id", "metric", "variant", "bucket"]].assign(
        of_arm=(buckets["y"] - slope * buckets["x"] - level * buckets["n"]) / n,
        of_all=slope * buckets["x"] / n_all,
    )


def _of_experiment(shares: pd.DataFrame, pairs: pd.DataFrame) -> dict[int, list[dict[str, Any]]]:
    (metric, metrics), (variant, variants), (bucket, buckets) = (
        shares[name].factorize(sort=True) for name in ("metric", "variant", "bucket")
    )
    of_arm, of_all, is_filled = sums = np.zeros((3, len(metrics), len(variants), len(buckets)))
    for total, values in zip(sums, (shares["of_arm"], shares["of_all"], 1), strict=True):
        np.add.at(total, (metric, variant, bucket), np.asarray(values, float))
    n_filled = (is_filled > 0).sum(axis=2)
    pairs = pairs.assign(
        row=metrics.get_indexer(pairs["metric"]),
        treated=variants.get_indexer(pairs["variant"]),
        control=variants.get_indexer(pairs["control_variant"]),
    )
    row, treated, control = pairs[["row", "treated", "control"]].to_numpy().T
    n_treated, n_control = n_filled[row, treated], n_filled[row, control]
    is_known = (np.min([row, treated, control], axis=0) >= 0) & (n_treated + n_control >= _FEWEST_BUCKETS)
    found: dict[int, list[dict[str, Any]]] = {}
    for _, own in pairs[is_known & (np.minimum(n_treated, n_control) > 1)].groupby("variant"):
        row, treated, control = own[["row", "treated", "control"]].to_numpy().T
        ratio, each = own["ratio"].to_numpy(), np.arange(len(own))
        errors = (1 - ratio)[:, None, None] * of_all[row]
        errors[each, treated] += of_arm[row, treated]
        errors[each, control] -= ratio[:, None] * of_arm[row, control]
        varies = (own["noise"] + own["control_noise"]).to_numpy() > 0
        found |= _listed(own[varies], errors.reshape(len(own), -1)[varies])
    return found


def _listed(pairs: pd.DataFrame, errors: np.ndarray) -> dict[int, list[dict[str, Any]]]:
    """Rounded, since an engine's sums vary in their last bits with its threads."""
    size = np.linalg.norm(errors, axis=1)
    pairs, directions = pairs[size > 0], errors[size > 0] / size[size > 0, None]
    # As the metric's own rows will be named once they are read.
    names = [normalize("NFC", name.strip()) for name in pairs["metric"]]
    return {
        arm: [{"metric": name, "correlation": row[j]} for j, name in enumerate(names) if j != i]
        for i, (arm, row) in enumerate(
            zip(pairs.index, (directions @ directions.T).round(6).tolist(), strict=True)
        )
        if len(names) > 1
    }
