"""Dated placebos that follow one another closely: windows that share their data, or a drifting bias."""

import numpy as np

from tarelift.arrays import Bools, Floats, Ints
from tarelift.bias.batches import Tests
from tarelift.bias.notes import Note

_MIN_PLACEBOS = 8
# Neighbours overlap if their correlation is this many standard errors above 0, and their stride is above
# 2 + _STRIDE_SLACK / n. Independent placebos are then thinned in 0.7% of groups of 8, and 0.1% of 20.
_CORRELATED, _STRIDE_SLACK = 1.5, 40


def thin_overlaps(placebos: Tests, n_groups: int) -> tuple[Bools, Ints]:
    """Which placebos to keep, and each group's notes. Only groups with one placebo a date are examined."""
    is_kept, notes = np.ones(len(placebos.group), dtype=bool), np.zeros(n_groups, dtype=np.int64)
    is_ruled_out = np.bincount(placebos.group, np.isnan(placebos.day) | (placebos.pair >= 0), n_groups) > 0
    is_ruled_out |= np.bincount(placebos.group, minlength=n_groups) < _MIN_PLACEBOS
    rows = np.flatnonzero(~is_ruled_out[placebos.group])
    if not len(rows):
        return is_kept, notes
    rows = rows[np.lexsort((placebos.day[rows], placebos.group[rows]))]
    names, start, group, n = np.unique(
        placebos.group[rows], return_index=True, return_inverse=True, return_counts=True
    )
    day, follows = placebos.day[rows], group[1:] == group[:-1]

    def centred(values: Floats) -> Floats:
        return values - (np.bincount(group, values) / n)[group]

    def squared_steps(values: Floats) -> Floats:
        return np.bincount(group[1:], np.diff(values) ** 2 * follows).astype(float)

    def serial_correlation(values: Floats) -> Floats:
        """From von Neumann's ratio. Among independent values its standard error is about n ** -0.5."""
        total = np.bincount(group, values**2)
        return np.where(total > 0, 1 - squared_steps(values) / np.maximum(2 * total, 1e-300), 0)

    error, time = centred((placebos.estimate - placebos.true_effect)[rows]), centred(day)
    trend = np.bincount(group, error * time) / np.maximum(np.bincount(group, time**2), 1e-300)
    correlation, chance = serial_correlation(error), np.sqrt((n - 2) / (n**2 - 1))
    is_series = np.bincount(group[1:], (np.diff(day) == 0) & follows) == 0
    is_correlated = is_series & (correlation > np.maximum(3 * chance, 0.5))

    # Independent neighbours differ by at least their standard errors, however the bias drifts. Windows
    # that share all but one part in `stride` differ by that much less.
    noise = np.bincount(group, placebos.std_error[rows] ** 2) / n
    stride = 2 * noise * (n - 1) / np.maximum(squared_steps(error), 1e-300)
    is_overlapping = is_series & (correlation > _CORRELATED * chance) & (stride > 2 + _STRIDE_SLACK / n)
    # Without standard errors, only correlation about the trend tells overlap from drift.
    is_wandering = is_correlated & (serial_correlation(error - trend[group] * time) > _CORRELATED * chance)
    # Kendall's correction for the bias of a serial correlation.
    corrected = np.minimum(correlation + (1 + 3 * correlation) / n, 0.999)
    stride = np.where(noise > 0, stride, 2 / (1 - corrected))
    is_overlapping |= (noise == 0) & is_wandering
    stride = np.where(is_overlapping, np.ceil(np.clip(stride, 1, n - 1)), 1).astype(np.int64)
    is_kept[rows] = (np.arange(len(rows)) - start[group]) % stride[group] == 0
    is_drifting = is_correlated & (placebos.covariates.shape[1] == 0)
    notes[names] = np.where(is_overlapping, Note.OVERLAPPING_PLACEBOS, is_drifting * Note.DRIFTING_PLACEBOS)
    return is_kept, notes
