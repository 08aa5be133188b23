"""The parameters of a programme's joint effects, and their likelihood.

An idea does nothing, or its effects are N(mean, v * sd * C * sd) for one of a few sizes v. There may also
be kinds of idea, each of which moves the metrics along one direction d: N(mean + lean * d, d d' + a little
of the shared covariance). The errors have the correlation R. Since errors differ in size between ideas
and true effects don't follow them, the experiments alone can tell C from R, though only weakly.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, blocks, log_sum
from tarelift.effects.joint.aligned import Aligned
from tarelift.effects.joint.noise_evidence import Curve, NoiseEvidence, pairs_of, symmetric
from tarelift.effects.joint.normal_mixture import Conditioned, Mixture

N_SIZES = len(tuning.JOINT_SIZES)
# The scores' outer product is a noisy measure of information, until there are this many ideas.
_ENOUGH_SCORES = 600


class Parameters:
    """Where each lies in the vector. Those of a model without kinds are the start of one with them."""

    def __init__(self, n_metrics: int, n_kinds: int = 0) -> None:
        self.n_metrics, self.n_kinds, n_pairs = n_metrics, n_kinds, len(pairs_of(n_metrics)[0])
        sizes = n_metrics, n_metrics, n_pairs, n_pairs, N_SIZES + n_kinds, n_kinds, n_metrics * n_kinds
        parts = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        self.mean, self.log_sd, self.effect, self.noise, self.log_odds, self.lean, self.directions = parts
        self.size, self.normal = sum(sizes), slice(self.noise.stop)
        self.multiples = np.append(tuning.JOINT_SIZES, np.full(n_kinds, tuning.KIND_REST))

    def correlations(self, theta: Floats) -> tuple[Floats, Floats]:
        return symmetric(theta[self.effect], self.n_metrics), symmetric(theta[self.noise], self.n_metrics)

    def direction_columns(self, theta: Floats) -> Floats:
        return theta[self.directions].reshape(self.n_metrics, self.n_kinds)

    def mixture(self, theta: Floats) -> Mixture:
        (effect, noise), sd = self.correlations(theta), np.exp(theta[self.log_sd])
        mean = theta[self.mean, None] * (self.multiples > 0)
        covariance = (effect * np.outer(sd, sd))[..., None] * self.multiples
        directions, log_odds = self.direction_columns(theta), theta[self.log_odds]
        mean[:, N_SIZES:] += directions * theta[self.lean]
        covariance[..., N_SIZES:] += directions[:, None] * directions
        return Mixture(mean, covariance, log_odds - log_sum(log_odds), noise)

    def covariance_slopes(self, theta: Floats) -> Floats:
        """How each log sd, and then each pair's correlation, moves the flattened matrix sd * C * sd, in
        units of sd * sd. The pairs' rows serve for R too."""
        n, (first, second) = self.n_metrics, pairs_of(self.n_metrics)
        half = np.concatenate(
            [
                np.eye(n)[..., None] * self.correlations(theta)[0],
                np.eye(n)[first, :, None] * np.eye(n)[second, None],
            ]
        )
        return (half + half.mT).reshape(len(half), -1)


@dataclass(frozen=True)
class JointLikelihood:
    """`weight` is how much each idea counts."""

    rows: Aligned
    weight: Floats
    evidence: NoiseEvidence

    @cached_property
    def _scores_share(self) -> float:
        return min(float(self.weight.sum()) / _ENOUGH_SCORES, 1)

    def curve(self, layout: Parameters, theta: Floats) -> Curve:
        mixture, expected = layout.mixture(theta), np.zeros((layout.normal.stop,) * 2)
        value, gradient, information = 0.0, np.zeros(layout.size), np.zeros((layout.size, layout.size))
        for part in blocks(len(self.weight), mixture.covariance.size // 2):
            rows, weight = self.rows.take(part), self.weight[part]
            given = Conditioned(mixture, rows)
            precision = np.einsum("ijkn,kn->ijn", given.precision, given.share)
            scores = _scores(layout, theta, mixture, rows, given, precision)
            value += float(given.log_density @ weight)
            gradient += scores @ weight
            scores *= np.sqrt(weight)
            information += scores @ scores.T
            if self._scores_share < 1:
                expected += _expected_information(
                    layout, theta, rows, given, precision * np.sqrt(weight), weight
                )
        information[layout.normal] *= self._scores_share
        information[layout.normal.stop :, layout.normal] *= self._scores_share
        information[layout.normal, layout.normal] += (1 - self._scores_share) * expected
        known = self.evidence.curve(mixture.noise)
        gradient[layout.noise] += known.gradient
        information[layout.noise, layout.noise] += known.information
        return Curve(value + known.value, gradient, information)


def _scores(
    layout: Parameters, theta: Floats, mixture: Mixture, rows: Aligned, given: Conditioned, precision: Floats
) -> Floats:
    """Parameters x ideas. A component's score for its total covariance is (pull pull' - precision) / 2."""
    pairs, gain, pull = pairs_of(layout.n_metrics), rows.gain, given.pull
    shared_pull, sized_share = pull * given.share, given.share * layout.multiples[:, None]
    by_noise = (np.einsum("ikn,jkn->ijn", shared_pull, pull) - precision) * rows.shared[:, None] * rows.shared
    by_effect = np.einsum("ikn,jkn->ijn", pull * sized_share, pull)
    by_effect -= np.einsum("ijkn,kn->ijn", given.precision, sized_share)
    spread = gain * np.exp(theta[layout.log_sd, None])
    by_effect *= spread[:, None] * spread
    by_mean, kinds, directions = (
        gain[:, None] * shared_pull,
        slice(N_SIZES, None),
        layout.direction_columns(theta),
    )
    seen = directions[..., None] * gain[:, None]
    along = np.einsum("ikn,ikn->kn", pull[:, kinds], seen)
    by_direction = by_mean[:, kinds] * (along + theta[layout.lean, None])
    by_direction -= (
        np.einsum("ijkn,jkn->ikn", given.precision[:, :, kinds], seen) * gain[:, None] * given.share[kinds]
    )
    return np.vstack(
        [
            by_mean[:, 1:].sum(axis=1),
            np.einsum("ijn,ij->in", by_effect, layout.correlations(theta)[0]),
            by_effect[pairs],
            by_noise[pairs],
            given.share - np.exp(mixture.log_weight[:, None]),
            along * given.share[kinds],
            by_direction.reshape(-1, gain.shape[1]),
        ]
    )


def _expected_information(
    layout: Parameters,
    theta: Floats,
    rows: Aligned,
    given: Conditioned,
    precision: Floats,
    weight: Floats,
) -> Floats:
    """As if each idea were normal, with its mean precision and the size that this goes with."""
    n, traces = layout.n_metrics, np.einsum("iikn->kn", given.precision) * given.share
    sd, slopes = np.exp(theta[layout.log_sd, None]), layout.covariance_slopes(theta)
    spread = rows.gain * sd * np.sqrt(layout.multiples @ traces / traces.sum(axis=0))

    def crossed(left: Floats, right: Floats) -> Floats:
        flat = (precision * left[:, None] * right).reshape(n * n, -1)
        return (flat @ flat.T).reshape(n, n, n, n).transpose(0, 2, 1, 3).reshape(n * n, -1) / 2

    information, effects, by_pair = (
        np.zeros((layout.noise.stop,) * 2),
        slice(n, layout.effect.stop),
        slopes[n:],
    )
    moved = rows.gain * (1 - given.share[0]) * np.sqrt(weight)
    information[:n, :n] = np.einsum("ijn,in,jn->ij", precision, moved, rows.gain)
    information[effects, effects] = slopes @ crossed(spread, spread) @ slopes.T
    information[layout.noise, layout.noise] = by_pair @ crossed(rows.shared, rows.shared) @ by_pair.T
    information[effects, layout.noise] = slopes @ crossed(spread, rows.shared) @ by_pair.T
    information[layout.noise, effects] = information[effects, layout.noise].T
    return information
