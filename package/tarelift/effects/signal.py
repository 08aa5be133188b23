"""Whether a corpus holds any real effect."""

import numpy as np

from tarelift.effects.binning import Bins, RoughNormal
from tarelift.effects.distribution import Corpus

# The odds, against no effect anywhere, that a corpus must reach.
_ODDS = 20


def has_signal(log_evidence: float, corpus: Corpus, rough: RoughNormal, bins: Bins) -> bool:
    """Weighs the reference's evidence against that for all zeros, given the shared doubts about bias."""
    count, y, unit = bins.count * corpus.independence, bins.estimate - rough.zero, rough.spread
    steps = np.linspace(-4, 4, 33)[:, None]
    rated = bins.sharp_noise**2
    variance = np.maximum(rated + steps * corpus.noise_variance_sd / unit**2, rated / 100)
    precision, pull = (1 / variance) @ count, (y / variance) @ count
    shift = (corpus.shift_sd / unit) ** 2
    log_likelihood = -0.5 * (np.log(2 * np.pi * variance) + y**2 / variance) @ count
    log_likelihood += 0.5 * (pull**2 * shift / (1 + shift * precision) - np.log1p(shift * precision))
    log_prior = -0.5 * steps[:, 0] ** 2
    null = np.logaddexp.reduce(log_likelihood + log_prior) - np.logaddexp.reduce(log_prior)
    return bool(log_evidence - null > np.log(_ODDS))
