"""How many losers are missing, by the evidence of the reference itself.

The step in the z-scores says whether to look. The size of the loss also shows in how the estimates follow
their standard errors, and in how many are significant, which only the full likelihood sees.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from tarelift import tuning
from tarelift.arrays import Floats, log_sum, ramp, softmax
from tarelift.effects.corpus import Corpus, Drawer
from tarelift.effects.habits import Habits
from tarelift.effects.noise import about_median
from tarelift.effects.reference import total_evidence
from tarelift.effects.sequential import is_past
from tarelift.effects.standard_corpus import StandardCorpus

_LOSSES = np.linspace(0, 8, 401)
_LOG_PRIOR = np.log(softmax(-_LOSSES / tuning.MEAN_LOSS - 99 * (_LOSSES < tuning.LEAST_LOSS)))


def weigh_drawer(corpus: Corpus, habits: Habits, bias: Floats, ended: Floats, sign: float) -> Drawer | None:
    """`bias` is what was taken from each estimate. `ended` is its planned standard error over its last."""
    if not (screen := ramp(habits.drawer_chance, *tuning.DRAWER_SCREEN)):
        return None
    bar, log_size = habits.bar * corpus.planned, about_median(np.log(corpus.planned))[0]
    # Turned so that wins are positive, which makes negated input give negated output.
    corpus, bias = corpus.standardised(sign, 0), sign * bias
    blank = Drawer(-bar - bias, bar - bias, habits.blur * corpus.noise * ended, np.ones((3, 3)), 0)

    def recorded(loss: Floats) -> Floats:
        return np.exp(-loss[:, None] * [habits.one_sided, 1, 0])

    def evidence(ratio: Floats, losses: Floats) -> Floats:
        """At each loss, where effects are in proportion to `ratio`."""
        standard, heights = StandardCorpus.of(corpus.standardised(ratio, 0)), []
        for loss in losses:
            drawer = replace(blank, recorded=recorded(np.full(3, loss))) if loss else None
            given = standard.likelihood(replace(corpus, drawer=drawer).standardised(ratio, 0), 1)
            kept = chance_of_record(habits, np.exp(-loss * np.array([habits.one_sided, 1])))
            stretched = standard.bins.relevance[standard.bins.index] @ np.log(ratio * standard.rough.spread)
            heights.append(total_evidence(*given) + (np.log(kept).sum() - stretched) * corpus.independence)
        return np.array(heights)

    # The evidence is tried at three losses about the step's estimate. Between and beyond them it is taken to
    # have the form of a Poisson count's, which falls steeply on one side and in a line on the other.
    step = max(2 * habits.loss_sd, 0.5)
    tried = max(habits.loss, tuning.LEAST_LOSS + step / 2) + step * np.array([-0.5, 0.25, 1.25])
    gaps = tried - tried[1], _LOSSES - tried[1]
    basis, on_grid = (np.column_stack([gap**0, gap, 1 - gap / 2 - np.exp(-gap / 2)]) for gap in gaps)
    log_mass, log_none = np.full(len(_LOSSES), -np.inf), -np.inf
    # Bold ideas on little traffic also tie estimates to their errors, so they are tried too. Under stopping
    # the planned errors are too rough to tell the two apart.
    bold, exponent, _ = tuning.EXPONENT_PRIOR[1]
    bold *= 1 - corpus.stopping_chance
    for prior, power in [(1 - bold, 0.0), *[(bold, exponent)] * bool(bold)]:
        heights = np.log(prior) + evidence(np.exp(power * log_size), np.append(0, tried))
        curve = np.maximum(np.linalg.solve(basis, heights[1:]), [-np.inf, -np.inf, 0.5])
        log_mass, log_none = (
            np.logaddexp(log_mass, _LOG_PRIOR + on_grid @ curve),
            np.logaddexp(log_none, heights[0]),
        )
    # A misfit of the shape could pass for a drawer here and not in the step, so each has half a say.
    by_shape = logit(habits.drawer_prior) + log_sum(log_mass) - log_none
    by_step = logit(min(habits.drawer_chance, 1 - 1e-12))
    chance = float(expit((by_shape / (1 + len(bar) / tuning.MANY_FOR_HABITS) + by_step) / 2))
    if not (chance := screen * chance):
        return None
    # The means of the posterior's thirds, spread out by 12% to restore a normal's variance.
    cdf = 1 - chance + chance * np.cumsum(softmax(log_mass))
    thirds = np.trapezoid(np.clip(np.arange(1, 4)[:, None] - 3 * cdf, 0, 1), _LOSSES)
    losses = np.maximum(
        thirds + (0.12 + tuning.RULE_DOUBT * corpus.stopping_chance) * (thirds - thirds.mean()), 0
    )
    drawer = replace(blank, recorded=recorded(losses), chance=chance)
    return replace(corpus, drawer=drawer).standardised(sign, 0).drawer


def chance_of_record(habits: Habits, rates: Floats) -> Floats:
    """By experiment, from the rates for a significant loss and for an insignificant result."""
    lost, middle = rates
    return (
        middle
        + (1 - middle) * is_past(habits.z, habits.critical)
        + (lost - middle) * is_past(-habits.z, habits.critical)
    )
