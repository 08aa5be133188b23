"""Which rows count as launches: at most one for each idea, and none that is running or a holdout."""

import numpy as np
import pyarrow.compute as pc

from tarelift.arrays import Bools
from tarelift.decisions.launches import best_winners, wins_together
from tarelift.pipeline.adjustment import Adjustment


def find_launches(adjustment: Adjustment) -> tuple[Bools, Bools]:
    """By row, whether it counts as a launch; by metric, whether that is only hypothetical."""
    estimates, primary = adjustment.estimates, adjustment.estimates.settings.primary_metric
    table, metric, ideas = estimates.experiments.table, estimates.experiments.metric, estimates.finished
    flag, n_metrics = table["is_launched"], len(estimates.metrics)
    is_recorded = np.bincount(metric, flag.is_valid().to_numpy(), n_metrics) > 0
    is_win, gain = _verdicts(adjustment)
    inferred = best_winners(is_win, gain, (estimates.experiment * n_metrics + metric)[ideas.first])
    chosen = ideas.rows[inferred[ideas.idea]]
    if primary is not None:
        chosen = chosen[pc.equal(table["metric"], primary).to_numpy()[chosen]]
        chosen = np.flatnonzero(np.isin(estimates.idea, estimates.idea[chosen]))
    is_chosen = np.bincount(chosen, minlength=len(table)) > 0
    is_chosen = np.where(is_recorded[metric], flag.fill_null(False).to_numpy(), is_chosen)
    # Only a launch is withheld.
    is_chosen |= pc.and_(flag.is_null(), table["holdout_id"].is_valid()).to_numpy()
    is_launched, last = np.zeros(len(table), dtype=bool), ideas.last(estimates.turn, is_chosen)
    is_launched[last] = is_chosen[last]
    return is_launched, ~is_recorded & (primary is None)


def _verdicts(adjustment: Adjustment) -> tuple[Bools, np.ndarray]:
    """By finished idea: whether it won, and its gain. The runs of one are judged together."""
    estimates = adjustment.estimates
    ideas, metric = estimates.finished, estimates.experiments.metric
    gain, error = estimates.sign[metric] * adjustment.columns["adjusted_mean"], adjustment.columns["test_sd"]
    is_win, together = adjustment.is_win[ideas.first], gain[ideas.first]
    if len(ideas.repeats):
        levels = np.array([settings.significance_level for settings in estimates.metric_settings])
        pooled = wins_together(gain[ideas.rows], error[ideas.rows], ideas.idea, levels[metric[ideas.first]])
        is_win[ideas.repeated], together[ideas.repeated] = (x[ideas.repeated] for x in pooled)
    return is_win, together
