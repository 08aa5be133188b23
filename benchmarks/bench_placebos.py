"""The placebo model, for one experiment with 19 placebos, against its peers."""

from collections.abc import Iterator

import numpy as np
import pymc as pm

from benchmarks.measure import Result, best_of
from tarelift.bias.batches import Tests
from tarelift.bias.fit import Model, fit_bias

GROUPS, PLACEBOS = 20_000, 19


def sample_write_up_model(y: np.ndarray) -> None:
    with pm.Model():
        bias = pm.Normal("mean", 0, 2) + pm.Exponential("sd", 0.5) * pm.Normal("z", shape=len(y))
        pm.Normal("y", bias + pm.Normal("effect", 0, 3) * (np.arange(len(y)) == 0), 1, observed=y)
        pm.sample(target_accept=0.99, progressbar=False, quiet=True)


def run() -> Iterator[Result]:
    y = np.random.default_rng(0).normal(1, np.sqrt(2), (GROUPS, 1 + PLACEBOS))
    groups, ones = np.arange(GROUPS), np.ones(GROUPS)
    experiments = Tests(y[:, 0] + 2, ones, groups)
    placebos = Tests(y[:, 1:].ravel(), np.ones(GROUPS * PLACEBOS), np.repeat(groups, PLACEBOS))
    ours = best_of(3, lambda: fit_bias(experiments, placebos, GROUPS, Model(), 0.9, ones)) / GROUPS
    sampled = best_of(2, lambda: sample_write_up_model(y[0]))
    yield Result(
        "Normal placebo model", "speed over the write-up's PyMC model", sampled / ours, at_least=100_000
    )
