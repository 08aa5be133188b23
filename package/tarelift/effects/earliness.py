"""How early each test stopped, given that some did.

A test that ends at z with the log standard error t has the density sum_j K_j(z) f(t - e_j) m(z), where e_j
is a look's earliness and f the density of planned log errors. m is the same at every look unless effects
follow the planned error, so the posterior of e makes the test of that dependence exact.
"""

import numpy as np

from tarelift.arrays import Floats
from tarelift.effects.sequential import LOG_EARLINESS, locate

_EM_STEPS = 3
# f is a Student's t, so that a test that is merely small doesn't pass for one that stopped.
_DOF = 15


def earliness(z: Floats, log_error: Floats, variance: float, ending: Floats) -> Floats:
    """Each test's posterior mean of `LOG_EARLINESS`. `ending` is K, as `Z` x `LOG_EARLINESS`.

    `log_error` is about that of the tests that ran to their end, and `variance` is theirs.
    """
    rows, mean, centre = np.flatnonzero(np.abs(z) > 1), np.zeros(len(z)), 0.0
    knot, share = locate(z[rows])
    prior = ending[knot] + share[:, None] * np.diff(ending, axis=0)[knot] + 1e-30
    gap = log_error[rows, None] - LOG_EARLINESS
    for _ in range(_EM_STEPS):
        weight = prior / (1 + (gap - centre) ** 2 / (_DOF * variance)) ** ((_DOF + 1) // 2)
        mean[rows] = weight @ LOG_EARLINESS / weight.sum(axis=1)
        # Those that ran to their end are the less precise ones, so f's centre is taken from all.
        centre = float(np.mean(log_error - mean))
    return mean
