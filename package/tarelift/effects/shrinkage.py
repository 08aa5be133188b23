"""Each experiment's posterior under the effect distribution, with the doubt about that distribution.

Empirical Bayes: p(x | y) is proportional to N(y; x, noise²) g(x), averaged over the draws of g.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, blocks
from tarelift.effects.cell_posterior import CellPosterior, Tested
from tarelift.effects.corpus import Corpus
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.reference import SMALL_CORPUS

# A large corpus pins its distribution down, so one draw in this many will do.
_THIN = 4
# This many sds of noise beyond an estimate, the likelihood has fallen by a factor of 10¹².
_REACH = 7.5


@dataclass(frozen=True)
class Shrunk:
    """`own_variance` leaves out shared errors. `draw_shift` is how far each draw of the distribution moves
    the mean, for the rows that were asked for. `noise_shift` is how far the doubt about the noise does, and
    `sensitivity` how far a unit of log ratio does, and then one of offset."""

    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    prob_improves: Floats
    expected_loss: Floats
    power: Floats
    replication_prob: Floats
    own_variance: Floats
    draw_shift: Floats
    noise_shift: Floats
    sensitivity: Floats


def shrink(
    distribution: EffectDistribution,
    corpus: Corpus,
    critical: Floats,
    shift_variance: Floats,
    sign: float,
    level: float,
    is_totalled: Bools | None,
) -> Shrunk:
    """`critical` is the size at which an estimate is significant, and `shift_variance` the posterior variance
    from bias that others share. `is_totalled` marks rows of the fitted corpus, and is None for new ones."""
    cells, trends, n = distribution.cells, distribution.trends, len(corpus.estimate)
    thinned = slice(None) if distribution.n_experiments < SMALL_CORPUS else slice(_THIN // 2, None, _THIN)
    draws = distribution.averaged().draws if is_totalled is None else distribution.draws[thinned]
    draws, ends = draws + cells.tail_mass, np.array([1 - level, 1 + level]) / 2
    ratio, offset = trends.place(corpus.planned, corpus.covariates)
    unit = distribution.unit * ratio
    noise = corpus.noise / unit
    tested = Tested(
        corpus.estimate / unit, noise * np.sqrt(corpus.stretch.T), corpus.chance.T, offset / distribution.unit
    )
    columns = np.empty((12, n))
    is_totalled = np.zeros(n, dtype=bool) if is_totalled is None else is_totalled
    shifts, place = np.empty((np.count_nonzero(is_totalled), len(draws))), is_totalled.cumsum() - 1
    # Most experiments reach little over half of the cells, so those of like reach are taken together.
    reach = np.abs(tested.estimate - tested.offset + cells.zero) + _REACH * tested.noise.max(axis=0)
    order = reach.argsort()
    for block in blocks(n, len(tested.noise) * len(cells.widths)):
        part = order[block]
        near, kept = cells.between(-reach[part[-1]], reach[part[-1]])
        posterior = CellPosterior(near, draws[:, kept], Tested(*(x.take(part, axis=-1) for x in tested)))
        by_ratio, by_offset, by_noise = posterior.slopes()
        # Had the noise been rated higher, the estimate would have been shrunk further in proportion.
        noise_shift = by_noise * distribution.noise_variance_sd / unit[part] ** 2
        shared = shift_variance[part] / unit[part] ** 2 + noise_shift**2
        columns[:, part] = (
            posterior.mean,
            posterior.variance,
            shared,
            noise_shift,
            by_ratio,
            by_offset,
            *posterior.quantiles(ends),
            *posterior.improvement(sign, np.sqrt(shared)),
            *posterior.significance(critical[part] / unit[part], noise[part]),
        )
        if (marked := is_totalled[part]).any():
            moved = posterior.draw_shifts(marked, corpus.chance_doubt, distribution.scenario[thinned])
            shifts[place[part[marked]]] = moved * unit[part[marked], None]
    mean, variance, shared, noise_shift, by_ratio, by_offset, lower, upper, improves, loss, up, down = columns
    sensitivity = np.array(
        [by_ratio - by_offset * trends.pivot / unit, by_offset * trends.unit / distribution.unit]
    )
    doubt = shared + np.sum(trends.variances(corpus.planned, corpus.covariates) * sensitivity**2, axis=0)
    spare, middle = ndtri(ends[1]) ** 2 * doubt, mean.clip(lower, upper)
    return Shrunk(
        mean=unit * mean,
        sd=unit * np.sqrt(variance + doubt),
        lower=unit * (middle - np.sqrt((middle - lower) ** 2 + spare)),
        upper=unit * (middle + np.sqrt((upper - middle) ** 2 + spare)),
        prob_improves=improves.clip(0, 1),
        expected_loss=unit * loss,
        power=(up + down).clip(0, 1),
        replication_prob=np.where(corpus.estimate >= 0, up, down).clip(0, 1),
        own_variance=unit**2 * variance,
        draw_shift=shifts,
        noise_shift=unit * noise_shift,
        sensitivity=unit * sensitivity,
    )
