"""`python -m benchmarks.accuracy`: quantile error against ashr's on shapes outside the reference's families.

A method's score is the geometric mean, over shapes and noises, of its mean absolute quantile error.
"""

from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import ndtr

from benchmarks.r_peers import fit_ashr
from tarelift.effects.corpus import Corpus
from tarelift.effects.deconvolution import fit_distribution
from tests.statistical.shapes import QUANTILES, SHAPES, std_errors, true_quantiles

REPEATS = {100: 5, 1000: 3, 10_000: 1, 100_000: 1}
POINTS = np.linspace(-15, 15, 12_001)


def mixture_quantiles(fit: pd.DataFrame) -> np.ndarray:
    z = (POINTS[:, None] - fit["mean"].to_numpy()) / np.maximum(fit.sd.to_numpy(), 1e-9)
    return np.interp(QUANTILES, ndtr(z) @ fit.weight.to_numpy(), POINTS)


def scores(n: int, repeats: int) -> pd.Series:
    rng = np.random.default_rng(n)
    cases = [(shape, noise) for shape in SHAPES for noise in ("equal", "unequal")] * repeats
    errors = [std_errors(rng, n, noise) for _, noise in cases]
    corpora = [(rng.normal(SHAPES[shape](rng, n), s), s) for (shape, _), s in zip(cases, errors, strict=True)]
    found = {
        method: [fit_distribution(Corpus.plain(y, s), method)[1].effect for y, s in corpora]
        for method in ("simex", "normal_basis", "quadratic", "normal_eb")
    }
    with patch("tarelift.tuning.REMAINDER_BAR", np.inf):
        found["reference alone"] = [fit_distribution(Corpus.plain(y, s))[1].effect for y, s in corpora]
    for mode in ("0", "estimate"):
        found[f"ashr, mode {mode}"] = list(map(mixture_quantiles, fit_ashr(corpora, mode)))
    truths = {shape: true_quantiles(shape) for shape in SHAPES}
    truth = np.array([truths[shape] for shape, _ in cases])
    table = pd.DataFrame({method: np.abs(own - truth).mean(axis=1) for method, own in found.items()})
    table = table.groupby(list(map(str, cases))).mean()
    best = {"simex over the reference, at best": (table["simex"] / table["reference alone"]).min()}
    return pd.concat([np.exp(np.log(table).mean()), pd.Series(best)])


if __name__ == "__main__":
    table = pd.DataFrame({n: scores(n, repeats) for n, repeats in REPEATS.items()})
    table.loc["simex over the better ashr"] = table.loc["simex"] / table.filter(like="ashr", axis=0).min()
    print(table.round(3).to_string())
