"""Gather what the settings, unit rows, placebos and earlier looks say of metrics' shared noise."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift import tuning
from tarelift.arrays import Floats, Ints
from tarelift.bias.scale import as_modelled
from tarelift.effects.joint.noise_evidence import NoiseEvidence, Readings, pairs_of
from tarelift.pipeline.indexing import Estimates, encode
from tarelift.schema import TEXT
from tarelift.tables.conversion import as_numbers, is_filled

_SETTING_SD = 1e-3
# A smaller group of placebos can't tell its bias from its noise.
_FEWEST_TO_CENTRE = 5
# A look that is nearly the last leaves a step that is mostly rounding.
_LEAST_STEP = 0.1


class NoiseSources:
    def __init__(self, estimates: Estimates) -> None:
        self._estimates = estimates
        self._placebos, self._steps, self._from_units = map(
            cache, (self._read_placebos, self._read_steps, self._read_units)
        )

    def evidence(self, metrics: Sequence[int]) -> NoiseEvidence:
        """With all metrics pointing the good way."""
        sign = self._estimates.sign[list(metrics), None]
        sources = [
            Readings(
                sign * _side_by_side([*map(self._placebos, metrics)]), tuning.MOST_PLACEBO_READINGS, False
            ),
            Readings(sign * _side_by_side([*map(self._steps, metrics)]), tuning.MOST_LOOK_READINGS, True),
        ]
        first, second = pairs_of(len(metrics))
        stated, sd = np.array(
            [self._stated(metrics[i], metrics[j]) for i, j in zip(first, second, strict=True)]
        ).T
        return NoiseEvidence.of(sources, (sign[first] * sign[second])[:, 0] * stated, sd**-2)

    def _stated(self, metric: int, other: int) -> tuple[float, float]:
        """The correlation and its sd. The setting outranks unit rows."""
        names = self._estimates.metrics
        if (given := self._estimates.settings.known_noise.get((names[metric], names[other]))) is not None:
            return given, _SETTING_SD
        others, correlation = self._from_units(metric)
        if not len(found := correlation[others == other]):
            return 0, np.inf
        return found.mean(), np.hypot(tuning.UNIT_CORRELATION_SD, np.sqrt((found.var() + 0.01) / len(found)))

    def _read_units(self, metric: int) -> tuple[Ints, Floats]:
        estimates = self._estimates
        rows = estimates.rows_of(metric)
        lists = estimates.experiments.table["noise_correlations"][rows].filter(~estimates.is_running[rows])
        found = pc.list_flatten(lists)
        others = pc.index_in(pc.struct_field(found, "metric"), pa.array(estimates.metrics, TEXT))
        return others.fill_null(-1).to_numpy(), as_numbers(pc.struct_field(found, "correlation"))

    def _read_placebos(self, metric: int) -> tuple[Ints, Floats]:
        """Each about its group's median. Without standard errors, they are in units of their spread."""
        placebos = self._estimates.placebos
        rows = self._estimates.span(metric, placebos.metric)
        name, place = self._placebo_keys[:, rows]
        is_used = (name > 0) & (self._estimates.true_effect[rows] == 0)
        error, std_error, group = (
            x[rows][is_used] for x in (placebos.estimate, placebos.std_error, placebos.group)
        )
        # Placebos are sorted by group, and then by estimate.
        _, start, member, size = np.unique(group, return_index=True, return_inverse=True, return_counts=True)
        median = (error[start + (size - 1) // 2] + error[start + size // 2]) / 2
        error = error - (median * (size >= _FEWEST_TO_CENTRE))[member]
        spread = np.sqrt(np.bincount(member, error**2) / size)[member] + 1e-300
        # A name that a metric has several times is told apart by its experiment and group.
        name, place = name[is_used], place[is_used]
        key = np.where(np.bincount(name)[name] > 1, -place, name)
        return key, error / np.where(std_error > 0, std_error, spread)

    @cached_property
    def _placebo_keys(self) -> Ints:
        """By placebo: a number for its id, which is 0 without one, and a number for its whole key."""
        table = self._estimates.placebos.table
        names = pc.binary_join_element_wise("", table["placebo_id"], "\0").fill_null("")
        parts = (table[name].fill_null("") for name in ("placebo_id", "experiment_id", "placebo_group"))
        blank = pa.chunked_array([[""]])
        return np.array(
            [encode(blank, keys)[1][1:] for keys in (names, pc.binary_join_element_wise(*parts, "\0"))]
        )

    def _read_steps(self, metric: int) -> tuple[Ints, Floats]:
        """From the half-way look to the last, which is pure noise if the effect holds still."""
        estimates = self._estimates
        rows, experiments = estimates.finished.within(estimates.rows_of(metric)).first, estimates.experiments
        if not is_filled(experiments.table, "half_estimate"):
            return rows[:0], np.empty(0)
        early, early_error = (experiments.numbers(x)[rows] for x in ("half_estimate", "half_std_error"))
        estimate, std_error = as_modelled(early, early_error, float(estimates.is_log[metric]))
        variance = std_error**2 - experiments.std_error[rows] ** 2
        is_used = variance > _LEAST_STEP * std_error**2
        rows = rows[is_used]
        step = estimate[is_used] - experiments.estimate[rows]
        return estimates.idea[rows], step / np.sqrt(variance[is_used])


def _side_by_side(metrics: list[tuple[Ints, Floats]]) -> Floats:
    """Metrics x readings, from each metric's keys and values."""
    keys = np.unique(np.concatenate([key for key, _ in metrics]))
    cells = np.full((len(metrics), len(keys)), np.nan)
    for row, (key, values) in zip(cells, metrics, strict=True):
        row[np.searchsorted(keys, key)] = values
    return cells
