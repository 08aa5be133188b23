"""What a test of each size would earn, and the size that earns most from a fixed amount of traffic.

Traffic that one test takes is lost to the next, so the best size has the highest gain for each unit of it
(Azevedo, Deng, Montiel Olea, Rao and Weyl 2020, "A/B testing with fat tails").
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tarelift.arrays import Bools, Floats
from tarelift.decisions.next_designs import scaled_designs
from tarelift.decisions.policies import NextExperiment
from tarelift.effects.pooling import Pooled

TRAFFIC_MULTIPLES = 2 ** (np.arange(-8, 9) / 2)
# Where tests cost more than they earn, traffic is still worth this share of their gain, or none would stop.
_LEAST_RATE = 0.1


def plan_tests(pooled: Pooled, units: Floats, launch_cost: float, test_cost: float) -> dict[str, np.ndarray]:
    """Columns by `TRAFFIC_MULTIPLES`. `units` are those of each experiment's two arms, or NaN."""
    std_error, designs = scaled_designs(pooled, TRAFFIC_MULTIPLES)
    outcomes = NextExperiment(pooled, designs).outcomes(launch_cost)
    prob_win, gain = (x.reshape(len(std_error), -1).mean(axis=1) for x in outcomes)
    per_traffic = (gain - test_cost) / TRAFFIC_MULTIPLES
    unit_variances = (units * pooled.std_error**2)[(units > 0) & (pooled.record.std_error > 0)]
    return {
        "traffic_multiple": TRAFFIC_MULTIPLES,
        "traffic": (np.median(unit_variances) if len(unit_variances) else np.nan) / std_error**2,
        "std_error": std_error,
        "prob_win": np.minimum(prob_win, 1),
        "expected_gain": gain - test_cost,
        "gain_per_traffic": per_traffic,
        "is_best": best_size(per_traffic) & pooled.distribution.has_signal,
    }


def best_size(gain_per_traffic: Floats) -> Bools:
    """None is best where none pays."""
    return (np.arange(len(gain_per_traffic)) == gain_per_traffic.argmax()) & (gain_per_traffic > 0)


def traffic_rate(plans: Mapping[str, Any], test_cost: float) -> float:
    """What a test of the median size earns for each unit of its information, from `plan_tests`' columns."""
    usual = np.flatnonzero(TRAFFIC_MULTIPLES == 1)[0]
    gain = plans["expected_gain"][usual]
    return float(max(gain, _LEAST_RATE * (gain + test_cost)) * plans["std_error"][usual] ** 2)
