"""What the user asked of the bias model, and the priors that follow for each group."""

from dataclasses import dataclass, replace

import numpy as np

from tarelift.arrays import Bools, Floats
from tarelift.bias.evidence import ErrorReadings
from tarelift.bias.priors import Prior
from tarelift.bias.sample import Belief, Sample
from tarelift.tuning import BIAS_WIDTH, SLOPE_SD

# Below this, flat priors leave a new test's error without a variance.
MIN_FOR_FLAT = 5


@dataclass(frozen=True)
class Model:
    """A prior of None is the default. `is_difference` tells the binomial model that effects are differences
    of rates and not log ratios.
    """

    name: str = "auto"
    bias_mean: Prior | None = None
    bias_sd: Prior | None = None
    effect: Prior | None = None
    borrows: bool = False
    asks_for_pymc: bool = False
    draws: int = 1000
    seed: int = 0
    is_difference: bool = False

    @property
    def is_exact(self) -> bool:
        """Whether quadrature can fit it."""
        is_bounded = self.name == "inflated" and self.bias_sd and self.bias_sd.dist == "Uniform"
        priors = filter(None, (self.bias_mean, self.bias_sd, self.effect))
        return self.name != "binomial" and not is_bounded and all(prior.is_exact for prior in priors)

    @property
    def is_sampled(self) -> bool:
        return self.asks_for_pymc or not self.is_exact

    @property
    def has_default_priors(self) -> bool:
        return not (self.bias_mean or self.bias_sd)

    @property
    def admits_no_bias(self) -> bool:
        """To ask for `student_t` or `inflated` is to say that the placebos aren't clean."""
        return self.has_default_priors and self.name not in ("student_t", "inflated")

    @property
    def stands_alone(self) -> bool:
        """Whether the bias priors can adjust an experiment that has no placebos."""
        given = [prior for prior in (self.bias_mean, self.bias_sd) if prior]
        return bool(given) and not any(prior.is_flat for prior in given)

    def for_width(self, width: int) -> "Model":
        """Without a flat prior on `bias_sd` where the placebos are too few to carry it."""
        is_improper = self.bias_sd and self.bias_sd.is_flat and width < MIN_FOR_FLAT
        return replace(self, bias_sd=None) if is_improper else self

    def sample(
        self, readings: ErrorReadings, present: Bools, effect_unit: Floats, borrowed: Floats
    ) -> Sample:
        """Dense readings with their priors. A prior that isn't exact is left at its default.

        `borrowed` (groups x 3) holds a mean and sd for `bias_mean` and a mean for `bias_sd`. They replace the
        default priors unless they are NaN.
        """
        error, n_terms = readings.error, readings.design.shape[2]
        weight = present * readings.weight
        say = weight * readings.relevance
        say /= np.maximum(say.sum(axis=1, keepdims=True), 1e-300)
        # The standard error alone is too small a unit under large bias.
        unit = np.maximum(np.vecdot(say, readings.std_error), np.sqrt(np.vecdot(say * error, error)))
        unit = np.where(unit > 0, unit, borrowed[:, 2])
        defaults = np.column_stack([0 * unit, BIAS_WIDTH * unit, BIAS_WIDTH * unit])
        location, location_sd, sd_mean = np.where(np.isnan(borrowed), defaults, borrowed).T
        mean, precision = np.zeros((len(unit), n_terms)), np.repeat(unit[:, None] ** -2, n_terms, axis=1)
        mean[:, 0], precision[:, 0] = location, location_sd**-2
        if self.bias_mean and self.bias_mean.is_exact:
            mean[:, 0], precision[:, 0] = self.bias_mean.mean_and_precision()
        if effect_unit.all():
            precision[:, -1] = (SLOPE_SD * effect_unit) ** -2
        sd_prior = self.bias_sd if self.bias_sd and self.bias_sd.is_exact else None
        may_be_clean = (readings.std_error > 0).all(axis=1) & np.isnan(borrowed[:, 0]) & self.admits_no_bias
        belief = Belief(mean, precision[..., None] * np.eye(n_terms), sd_mean, sd_prior, may_be_clean)
        return Sample.of(error, readings.std_error**2, weight, readings.design, belief)

    def vanishing_prior(self) -> Floats:
        """Without placebos nothing can scale a default prior, so a parameter with none is held at zero."""
        prior = self.bias_sd or self.bias_mean
        assert prior
        if prior.is_exact:
            scale = prior.support()[1] / 10 if self.bias_sd else prior.atoms()[1]
        else:
            scale = float(np.ptp(prior.atoms()[0])) / 10
        return 1e-9 * scale * np.array([0, 1, 1])
