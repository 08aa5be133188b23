"""Arms whose sizes don't fit the split that was meant, as when one of them loses units."""

import numpy as np
import pyarrow as pa
from scipy.special import betainc, expit

from tarelift.arrays import Floats
from tarelift.pipeline.indexing import Estimates
from tarelift.tables.findings_table import finding_rows

# The chance that a sound comparison is flagged.
_FALSE_ALARMS = 1e-4
# Fewer rows than this show no usual split, and are held to a round one.
_FEW_FOR_A_HABIT = 3
# Splits that people choose, as the larger arm over the smaller: 60/40, 80/10/10, 95/5 and the like. None lies
# between 1 and 1.5, where an even split that lost units would pass for it.
_ROUND = np.log([1, 1.5, 2, 7 / 3, 3, 4, 5, 17 / 3, 7, 8, 9, 10, 18, 19, 39, 49, 99])
_SPLITS = np.union1d(-_ROUND, _ROUND)


def sample_ratio_findings(estimates: Estimates) -> pa.Table:
    """`size` is the variant's share of the two arms, less the share that it was held to."""
    table, metric = estimates.experiments.table, estimates.experiments.metric
    control, treatment, planned = (
        table[name].to_numpy() for name in ("control_n", "treatment_n", "planned_share")
    )
    rows = np.flatnonzero((control >= 1) & (treatment >= 1) & np.isfinite(control + treatment))
    control, treatment, meant = control[rows], treatment[rows], planned[rows]
    unplanned = np.flatnonzero(np.isnan(meant))
    for part in np.split(unplanned, np.flatnonzero(np.diff(metric[rows[unplanned]])) + 1):
        if len(part):
            meant[part] = _evident_share(control[part], treatment[part])
    is_off = _p_value(control, treatment, meant) < _FALSE_ALARMS
    subjects = table.select(["metric", "placebo_group", "experiment_id", "variant"]).take(rows[is_off])
    return finding_rows(
        "sample_ratio_mismatch", subjects, (treatment / (control + treatment) - meant)[is_off]
    )


def _evident_share(control: Floats, treatment: Floats) -> Floats:
    """For one metric's rows: the usual share, or NaN where a row has a round one or there is no usual one."""
    observed = np.log(treatment / control)
    is_round = _p_value(control, treatment, expit(_nearest_split(observed))) >= _FALSE_ALARMS
    if len(observed) < _FEW_FOR_A_HABIT:
        return np.where(is_round, np.nan, expit(_nearest_split(observed)))
    middle = np.sort(observed)[len(observed) // 2]
    is_central = _p_value(control, treatment, expit(middle)) >= _FALSE_ALARMS
    pooled = treatment[is_central].sum() / (control + treatment)[is_central].sum()
    for usual in (expit(_nearest_split(middle)), pooled):
        is_usual = _p_value(control, treatment, usual) >= _FALSE_ALARMS
        is_odd = ~is_usual & ~is_round
        # Under a bandit or a ramp most splits are odd, and sizes say nothing.
        if is_usual.sum() > 2 * is_odd.sum():
            return np.where(is_odd, usual, np.nan)
    return np.full(len(observed), np.nan)


def _nearest_split(log_ratio: Floats) -> Floats:
    return _SPLITS[np.searchsorted((_SPLITS[1:] + _SPLITS[:-1]) / 2, log_ratio)]


def _p_value(control: Floats, treatment: Floats, share: Floats) -> Floats:
    """Of the exact binomial test, as twice the smaller tail."""
    is_short = treatment < share * (control + treatment)
    short, long = np.where(is_short, treatment, control), np.where(is_short, control, treatment)
    return 2 * betainc(long, short + 1, np.where(is_short, 1 - share, share))
