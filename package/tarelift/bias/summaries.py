"""From a posterior over the bias parameters to the numbers reported for groups and experiments."""

import numpy as np
from scipy.special import ndtri, stdtr

from tarelift.arrays import Floats, softmax
from tarelift.bias.mixture import Mixtures
from tarelift.bias.noisy_errors import critical_value, t_as_normals
from tarelift.bias.posterior import DOFS, Posterior
from tarelift.bias.priors import Prior
from tarelift.bias.quadrature import ScaleRange

Columns = dict[str, Floats]

BIAS_COLUMNS = (
    *("bias_mean", "bias_mean_lower", "bias_mean_upper", "bias_sd", "bias_sd_lower", "bias_sd_upper"),
    *("expected_abs_bias", "inflation", "tail_dof"),
)
SLOPE_COLUMNS = ("slope", "slope_lower", "slope_upper")
EFFECT_COLUMNS = (
    *("adjusted_mean", "adjusted_sd", "adjusted_lower", "adjusted_upper", "calibrated_p_value"),
    *("prob_improves", "expected_loss", "one_sided_p_value", "test_sd"),
)


def summarise_bias(fine: Posterior, coarse: Posterior, scales: ScaleRange | None, level: float) -> Columns:
    """`BIAS_COLUMNS`, for a test with average covariates and no effect."""
    tails, mass = np.array([(1 - level) / 2, (1 + level) / 2]), fine.mass
    sd_interval = scales.quantiles(mass, tails) if scales else _weighted_quantiles(fine.bias_sd, mass, tails)
    mean, lower, upper = summarise_term(coarse, 0, level)
    stretch, chances = coarse.tails
    variance = coarse.covariance[..., 0, :1] + coarse.bias_sd[..., None] ** 2 * stretch
    new_bias = Mixtures.flattened(coarse.weight @ chances, coarse.mean[..., :1], np.sqrt(variance))
    by_dof = fine.weight[..., :-1].sum(axis=1)
    values = (
        *(mean, lower, upper, np.vecdot(mass, fine.bias_sd), *sd_interval.T),
        mean + 2 * new_bias.mean_shortfall(np.ones(len(mean))),
        1 + np.vecdot(mass, fine.inflation - 1),
        np.vecdot(by_dof, DOFS) / (by_dof.sum(axis=1) + 1e-300)
        if fine.is_heavy
        else np.full(len(mass), np.nan),
    )
    return dict(zip(BIAS_COLUMNS, values, strict=True))


def summarise_term(posterior: Posterior, term: int, level: float) -> tuple[Floats, Floats, Floats]:
    """One coefficient's mean and interval."""
    sd = np.sqrt(posterior.covariance[..., term, term])
    mean, _, lower, upper = Mixtures(posterior.mass, posterior.mean[..., term].copy(), sd).summary(level)
    return mean, lower, upper


def _weighted_quantiles(values: Floats, mass: Floats, probabilities: Floats) -> Floats:
    order = np.argsort(values, axis=1)
    values, mass = np.take_along_axis(values, order, 1), np.take_along_axis(mass, order, 1)
    cdf = np.cumsum(mass, axis=1) - mass / 2
    return np.array([np.interp(probabilities, *row) for row in zip(cdf, values, strict=True)])


def summarise_effects(null: Mixtures, effect: Mixtures, level: float, sign: Floats) -> Columns:
    """`EFFECT_COLUMNS`. `null` is the estimate less a placebo's predicted error, so it gives the test.

    `sign` is 1 where higher is better and -1 where lower is.
    """
    below, above = null.tails_at_zero()
    falls, rises = effect.tails_at_zero()
    mean, sd, lower, upper = effect.summary(level)
    values = (
        *(mean, sd, lower, upper),
        np.minimum(2 * np.minimum(below, above), 1),
        np.where(sign > 0, rises, falls),
        effect.mean_shortfall(sign),
        np.where(sign > 0, below, above),
        sd if effect is null else null.moments()[1],
    )
    return dict(zip(EFFECT_COLUMNS, values, strict=True))


def summarise_raw(estimate: Floats, std_error: Floats, df: Floats, level: float, sign: Floats) -> Columns:
    """`EFFECT_COLUMNS` for unadjusted experiments with finite degrees of freedom."""
    factor, chance = t_as_normals(df)
    raw = Mixtures.flattened(chance, estimate[:, None], std_error[:, None] * np.sqrt(factor))
    margin, t = critical_value(df, level) * std_error, sign * estimate / std_error
    return summarise_effects(raw, raw, level, sign) | {
        "adjusted_lower": estimate - margin,
        "adjusted_upper": estimate + margin,
        "calibrated_p_value": 2 * stdtr(df, -np.abs(t)),
        "prob_improves": stdtr(df, t),
        "one_sided_p_value": stdtr(df, -t),
        "test_sd": equivalent_sd(raw),
    }


def equivalent_sd(mixtures: Mixtures) -> Floats:
    """Of the normal with the same 95% interval. A Student-t's own sd says little of its critical value."""
    _, _, lower, upper = mixtures.summary(0.95)
    return (upper - lower) / (2 * ndtri(0.975))


def with_prior(flat: Mixtures, prior: Prior) -> Mixtures:
    """From the effect's posterior under a flat prior to that under `prior`."""
    if not prior.is_exact:
        return _on_grid(flat, prior)
    location, precision = prior.mean_and_precision()
    keep = 1 / (1 + precision * flat.sd**2)
    gap = flat.mean - location
    log_weight = np.log(np.maximum(flat.weight, 1e-300)) + 0.5 * (np.log(keep) - precision * keep * gap**2)
    return Mixtures(softmax(log_weight), location + keep * gap, flat.sd * np.sqrt(keep))


def _on_grid(flat: Mixtures, prior: Prior) -> Mixtures:
    """Narrow cells that cover the likelihood, the prior and the gap between them."""
    (mean, sd), atoms = flat.moments(), prior.atoms()[0]
    near = mean[:, None] + sd[:, None] * np.sinh(np.linspace(-3.5, 3.5, 300))
    between = np.linspace(mean, np.median(atoms), 100, axis=1)
    edges = np.sort(np.hstack([near, between, np.broadcast_to(atoms, (len(mean), len(atoms)))]), axis=1)
    middle, width = (
        (edges[:, 1:] + edges[:, :-1]) / 2,
        np.maximum(np.diff(edges, axis=1), 1e-12 * sd[:, None]),
    )
    log_likelihood = np.column_stack(
        [Mixtures(flat.weight, flat.mean - x[:, None], flat.sd).log_density_at_zero() for x in middle.T]
    )
    return Mixtures(softmax(log_likelihood + prior.log_density(middle) + np.log(width)), middle, width / 3)
