"""Dated placebos that follow one another closely: windows that share their data, or a drifting bias."""

import numpy as np

from tarelift.arrays import Bools, Floats, Ints, ramp
from tarelift.bias.batches import Tests
from tarelift.bias.notes import Note
from tarelift.tuning import CORRELATED, FEW_FOR_OVERLAP, OVERLAP_ONSET, STRIDE_SLACK, WANDERING


def thin_overlaps(placebos: Tests, n_groups: int) -> tuple[Floats, Ints]:
    """Each placebo's weight, and each group's notes. Only groups with one placebo a date are examined.

    Evenly spaced placebos keep their weight, and the rest lose theirs as the signs of overlap grow.
    """
    weight, notes = np.ones(len(placebos.group)), np.zeros(n_groups, dtype=np.int64)
    is_ruled_out = np.bincount(placebos.group, np.isnan(placebos.day) | (placebos.pair >= 0), n_groups) > 0
    is_ruled_out |= np.bincount(placebos.group, minlength=n_groups) <= FEW_FOR_OVERLAP
    rows = np.flatnonzero(~is_ruled_out[placebos.group])
    if not len(rows):
        return weight, notes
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

    def beyond(value: Floats, bar: Floats) -> Floats:
        return is_series * ramp(value / bar, *OVERLAP_ONSET)

    correlated = beyond(correlation, np.maximum(WANDERING[0] * chance, WANDERING[1]))

    # Independent neighbours differ by at least their standard errors, however the bias drifts. Windows
    # that share all but one part in `stride` differ by that much less.
    noise = np.bincount(group, placebos.std_error[rows] ** 2) / n
    stride = 2 * noise * (n - 1) / np.maximum(squared_steps(error), 1e-300)
    overlap = beyond(correlation, CORRELATED * chance) * beyond(
        np.log(np.maximum(stride, 1)), np.log(2 + STRIDE_SLACK / n)
    )
    # Without standard errors, only correlation about the trend tells overlap from drift.
    wandering = correlated * beyond(serial_correlation(error - trend[group] * time), CORRELATED * chance)
    overlap = np.where(noise > 0, overlap, wandering)
    # Kendall's correction for the bias of a serial correlation.
    corrected = np.minimum(correlation + (1 + 3 * correlation) / n, 0.999)
    stride = np.clip(np.where(noise > 0, stride, 2 / (1 - corrected)), 1, n - 1)
    # A number of placebos between two whole ones takes a share of each one's choice.
    spaced = 1 + (n - 1) / stride
    place, (share, whole) = np.arange(len(rows)) - start[group], np.modf(spaced[group])
    kept = (1 - share) * _is_spaced(place, n[group], whole) + share * _is_spaced(place, n[group], whole + 1)
    # The group's whole weight falls by equal factors, since each placebo counts for more among fewer.
    rest = spaced * ((n / spaced) ** (1 - overlap) - 1) / np.maximum(n - spaced, 1e-12)
    weight[rows] = np.where(overlap[group] > 0, kept + (1 - kept) * rest[group], 1)
    is_drifting = (correlated == 1) & (placebos.covariates.shape[1] == 0)
    notes[names] = np.where(overlap == 1, Note.OVERLAPPING_PLACEBOS, is_drifting * Note.DRIFTING_PLACEBOS)
    return weight, notes


def _is_spaced(place: Ints, n: Ints, count: Floats) -> Bools:
    """Whether each place is among `count` that run evenly from the first of `n` to the last."""
    gap = np.maximum((n - 1) / (count - 1), 1)
    return np.round(np.round(place / gap) * gap) == place
