"""The Student-t placebo model, by quadrature over `bias_sd`, the degrees of freedom and the coefficients.

A placebo's error is t(dof, bias_mean, sqrt(std_error² + bias_sd²)), as in Lange, Little and Taylor 1989.
The coefficients' posterior at each node is kept as the normal with its mean and covariance.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import gammaln

from tarelift.arrays import Floats, blocks, log_sum
from tarelift.bias.posterior import DOFS, Posterior, heavy_weight
from tarelift.bias.sample import Sample, dot, quadratic, regress


def student_t(sample: Sample, sd: Floats, is_rough: bool) -> tuple[Floats, Posterior]:
    n_groups, n_nodes = sd.shape
    dof, bias_variance = np.tile(DOFS, n_nodes), np.repeat(sd**2, len(DOFS), axis=1)
    mode, covariance = _find_mode(sample, bias_variance, dof)
    steps, log_width = _rule(sample.n_terms, 0 if is_rough else _rule_size(sample))
    root = np.sqrt(covariance) if sample.n_terms == 1 else np.linalg.cholesky(covariance)
    points = mode[:, :, None] + dot(root[:, :, None], steps[:, None])
    log_mass = (
        _log_likelihood(sample, bias_variance, dof, points)
        - 0.5 * quadratic(sample.prior_precision[:, None, None], points - sample.prior_mean[:, None, None])
        + np.log(np.diagonal(root, axis1=2, axis2=3)).sum(axis=2, keepdims=True)
        + log_width
    ).reshape(n_groups, n_nodes, -1)
    total = log_sum(log_mass)
    mass = np.exp(log_mass - total[..., None])
    points = points.reshape(n_groups, n_nodes, -1, sample.n_terms)
    mean = (mass[:, :, None] @ points)[:, :, 0]
    gap = points - mean[:, :, None]
    # Where one point holds all the mass, a sliver of the rule's own spread keeps the covariance positive.
    covariance = (gap * mass[..., None]).swapaxes(2, 3) @ gap + 1e-6 * covariance[:, :: len(DOFS)]
    weight = mass.reshape(n_groups, n_nodes, len(DOFS), -1).sum(axis=3)
    posterior = Posterior(heavy_weight(weight), sd, np.ones(sd.shape), sample.uncentred(mean), covariance)
    return total - np.log(len(DOFS)) + sample.log_sd_prior(sd), posterior


def _pieces(sample: Sample, bias_variance: Floats, dof: Floats) -> Iterator[tuple[slice, slice, Floats]]:
    """Blocks of groups and of readings that fit in cache, with the squared scales times `dof`."""
    for groups in blocks(len(bias_variance), len(dof) * sample.width):
        for part in blocks(sample.width, len(dof)):
            total = sample.variance[groups, None, part] + bias_variance[groups, :, None]
            total *= dof[:, None]
            yield groups, part, total


def _spread(sample: Sample, groups: slice, part: slice, total: Floats, coefficients: Floats) -> Floats:
    """`total` plus the squared residuals."""
    residual = sample.residual[groups, None, part] - coefficients[:, :, None, 0]
    for term in range(1, sample.n_terms):
        residual -= coefficients[:, :, None, term] * sample.design[groups, None, part, term]
    residual *= residual
    residual += total
    return residual


def _find_mode(sample: Sample, bias_variance: Floats, dof: Floats) -> tuple[Floats, Floats]:
    """Reweighted least squares from the median. Its weights overstate the curvature by `slack`."""
    mode, slack = np.zeros((*bias_variance.shape, sample.n_terms)), ((dof + 3) / (dof + 1))[:, None]
    for _ in range(3 + (sample.width > 1000) + 8 * (sample.n_terms > 1)):
        sums = np.zeros((*bias_variance.shape, sample.products.shape[2]))
        for groups, part, total in _pieces(sample, bias_variance, dof):
            spread = _spread(sample, groups, part, total, mode[groups])
            sums[groups] += np.reciprocal(spread, out=spread) @ sample.products[groups, part]
        target, covariance, _ = regress(sums * (dof + 1)[:, None], sample.prior_mean, sample.prior_precision)
        mode = mode + (slack if sample.width > 8 else 1) * (target - mode)
    return mode, covariance * slack[..., None]


def _log_likelihood(sample: Sample, bias_variance: Floats, dof: Floats, points: Floats) -> Floats:
    """At each of `points` (groups x nodes x points x terms), less the normal density's constant."""
    log_scale, log_spread = np.zeros((*bias_variance.shape, 1)), np.zeros(points.shape[:3])
    for groups, part, total in _pieces(sample, bias_variance, dof):
        present = sample.present[groups, part, None]
        log_scale[groups] += np.log(total) @ present
        for point in range(points.shape[2]):
            spread = _spread(sample, groups, part, total, points[groups, :, point])
            log_spread[groups, :, point] += (np.log(spread, out=spread) @ present)[..., 0]
    dof, count = dof[:, None], sample.present.sum(axis=1)[:, None, None]
    constant = gammaln((dof + 1) / 2) - gammaln(dof / 2) + np.log(2) / 2
    return count * constant + dof / 2 * log_scale - (dof + 1) / 2 * log_spread


def _rule_size(sample: Sample) -> int:
    """Points along each coefficient. The fewer the placebos, the further the posterior is from normal."""
    if sample.n_terms == 1:
        return 31 if sample.width <= 8 else 7 if sample.width <= 256 else 3
    return {2: 7 if sample.width <= 64 else 3, 3: 4, 4: 3}.get(sample.n_terms, 1)


@cache
def _rule(n_terms: int, size: int) -> tuple[Floats, Floats]:
    """Standardised points and the logs of their weights, on the scale of Laplace's rule (size 0)."""
    if size == 0:
        return np.zeros((1, n_terms)), np.zeros(1)
    if size == 1:
        points = np.sqrt(n_terms) * np.vstack([np.eye(n_terms), -np.eye(n_terms)])
        return points, np.full(2 * n_terms, n_terms / 2 - np.log(2 * n_terms))
    if size <= 8:
        line, weight = hermegauss(size)
        log_weight = np.log(weight) + line**2 / 2
    else:
        steps, step = np.linspace(-3.3, 3.3, size, retstep=True)
        line, log_weight = 2 * np.sinh(steps), np.log(2 * step * np.cosh(steps))
    index = np.array(list(product(range(size), repeat=n_terms)))
    return line[index], (log_weight - np.log(2 * np.pi) / 2)[index].sum(axis=1)
