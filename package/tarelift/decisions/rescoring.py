"""Carry other metrics and guardrails into the scores of the launch rules.

Those scores come from one metric's distribution. Each rule is also played on the past ideas, once with that
metric alone and once with all that decisions use. The difference between the two is added.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats
from tarelift.bias.scale import reported_moments
from tarelift.decisions.policies import ALPHAS
from tarelift.effects.pooling import Pooled
from tarelift.effects.shrinkage import Shrunk


def rescored(
    policies: dict[str, Any], pooled: Pooled, alone: Shrunk, is_safe: Bools, cost: float
) -> dict[str, Any]:
    """`is_safe` says by idea whether its guardrails allow a launch."""
    if pooled.shrunk is alone and is_safe.all():
        return policies
    sign, weight = pooled.record.sign, pooled.stands_for / pooled.stands_for.sum()
    passes = sign * pooled.corpus.estimate > ndtri(1 - ALPHAS)[:, None] * pooled.test_sd

    def played(shrunk: Shrunk, is_allowed: Bools | bool) -> Floats:
        net = sign * reported_moments(shrunk.mean, shrunk.sd, pooled.curvature)[0] - cost
        launches = np.vstack([passes, net > 0]) & is_allowed
        return (weight * [np.ones(len(net)), net, 1 - shrunk.prob_improves]) @ launches.T

    rate = policies["launch_rate"]
    scores = np.array([rate, policies["expected_gain"], rate * policies["false_launch_rate"]])
    rate, gain, false = scores + played(pooled.shrunk, is_safe) - played(alone, True)
    # No rule can expect more than the posterior one, which may also launch nothing.
    gain[-1] = max(gain.max(), 0)
    false_share = np.divide(false, rate, out=np.full_like(rate, np.nan), where=rate > 1e-12)
    return policies | {
        "launch_rate": rate.clip(0, 1),
        "expected_gain": gain,
        "false_launch_rate": false_share.clip(0, 1),
    }
