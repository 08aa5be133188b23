"""The placebo models against their peers, and on inputs of awkward shapes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import nutpie
import pymc as pm
from empiricalcalibration import fitNull

from benchmarks.measure import Result, best_of
from tarelift.bias.adjust import fit_bias
from tarelift.bias.batches import Tests
from tarelift.bias.model import Model

GROUPS, PLACEBOS, MILLION = 10_000, 19, 1_000_000
# How many times the normal model's cost `auto` may have.
AUTO_ALLOWANCE = 5


def simulate(sizes: np.ndarray, served: np.ndarray) -> tuple[Tests, Tests]:
    """Groups with these numbers of placebos and of experiments."""
    rng = np.random.default_rng(0)

    def tests(counts: np.ndarray, effect: float) -> Tests:
        std_error = rng.lognormal(0, 0.3, counts.sum())
        estimate = rng.normal(1 + effect, np.hypot(1, std_error))
        return Tests.plain(estimate, std_error, np.repeat(np.arange(len(counts)), counts))

    return tests(served, 2), tests(sizes, 0)


def seconds(inputs: tuple[Tests, Tests], model: Model, repeats: int = 1, holds_out: bool = False) -> float:
    """For the posteriors with their intervals and, with `holds_out`, every placebo's held-out check."""
    n_groups, sign = int(inputs[1].group[-1]) + 1, np.ones(len(inputs[0].group))
    return best_of(repeats, partial(fit_bias, *inputs, n_groups, model, 0.9, sign, holds_out=holds_out))


def sample_write_up_model(y: np.ndarray, std_error: np.ndarray) -> None:
    with pm.Model():
        bias = pm.Normal("mean", 0, 2) + pm.Exponential("sd", 0.5) * pm.Normal("z", shape=len(y))
        pm.Normal("y", bias + pm.Normal("effect", 0, 3) * (np.arange(len(y)) == 0), std_error, observed=y)
        pm.sample(target_accept=0.99, progressbar=False, quiet=True)


def compile_marginal_model(y: np.ndarray, std_error: np.ndarray) -> object:
    with pm.Model() as model:
        mean = pm.Normal("mean", 0, 2) + pm.Normal("effect", 0, 3) * (np.arange(len(y)) == 0)
        pm.Normal("y", mean, pm.math.sqrt(std_error**2 + pm.Exponential("sd", 0.5) ** 2), observed=y)
    return nutpie.compile_pymc_model(model)


def sample_paired_model(experiments: Tests, placebos: Tests) -> None:
    n = len(placebos.group)
    with pm.Model():
        bias, effect = (
            pm.Flat(f"{name}_mean") + pm.HalfFlat(f"{name}_sd") * pm.Normal(f"{name}_z", shape=n)
            for name in ("bias", "effect")
        )
        pm.Normal("placebos", bias, placebos.std_error, observed=placebos.estimate)
        pm.Normal("experiments", bias + effect, experiments.std_error, observed=experiments.estimate)
        pm.sample(progressbar=False, quiet=True)


def against_peers() -> Iterator[Result]:
    inputs = experiments, placebos = simulate(np.full(GROUPS, PLACEBOS), np.ones(GROUPS, dtype=int))
    y, std_error = (
        np.append(getattr(experiments, name)[0], getattr(placebos, name)[:PLACEBOS])
        for name in ("estimate", "std_error")
    )
    compiled = compile_marginal_model(y, std_error)
    peers = {
        "the write-up's PyMC model": (best_of(2, partial(sample_write_up_model, y, std_error)), 100_000),
        "precompiled nutpie": (
            best_of(5, partial(nutpie.sample, compiled, chains=4, progress_bar=False)),
            1000,
        ),
        "empyricalcalibration": (best_of(5, partial(fitNull, y[1:], std_error[1:])), 20),
    }
    for name, allowance in (("normal", 1), ("auto", AUTO_ALLOWANCE)):
        ours = seconds(inputs, Model(name), 3) / GROUPS
        for peer, (theirs, target) in peers.items():
            yield Result(
                f"Placebo model, {name}", f"speed over {peer}", theirs / ours, at_least=target / allowance
            )


def against_sampling() -> Iterator[Result]:
    """One group at a time, which is the exact engine's worst case."""
    inputs = simulate(np.array([PLACEBOS]), np.array([1]))
    for name in ("normal", "student_t", "inflated"):
        ratio = seconds(inputs, Model(name, asks_for_pymc=True), 2) / seconds(inputs, Model(name), 10)
        yield Result(f"One group, {name}", "speed over PyMC", ratio, at_least=200)
    experiments, placebos = (
        replace(tests, pair=np.arange(PLACEBOS)) for tests in simulate(*np.full((2, 1), PLACEBOS))
    )
    sampled = best_of(2, partial(sample_paired_model, experiments, placebos))
    yield Result(
        "One group, paired",
        "speed over PyMC",
        sampled / seconds((experiments, placebos), Model("normal"), 10),
        at_least=200,
    )


def shapes() -> Iterator[Result]:
    skewed = np.random.default_rng(1).lognormal(0, 1.6, 50_000)
    even = np.full(50_000, 20)
    baseline = seconds(simulate(even, even), Model(), holds_out=True)
    yield Result("A million placebos and experiments in 50,000 groups, auto", "seconds", baseline)
    for shape, sizes in {
        "groups of 3": np.full(MILLION // 3, 3),
        "one group": np.array([MILLION]),
        "skewed groups": np.ceil(skewed * MILLION / skewed.sum()).astype(int),
    }.items():
        yield Result(
            f"The same in {shape}",
            "time over 50,000 groups",
            seconds(simulate(sizes, sizes), Model(), holds_out=True) / baseline,
        )


def run() -> Iterator[Result]:
    yield from against_peers()
    yield from against_sampling()
    yield from shapes()
