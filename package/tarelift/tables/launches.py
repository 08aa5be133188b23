"""Which experiments won, and which launched."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Bools
from tarelift.schema import KEYS
from tarelift.tables.bias import Adjustment


def find_wins(adjustment: Adjustment) -> Bools:
    estimates = adjustment.estimates
    levels = np.array([settings.significance_level for settings in estimates.metric_settings])
    return adjustment.columns["one_sided_p_value"] < levels[estimates.experiments.metric] / 2


def best_winners(adjustment: Adjustment) -> Bools:
    """At most one variant of each experiment and metric: the winner with the best adjusted estimate."""
    estimates = adjustment.estimates
    wins = np.flatnonzero(find_wins(adjustment))
    metric = estimates.experiments.metric[wins]
    ids = estimates.experiments.table["experiment_id"].take(wins).combine_chunks()
    key = pc.dictionary_encode(ids).indices.to_numpy().astype(np.int64) * len(estimates.metrics) + metric
    order = np.argsort(-estimates.sign[metric] * adjustment.columns["adjusted_mean"][wins], kind="stable")
    chosen = np.zeros(len(estimates.experiments.metric), dtype=bool)
    chosen[wins[order[np.unique(key[order], return_index=True)[1]]]] = True
    return chosen


def find_launches(adjustment: Adjustment, primary: pa.Table | None) -> tuple[Bools, Bools]:
    """By experiment, whether it launched; by metric, whether that is only hypothetical.

    `primary` holds the `KEYS` of the primary metric's best winners, if there is such a metric.
    """
    experiments = adjustment.estimates.experiments
    flag = experiments.table["is_launched"]
    is_recorded = (
        np.bincount(experiments.metric, flag.is_valid().to_numpy(), len(adjustment.estimates.metrics)) > 0
    )
    if primary is None:
        inferred = best_winners(adjustment)
    else:
        numbered = experiments.table.select(KEYS).append_column("row", [np.arange(len(flag))])
        inferred = np.zeros(len(flag), dtype=bool)
        inferred[numbered.join(primary, KEYS, join_type="left semi")["row"].to_numpy()] = True
    is_launched = np.where(is_recorded[experiments.metric], flag.fill_null(False).to_numpy(), inferred)
    return is_launched, ~is_recorded & (primary is None)
