"""Whether a corpus holds any real effect."""

import numpy as np

from tarelift.effects.binning import Bins
from tarelift.effects.corpus import Corpus
from tarelift.effects.likelihood import Likelihood

# The odds, against no effect anywhere, that a corpus must reach: the usual 5%.
_ODDS = 20
_STEPS = np.linspace(-4, 4, 33)[:, None]


def has_signal(log_evidence: float, likelihood: Likelihood, corpus: Corpus, bins: Bins, unit: float) -> bool:
    """Weighs the reference's evidence against that for all zeros, given the shared doubts about bias."""
    cells, count, rated = likelihood.cells, likelihood.count, bins.sharp_noise(1) ** 2
    # What the doubts add is worked out for normal errors, of the estimates that aren't wild.
    y = bins.estimate - cells.zero
    y = y if corpus.stretch.shape[1] == 1 else np.clip(y, -3 * np.sqrt(rated), 3 * np.sqrt(rated))
    steps = _STEPS if corpus.noise_variance_sd else np.zeros((1, 1))
    variance = np.maximum(rated + steps * corpus.noise_variance_sd / unit**2, rated / 100)
    precision, pull = (1 / variance) @ count, (y / variance) @ count
    shift = (corpus.shift_sd / unit) ** 2
    gain = -0.5 * (np.log(variance / rated) + y**2 * (1 / variance - 1 / rated)) @ count
    gain += 0.5 * (pull**2 * shift / (1 + shift * precision) - np.log1p(shift * precision))
    log_prior = -0.5 * steps[:, 0] ** 2
    null = np.logaddexp.reduce(gain + log_prior) - np.logaddexp.reduce(log_prior)
    if corpus.stretch.shape[1] == 1 and not corpus.drawer:
        null -= 0.5 * (np.log(2 * np.pi * rated) + y**2 / rated) @ count
    else:
        null += likelihood.net(np.log(likelihood.by_cell[likelihood.near.zero_cell] + 1e-200)) @ count
    return bool(log_evidence - null > np.log(_ODDS) or not bins.relevance.all())
