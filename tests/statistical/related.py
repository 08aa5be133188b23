"""Simulated programmes of related metrics, each with its truth and an oracle's posterior means."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

import tarelift

EYE = np.eye(5)


class Kind(NamedTuple):
    """`parts` are the weight, mean and covariance of each normal. The rest describe the errors."""

    parts: list
    noise: np.ndarray
    common_spread: float = 0.4
    own_spread: float = 0.1
    missing: float = 0.0


def even(correlation, n=5):
    return (1 - correlation) * np.eye(n) + correlation


def chain(correlation):
    return correlation ** np.abs(np.subtract.outer(range(5), range(5)))


def factor(loadings, sd=1):
    correlation, sd = np.outer(loadings, loadings), sd * np.ones(len(loadings))
    np.fill_diagonal(correlation, 1)
    return correlation * np.outer(sd, sd)


def fat(covariance, mean=0):
    return [(weight, mean, size * covariance) for weight, size in ((0.5, 0.35), (0.4, 1.1), (0.1, 3.8))]


_APART = [
    (np.prod(np.where(big, 0.2, 0.8)), 0, np.diag(np.where(big, 4, 0.15)))
    for big in product([0, 1], repeat=5)
]
KINDS = {
    "missing cells": Kind(
        fat(factor([0.9, 0.8, 0.7, -0.6, 0.5], np.array([0.7, 1.5, 1.2, 1, 1])), 0.1), chain(0.6), missing=0.3
    ),
    "one metric or all": Kind(
        [(0.3, 0, 0 * EYE), (0.2, 0.2, 2 * even(0.95)), *((0.1, x / 2, 4 * np.outer(x, x)) for x in EYE)],
        even(0.35),
    ),
    "funnel": Kind(
        [(1, 0, chain(0.85) * np.outer(*[[0.5, 0.8, 1.1, 1.5, 2]] * 2))], factor([0.8, 0.6, -0.7, 0.5, -0.4])
    ),
    "three kinds": Kind(
        [
            (0.4, 0, 0.1 * EYE),
            (0.2, [0.8, 0.8, 0, 0, 0], factor([0.95, 0.95, 0, 0, 0], np.array([1.6, 1.6, 0.2, 0.2, 0.2]))),
            (0.2, [0.5, 0, -0.6, 0, 0], factor([0.9, 0, -0.95, 0.5, 0], np.array([1.5, 0.2, 1.7, 0.6, 0.2]))),
            (0.2, 0, factor([0, 0, 0, 0.9, 0.9], np.array([0.2, 0.2, 0.2, 1.8, 1.8]))),
        ],
        chain(0.5),
    ),
    "only noise shared": Kind(_APART, even(0.55)),
    "nothing shared": Kind(_APART, EYE),
    "alike": Kind(fat(0.6 * even(0.65)), even(0.65)),
    "opposite": Kind(fat(even(0.6), 0.15), factor([0.8, -0.7, 0.6, -0.5, 0]), 0.3, 0.3),
    "one proxy": Kind(fat(factor([0.92, 0.92, 0, 0, 0], np.array([0.6, 2.5, 0.3, 1, 0.05]))), EYE, 0.15),
}


def simulate(kind, n, n_placebos=0, seed=0, prefix=""):
    """Experiments and placebos in long form. Significant wins on the first metric launch."""
    rng, d = np.random.default_rng(seed), len(kind.noise)

    def errors(n):
        sd = np.exp(kind.common_spread * rng.normal(size=(n, 1)) + kind.own_spread * rng.normal(size=(n, d)))
        return sd, sd * rng.multivariate_normal(np.zeros(d), kind.noise, n, method="cholesky")

    def long(key, letter, n, **columns):
        names = {key: np.repeat([f"{prefix}{letter}{i}" for i in range(n)], d)}
        metric = np.tile([f"{prefix}m{j}" for j in range(d)], n)
        return pd.DataFrame(names | {"metric": metric} | {name: x.ravel() for name, x in columns.items()})

    part, effect = rng.choice(len(kind.parts), n, p=[weight for weight, *_ in kind.parts]), np.zeros((n, d))
    for index, (_, mean, covariance) in enumerate(kind.parts):
        root = np.linalg.cholesky(covariance + 1e-14 * np.eye(d)) * covariance.any()
        effect[part == index] = mean + rng.normal(size=((part == index).sum(), d)) @ root.T
    sd, error = errors(n)
    is_seen = (rng.random((n, d)) >= kind.missing) | (np.arange(d) == 0)
    estimate = effect + error
    experiments = long(
        "experiment_id",
        "e",
        n,
        estimate=estimate,
        std_error=sd,
        is_launched=np.repeat(estimate[:, 0] > 1.96 * sd[:, 0], d),
        effect=effect,
        oracle=oracle(kind, estimate, sd, is_seen),
    )
    sd, error = errors(n_placebos)
    return experiments[is_seen.ravel()], long("placebo_id", "a", n_placebos, estimate=error, std_error=sd)


def oracle(kind, estimate, sd, is_seen):
    sd = np.where(is_seen, sd, 1e5)
    correlation = np.where(np.eye(len(kind.noise)), 1, kind.noise * is_seen[:, None] * is_seen[..., None])
    noise, logs, means = sd[:, None] * correlation * sd[..., None], [], []
    for weight, mean, covariance in kind.parts:
        pull = np.linalg.solve(covariance + noise, (estimate - mean)[..., None])[..., 0]
        logs.append(
            np.log(weight + 1e-300)
            - (np.linalg.slogdet(covariance + noise)[1] + np.vecdot(estimate - mean, pull)) / 2
        )
        means.append(mean + pull @ covariance)
    return np.sum(softmax(logs, axis=0)[..., None] * means, axis=0)


def trade_off(rng, n):
    """A win on the first metric harms the second, though their errors go together. Arrays are ideas x 3."""
    size = np.sqrt(rng.choice([0.35, 1.1, 3.8], (n, 1), p=[0.5, 0.4, 0.1]))
    effect = size * rng.multivariate_normal([0, 0, 0], factor([0.9, -0.7, 0.8], np.array([0.8, 1, 2])), n)
    return effect, np.exp(0.4 * rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, 3)))


def _noise(rng, *shape):
    return rng.multivariate_normal([0, 0, 0], even(0.5, 3), shape)


def _biased(rng, effect, sd):
    def bias(n):
        return [0.6, -0.4, 0.3] + 0.6 * _noise(rng, n)

    placebo_sd = sd[:60]
    placebos = {"estimate": placebo_sd * _noise(rng, 60) + bias(60), "std_error": placebo_sd}
    return {"estimate": effect + sd * _noise(rng, len(sd)) + bias(len(sd))}, placebos


def _lifts(rng, effect, sd):
    estimate = np.expm1(0.15 * (effect + sd * _noise(rng, len(sd))))
    columns = {"effect": np.expm1(0.15 * effect), "std_error": 0.15 * sd * (1 + estimate)}
    return columns | {"estimate": estimate, "is_ratio": np.ones(sd.shape, dtype=bool)}, None


def _teams(rng, effect, sd):
    team = rng.integers(4, size=len(sd))
    effect = effect * np.array([[0.1, 0.1, 0.1], [1, 1, 1], [2, 0.5, 1], [0.5, 2, 0.5]])[team]
    names = np.repeat([f"t{x}" for x in team], 3)
    return {"effect": effect, "estimate": effect + sd * _noise(rng, len(sd)), "team": names}, None


def _stopping(rng, effect, sd):
    looks = np.arange(1, 9)[:, None, None]
    errors = sd * np.sqrt(8 / looks)
    path = effect + np.cumsum(_noise(rng, 8, len(sd)), axis=0) / np.sqrt(looks) * errors
    last = ((np.abs(path[..., 0]) > 1.96 * errors[..., 0]) | (looks[..., 0] == 8)).argmax(axis=0)
    return {"estimate": path[last, np.arange(len(sd))], "std_error": errors[last, np.arange(len(sd))]}, None


def _drawer(rng, effect, sd):
    estimate = effect + sd * _noise(rng, len(sd))
    is_kept = (estimate[:, 0] > 1.96 * sd[:, 0]) | (rng.random(len(sd)) < 0.3)
    return {"estimate": estimate, "is_kept": np.repeat(is_kept, 3)}, None


def _arms(rng, effect, sd):
    experiment = np.arange(len(sd)) // 4
    sd = sd[experiment]
    error = (_noise(rng, len(sd)) + _noise(rng, len(sd))[experiment]) / np.sqrt(2)
    names = {"experiment_id": np.repeat(experiment, 3), "variant": np.repeat(np.arange(len(sd)) % 4 + 1, 3)}
    return names | {"estimate": effect + sd * error, "std_error": sd}, None


def _glitches(rng, effect, sd):
    def errors(n):
        return _noise(rng, n) + 6 * rng.normal(size=(n, 3)) * (rng.random((n, 3)) < 0.05)

    placebos = {"estimate": sd[:200] * errors(200), "std_error": sd[:200]}
    return {"estimate": effect + sd * errors(len(sd))}, placebos


HABITS = {
    "textbook": lambda rng, effect, sd: ({"estimate": effect + sd * _noise(rng, len(sd))}, None),
    "bias": _biased,
    "log ratios": _lifts,
    "unlike teams": _teams,
    "early stopping": _stopping,
    "missing losers": _drawer,
    "four arms": _arms,
    "glitches": _glitches,
}


def with_habit(habit, n, seed=0, prefix=""):
    """The trade-off as a team with that habit would record it."""

    def long(key, columns):
        n = len(columns["estimate"])
        table = {key: np.repeat(np.arange(n), 3), "metric": [f"{prefix}m{j}" for j in range(3)] * n}
        table = pd.DataFrame(table | {name: np.ravel(x) for name, x in columns.items()})
        return table.assign(**{key: prefix + table[key].astype(str)})

    rng = np.random.default_rng(seed)
    effect, sd = trade_off(rng, n)
    columns, placebos = HABITS[habit](rng, effect, sd)
    rows = long(
        "experiment_id", {"effect": effect, "std_error": sd, "variant": np.ones(sd.shape, int)} | columns
    )
    rows["variant"] = "v" + rows.variant.astype(str)
    rows["is_launched"] = np.repeat((rows.estimate > 1.96 * rows.std_error)[::3], 3).to_numpy()
    rows = rows[rows.pop("is_kept")] if "is_kept" in rows else rows
    return rows, placebos and long("placebo_id", placebos)


def score(make, repeats):
    """Of several programmes from `make(seed, prefix)`: the squared error over that of one metric at a time,
    the coverage of effects, and that of totals on the metrics that chose no launch."""
    experiments, placebos = zip(*(make(seed, f"p{seed}_") for seed in range(repeats)), strict=True)
    experiments = pd.concat(experiments)
    placebos = None if placebos[0] is None or placebos[0].empty else pd.concat(placebos)
    given = experiments.drop(columns=["effect", "oracle"], errors="ignore")
    together, alone = (tarelift.analyze(given, placebos, joint_metrics=x) for x in (True, False))
    key = [name for name in ("experiment_id", "variant", "metric") if name in experiments]
    rows, rows_alone = (result.effects.merge(experiments[[*key, "effect"]]) for result in (together, alone))
    true_totals = rows[rows.is_launched & ~rows.metric.str.endswith("m0")].groupby("metric").effect.sum()
    totals, totals_alone = (
        result.impact.query("team == 'all' and period == 'all'").set_index("metric").loc[true_totals.index]
        for result in (together, alone)
    )
    return pd.Series(
        {
            "error": np.mean((rows.shrunk_mean - rows.effect) ** 2)
            / np.mean((rows_alone.shrunk_mean - rows_alone.effect) ** 2),
            "effects covered": rows.effect.between(rows.shrunk_lower, rows.shrunk_upper).mean(),
            "totals covered": true_totals.between(
                totals.shrunk_total_lower, totals.shrunk_total_upper
            ).mean(),
            "alone": true_totals.between(
                totals_alone.shrunk_total_lower, totals_alone.shrunk_total_upper
            ).mean(),
        }
    )


if __name__ == "__main__":
    makers = {name: partial(simulate, kind, 300, 0) for name, kind in KINDS.items()}
    makers |= {f"{name}, 40 placebos": partial(simulate, kind, 300, 40) for name, kind in KINDS.items()}
    makers |= {habit: partial(with_habit, habit, 400) for habit in HABITS}
    print(pd.DataFrame({name: score(make, 20) for name, make in makers.items()}).T.round(2).to_string())
