"""How often intervals cover the placebos, and the verdict on each group."""

import numpy as np
from scipy.special import ndtri, rel_entr

from tarelift.arrays import Floats, Ints
from tarelift.bias.results import BiasFit

# The standard errors by which placebos must be off for a plain verdict: 1%, two-sided.
_CLEAR = 2.576


def coverage(z: Floats, group: Ints, n_groups: int, levels: Floats) -> Floats:
    """Groups x ascending levels, among the readings that have a score. NaN where none has."""
    is_scored, width = ~np.isnan(z), len(levels) + 1
    cell = group[is_scored] * width + np.searchsorted(ndtri((1 + levels) / 2), np.abs(z[is_scored]))
    inside = np.bincount(cell, minlength=n_groups * width).reshape(n_groups, width).cumsum(axis=1)
    return inside[:, :-1] / np.where(inside[:, -1:] > 0, inside[:, -1:], np.nan)


def judge(fit: BiasFit, level: float) -> tuple[np.ndarray, Floats]:
    """Each group's verdict as a finding's code, and its mean bias in standard errors of that mean."""
    placebos, n_groups = fit.evidence.placebos, len(fit.notes)
    mean, lower, upper = (fit.groups[f"bias_mean{end}"] for end in ("", "_lower", "_upper"))
    shift = np.abs(mean) * 2 * ndtri((1 + level) / 2) / np.where(upper > lower, upper - lower, np.nan)
    count = np.bincount(placebos.group, minlength=n_groups)
    covered = coverage(fit.evidence.z_score, placebos.group, n_groups, np.array([level]))[:, 0]
    # The binomial likelihood ratio. A normal approximation would condemn a group for one miss.
    shortfall = 2 * count * (rel_entr(covered, level) + rel_entr(1 - covered, 1 - level)) * (covered < level)
    is_shifted = (lower > 0) | (upper < 0)
    verdicts = {
        "not_checked": (count == 0) | ~fit.is_fitted,
        "biased": is_shifted & (shift > _CLEAR),
        "overconfident": shortfall > _CLEAR**2,
        "may_be_biased": is_shifted,
    }
    return np.select(list(verdicts.values()), list(verdicts), "no_sign_of_bias"), shift
