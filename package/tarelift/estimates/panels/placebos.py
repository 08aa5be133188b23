"""One cohort's estimate, and its placebos in space and time by the same method. Arrays in and out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tarelift.arrays import Floats, Ints
from tarelift.estimates.panels.counterfactuals import Method, difference_in_differences
from tarelift.estimates.panels.sizes import SizeLaw, sizes

_MOST_PLACEBOS, _ENOUGH_CONTROLS = 100, 10
# How many periods' worth of what is usual for its size steady each unit's measured straying.
_PRIOR_PERIODS = 3
# A fit is poor if it strays this many times as far as the middle placebo, and further than this share.
_POOR_RATIO, _POOR_SHARE = 2.5, 0.95


class SpacePlacebos(NamedTuple):
    estimates: Floats
    is_poor_fit: bool


def stand_ins(n_treated: int, n_controls: int) -> list[Ints]:
    """The sets of controls that play the treated units: as many at a time, where there are enough."""
    if n_controls < 3:
        return []
    size, rng = min(n_treated, n_controls // 2), np.random.default_rng(0)
    if size == 1 or n_controls < _ENOUGH_CONTROLS:
        return list(np.sort(rng.permutation(n_controls)[:_MOST_PLACEBOS])[:, None])
    # Sets that share members hold about half the information of as many single controls.
    return [rng.choice(n_controls, size, replace=False) for _ in range(min(n_controls // 2, _MOST_PLACEBOS))]


@dataclass(frozen=True)
class Cohort:
    """Units treated over the same periods, and the controls, up to the end of that treatment."""

    treated: Floats
    controls: Floats
    n_before: int
    method: Method
    law: SizeLaw

    @cached_property
    def series(self) -> Floats:
        return self.treated.mean(axis=0)

    @cached_property
    def gap(self) -> Floats:
        return self.method(self.series, self.controls, self.n_before, self.law)

    @property
    def length(self) -> int:
        return len(self.series) - self.n_before

    def in_space(self, sets: list[Ints]) -> SpacePlacebos:
        """A placebo quieter than the experiment would promise too much, so each is scaled by how far the
        experiment strayed from its counterfactual before treatment over how far it did."""
        if not sets:
            return SpacePlacebos(np.empty(0), False)
        controls, n_before = self.controls, self.n_before
        estimates, gaps = np.empty(len(sets)), [self._held_out(self.series, controls)]
        usual = np.full(len(sets) + 1, self._usual(self.treated, controls))
        for number, at in enumerate(sets):
            series, others = controls[at].mean(axis=0), np.delete(controls, at, 0)
            estimates[number] = self.method(series, others, n_before, self.law)[n_before:].mean()
            usual[number + 1] = self._usual(controls[at], others)
            gaps.append(self._held_out(series, others))
        strays = self._straying(np.array(gaps))
        if strays[1:].mean() <= 1e-18 * np.mean(controls**2):
            return SpacePlacebos(estimates * np.sqrt(usual[0] / usual[1:]), False)
        misfit = strays / usual
        bar = max(_POOR_RATIO**2 * np.median(misfit[1:]), np.quantile(misfit[1:], _POOR_SHARE))
        steadied = n_before * strays + _PRIOR_PERIODS * usual * misfit[1:].mean()
        estimates *= np.sqrt(steadied[0] / steadied[1:])
        # As a fit nears poor, the interval also makes room for the gap to keep moving as it did.
        doubt = np.interp(misfit[0], (bar / _POOR_RATIO, bar), (0, 1))
        estimates *= np.sqrt(1 + doubt * self._trend(gaps[0]) ** 2 / (np.mean(estimates**2) or 1))
        return SpacePlacebos(estimates, bool(misfit[0] > bar))

    def _held_out(self, series: Floats, controls: Floats) -> Floats:
        """The gap before treatment, fitted without its last third: weights hide a misfit that they see."""
        n = self.n_before
        gap = self.method(series[:n], controls[:, :n], n - n // 3, self.law)
        return gap - gap.mean()

    def _straying(self, gaps: Floats) -> Floats:
        """The variance of an estimate, judged from the periods before: once as if they were independent,
        and once from the shifts between a window and all before it, which show drift."""
        n, window = self.n_before, min(self.length, self.n_before // 2)
        independent = np.mean(gaps**2, axis=1) * (1 / self.length + 1 / n)
        if not window:
            return independent
        sums, starts = gaps.cumsum(axis=1), np.arange(window, n - window + 1)
        shifts = (sums[:, starts + window - 1] - sums[:, starts - 1]) / window - sums[:, starts - 1] / starts
        return independent + np.mean(shifts**2, axis=1) / 2

    def _trend(self, gap: Floats) -> float:
        """The estimate's error if the gap's trend before treatment went on."""
        time = np.arange(self.n_before) - (self.n_before - 1) / 2
        return float(gap @ time / (time @ time or 1) * len(self.series) / 2)

    def _usual(self, units: Floats, controls: Floats) -> float:
        """In proportion to the variance that their sizes imply for these units' gap from these controls."""
        size, others = sizes(units, self.n_before), sizes(controls, self.n_before)
        own, theirs = (values ** (2 * self.law.noise_power) for values in (size, others))
        if self.method is difference_in_differences or not (size.any() and others.all()):
            borrowed = theirs.mean() / len(others)
        else:
            borrowed = 1 / np.sum((others / size.mean()) ** (2 * self.law.swing_power) / theirs)
        return float(own.mean() / len(size) + borrowed) or 1.0

    def in_time(self) -> tuple[Ints, Floats]:
        """Where each window starts, latest first, and the estimate had treatment begun there.

        Windows are as long as the experiment and never overlap: shared periods would make them agree.
        """
        series, controls, n_before, length = self.series, self.controls, self.n_before, self.length
        starts = np.arange(n_before - length, max(n_before // 4, 1), -length)[:_MOST_PLACEBOS]
        estimates = np.array(
            [
                self.method(series[: at + length], controls[:, : at + length], at, self.law)[at:].mean()
                for at in starts
            ]
        )
        if self.method is difference_in_differences and len(controls) >= _ENOUGH_CONTROLS:
            # Series that drift stray less from a shorter baseline. Enough controls show by how much.
            wanted, *spreads = (
                np.std(controls[:, at : at + length].mean(axis=1) - controls[:, :at].mean(axis=1))
                for at in (n_before, *starts)
            )
            return starts, estimates * _ratios(wanted, spreads)
        # Noise grows with the market, as it does from one market to another.
        wanted, *levels = (np.abs(controls[:, at : at + length]).mean() for at in (n_before, *starts))
        estimates *= _ratios(wanted, levels) ** self.law.noise_power
        if len(controls) < _ENOUGH_CONTROLS:
            # The worst drift is taken: a random walk.
            estimates *= np.sqrt((n_before + length) / (starts + length))
        return starts, estimates


def _ratios(wanted: float, found: list[float]) -> Floats:
    return np.divide(wanted, found, out=np.ones(len(found)), where=np.array(found) > 1e-9 * wanted)


def pool_in_space(cohorts: list[Cohort], totals: Floats) -> Floats:
    """The sum of the cohorts' placebos, from cohorts x sets.

    One set stands in for every cohort, so their placebos agree more than the cohorts' errors do, which share
    only the controls' part of their variance. The sum is scaled down to that.
    """
    shared = np.sqrt([len(one.treated) / (len(one.treated) + len(one.controls)) for one in cohorts])
    variance = np.sum((shared @ totals) ** 2) + (1 - shared**2) @ np.sum(totals**2, axis=1)
    summed = totals.sum(axis=0)
    return summed * np.sqrt(variance / (summed @ summed)) if summed.any() else summed
