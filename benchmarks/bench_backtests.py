"""What each backtest adds to a metric's fit."""

from collections.abc import Iterator
from unittest import mock

import numpy as np

import tarelift
from benchmarks.measure import Result, best_of
from tarelift.pipeline import metric_fit
from tarelift.pipeline.fit import fit_metrics
from tests.statistical.followed_up import dated, first_runs, with_holdout, with_looks, with_reruns

CHECKS = {"later_experiments": dated, "looks": with_looks, "reruns": with_reruns, "holdout": with_holdout}


def run() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    for n in (100, 1000, 30_000):
        for name, follow_up in CHECKS.items():
            rows = first_runs(rng, n, "fat tails").assign(team=rng.choice(list("abcd"), n))
            share = _added(tarelift.analyze(follow_up(rng, rows)))
            yield Result(f"The backtest `{name}`, {n:,} experiments", "time over the rest of the fit", share)


def _added(result: tarelift.Analysis) -> float:
    def fit() -> None:
        fit_metrics(
            result.tables["experiment_estimates"], result.tables["placebo_estimates"], result.settings, {}
        )

    checked, unchecked = [], []
    for _ in range(15):
        checked.append(best_of(1, fit))
        with mock.patch.object(metric_fit, "backtest_rows", return_value={}):
            unchecked.append(best_of(1, fit))
    return min(checked) / min(unchecked) - 1
