"""Fit the model that was asked for or, under `auto`, the one that each group's placebos clearly favour."""

import numpy as np

from tarelift.arrays import Bools, Ints
from tarelift.bias.normal import inflated, normal
from tarelift.bias.posterior import Condition, Fitted, integrate
from tarelift.bias.sample import Sample, dot
from tarelift.bias.student import student_t

_MODELS: dict[str, Condition] = {"normal": normal, "student_t": student_t, "inflated": inflated}
# Another model replaces the normal one only with a Bayes factor above this.
_CLEAR_FAVOUR = 10.0
_MIN_PLACEBOS = 5


def choose(sample: Sample, name: str, is_thorough: bool) -> list[tuple[str, Ints, Fitted]]:
    """Each model in use, with the positions of its groups in `sample` and their fit."""
    everyone = np.arange(len(sample.centre))
    # Exact placebos that mostly agree would drive a Student-t's scale, and every interval, to zero.
    ties = np.vecdot(sample.present, (sample.residual == 0) & (sample.variance == 0))
    is_tied = (ties > 1) & (2 * ties > sample.present.sum(axis=1))
    if name == "student_t" and is_tied.any():
        parts = ("normal", everyone[is_tied]), (name, everyone[~is_tied])
        return [
            (model, x, integrate(_MODELS[model], sample.take(x), is_thorough)) for model, x in parts if len(x)
        ]
    first = "normal" if name == "auto" else name
    fitted = integrate(_MODELS[first], sample, is_thorough)
    fits = [(first, everyone, fitted)]
    if name != "auto" or sample.width < _MIN_PLACEBOS:
        return fits
    best, winner = fitted.log_evidence + np.log(_CLEAR_FAVOUR), np.zeros(len(everyone), dtype=np.int64)
    for rival, is_promising in _promising(sample, fitted).items():
        if len(groups := np.flatnonzero(is_promising & ~is_tied)):
            other = integrate(_MODELS[rival], sample.take(groups), is_thorough)
            wins = other.log_evidence > best[groups]
            best[groups[wins]], winner[groups[wins]] = other.log_evidence[wins], len(fits)
            fits.append((rival, groups, other))
    return [
        (model, groups[wins], fit.take(wins))
        for index, (model, groups, fit) in enumerate(fits)
        if (wins := winner[groups] == index).any()
    ]


def _promising(sample: Sample, fitted: Fitted) -> dict[str, Bools]:
    """Score tests on the normal fit's residuals. A model that shows no sign here isn't clearly favoured,
    and fitting it would cost many times the normal model.
    """
    posterior, present = fitted.fine, sample.present
    mass, count = posterior.mass, present.sum(axis=1)
    coefficients = mass[:, None] @ (posterior.mean - sample.uncentred(np.zeros((1, 1, 1))))
    total = sample.variance + np.vecdot(mass, posterior.bias_sd)[:, None] ** 2
    squared = present * (sample.residual - dot(sample.design, coefficients)) ** 2 / total
    size = np.maximum(squared.sum(axis=1) / count, 1e-300)
    kurtosis = np.vecdot(squared, squared) / count / np.maximum(size**2, 1e-300)
    share = sample.variance / total
    share = present * (share - (np.vecdot(share, present) / count)[:, None])
    slope = np.vecdot(share, squared) / np.sqrt(2 * np.vecdot(share, share) + 1e-12)
    is_bounded = bool(sample.sd_prior and sample.sd_prior.dist == "Uniform")
    return {
        "student_t": (kurtosis - 3 * (count - 1) / (count + 1)) * np.sqrt(count / 24)
        > np.minimum(count / 12, 1.6),
        "inflated": (slope > 1.7) & (not is_bounded),
    }
