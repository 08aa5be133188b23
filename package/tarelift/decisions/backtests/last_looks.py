"""The look nearest half of the information predicts the last, as it would for a running test."""

from dataclasses import replace

import numpy as np

from tarelift.arrays import Bools, Ints
from tarelift.bias.scale import as_reported
from tarelift.decisions.backtests.forecasts import Forecasts, sum_up
from tarelift.decisions.backtests.quick_fit import HeldOut
from tarelift.decisions.backtests.verdicts import Backtest
from tarelift.effects.distribution import MIN_EXPERIMENTS, EffectDistribution
from tarelift.effects.early_looks import LookPairs, forecast_last, learn_looks
from tarelift.effects.pooling import Record, pair_looks


def check_looks(record: Record, method: str, level: float) -> Backtest | None:
    """Each half of the experiments is predicted as if it were still running. None if too few have looks.

    What the halves wrongly teach each other cancels in the total, so its interval leaves that doubt out.
    """
    if not len(rows := np.flatnonzero(record.has_early_look)):
        return None
    experiments = np.unique(record.experiment[rows])
    halves = [np.isin(record.experiment, experiments[first::2]) for first in (0, 1)]
    if len(experiments) < 2 or min(np.sum(~half) for half in halves) < MIN_EXPERIMENTS:
        return None
    is_win = np.empty(len(rows), dtype=bool)
    mean, variance, realised, curvature = np.empty((4, len(rows)))
    for half in halves:
        # A glitch stays in a test's later looks, or fades from them, as an effect does.
        given, is_held = HeldOut.of(record, half, without="wild_errors"), half[rows]
        pairs = pair_looks(record, given.curvature, given.corpus, given.unbiased, given.std_error)
        held = pairs.take(is_held)
        distribution = _fit_so_far(given, half, rows[is_held], held, method)
        looks = learn_looks(distribution, pairs.take(~is_held), np.ones(np.count_nonzero(~is_held)))
        early = replace(held.last, estimate=held.early, noise=np.sqrt(held.stage.noise))
        mean[is_held], variance[is_held] = forecast_last(
            replace(distribution, looks=looks), early, held.stage
        )
        curvature[is_held] = given.curvature
        realised[is_held] = held.last.estimate
        # The early look's test allows for bias as the last one's does.
        test_variance = given.test_sd[rows[is_held]] ** 2 + held.stage.noise - held.stage.final
        is_win[is_held] = record.sign * held.early > record.critical * np.sqrt(np.maximum(test_variance, 0))
    claimed = record.half_estimate[rows]
    step = np.abs(record.half_std_error[rows] ** 2 - record.std_error[rows] ** 2)
    raw_z = (record.estimate[rows] - claimed) / np.sqrt(step + 1e-12 * record.std_error[rows] ** 2)
    found = is_win, as_reported(claimed, record.is_log), raw_z, mean, variance, variance, realised, curvature
    return sum_up(Forecasts(*found), record.experiment[rows], level)


def _fit_so_far(given: HeldOut, half: Bools, rows: Ints, held: LookPairs, method: str) -> EffectDistribution:
    """The held half's `rows` count by their early looks, which make up some of what half a corpus lacks."""
    estimate, noise, is_known = given.corpus.estimate.copy(), given.corpus.noise.copy(), ~half
    estimate[rows], noise[rows], is_known[rows] = held.early, np.sqrt(held.stage.noise), True
    return given.fit(
        replace(given.corpus, estimate=estimate, noise=noise).take(is_known), method, with_trends=False
    )
