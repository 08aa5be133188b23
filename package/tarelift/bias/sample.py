"""A dense batch of groups with their priors, and the Gaussian regression that every exact model rests on."""

from dataclasses import dataclass

import numpy as np

from tarelift.arrays import Bools, Floats, Ints, blocks
from tarelift.bias.batches import Rowwise, padded_median
from tarelift.bias.priors import Prior


@dataclass(frozen=True)
class Belief(Rowwise):
    """Each group's normal prior for its coefficients, and the mean of its exponential prior for `bias_sd`.

    `sd_prior` replaces the exponential. `may_be_clean` marks groups that may have no bias at all.
    """

    mean: Floats
    precision: Floats
    sd_mean: Floats
    sd_prior: Prior | None
    may_be_clean: Bools


@dataclass(frozen=True)
class Sample(Rowwise):
    """Groups x readings. Errors and the prior's intercept are taken about `centre`, or large bias would
    swamp the sums of squares. `present` is the power of each reading's likelihood, which is 0 for padding.
    `products` holds those of each design row and its residual, times that.
    """

    centre: Floats
    residual: Floats
    variance: Floats
    present: Floats
    design: Floats
    products: Floats
    prior_mean: Floats
    prior_precision: Floats
    sd_mean: Floats
    sd_prior: Prior | None
    may_be_clean: Bools

    @classmethod
    def of(cls, error: Floats, variance: Floats, present: Floats, design: Floats, belief: Belief) -> "Sample":
        centre = padded_median(error, present > 0)
        residual = (error - centre[:, None]) * (present > 0)
        columns = [column * np.sqrt(present) for column in (*np.moveaxis(design, 2, 0), residual)]
        products = np.stack([a * b for a in columns for b in columns], axis=2)
        prior_mean = belief.mean.copy()
        prior_mean[:, 0] -= centre
        priors = prior_mean, belief.precision, belief.sd_mean, belief.sd_prior, belief.may_be_clean
        return cls(centre, residual, variance, present, design, products, *priors)

    @property
    def width(self) -> int:
        return int(self.residual.shape[1])

    @property
    def n_terms(self) -> int:
        return int(self.design.shape[2])

    def log_sd_prior(self, sd: Floats, groups: Ints | slice = slice(None)) -> Floats:
        return self.sd_prior.log_density(sd) if self.sd_prior else -sd / self.sd_mean[groups, None]

    def sd_limits(self) -> tuple[Floats, Floats, Floats]:
        """The scale below which the likelihood is flat in `bias_sd`, and the widest range to search."""
        spread = np.abs(self.residual).sum(axis=1) / np.maximum(self.present.sum(axis=1), 1)
        base = np.maximum(np.sqrt(self.variance.min(axis=1, initial=np.inf)), 0.02 * spread)
        lower, upper = self.sd_prior.support() if self.sd_prior else (0, 20 * self.sd_mean)
        base = np.minimum(np.where(base > 0, base, 0.05 * self.sd_mean), upper / (10 if self.width else 1e4))
        if self.sd_prior and self.sd_prior.dist != "Uniform":
            upper = np.where(np.isfinite(upper), upper + 10 * self.sd_mean, 1e4 * self.sd_mean)
        return base, lower + 0 * base, upper + 0 * base

    def weighted_sums(self, sd: Floats) -> tuple[Floats, Floats]:
        """At each `bias_sd` (groups x nodes): sums of the weighted products and of the log variances."""
        sums, log_variance = np.zeros((*sd.shape, self.products.shape[2])), np.zeros(sd.shape)
        for part in blocks(self.width, sd.shape[1]):
            total = self.variance[:, None, part] + (sd**2)[:, :, None]
            sums += (1 / total) @ self.products[:, part]
            log_variance += (np.log(total, out=total) @ self.present[:, part, None])[..., 0]
        return sums, log_variance

    def uncentred(self, mean: Floats) -> Floats:
        """Coefficients (groups x nodes x terms) in the errors' own terms."""
        return mean + self.centre[:, None, None] * (np.arange(self.n_terms) == 0)


def dot(a: Floats, b: Floats) -> Floats:
    """Along a last axis so short that a loop beats NumPy's own products."""
    total = a[..., 0] * b[..., 0]
    for term in range(1, a.shape[-1]):
        total += a[..., term] * b[..., term]
    return total


def regress(sums: Floats, prior_mean: Floats, prior_precision: Floats) -> tuple[Floats, Floats, Floats]:
    """The coefficients' posterior mean and covariance, and the log evidence less its variances' part.

    `sums` is groups x nodes x products; the priors are by group.
    """
    n = prior_mean.shape[1]
    sums = sums.reshape(*sums.shape[:2], n + 1, n + 1)
    gram, pull, squares = sums[..., :n, :n], sums[..., :n, n], sums[..., n, n]
    prior_mean, prior_precision = prior_mean[:, None], prior_precision[:, None]
    precision = gram + prior_precision
    covariance: Floats
    if n == 1:
        covariance, log_determinant = 1 / precision, np.log(precision[..., 0, 0])
    else:
        # Fewer exact placebos than coefficients would otherwise round the prior away.
        precision *= 1 + 1e-8 * np.eye(n)
        covariance, log_determinant = np.linalg.inv(precision), np.linalg.slogdet(precision)[1]
    mean = dot(covariance, (pull + dot(prior_precision, prior_mean[..., None, :]))[..., None, :])
    misfit = squares + dot(mean, dot(gram, mean[..., None, :]) - 2 * pull)
    return mean, covariance, -0.5 * (log_determinant + misfit + quadratic(prior_precision, mean - prior_mean))


def quadratic(matrix: Floats, vector: Floats) -> Floats:
    return dot(vector, dot(matrix, vector[..., None, :]))
