"""Effect distributions for simulations, in standard errors. Most are in none of the reference's families."""

import numpy as np

QUANTILES = np.arange(1, 100) / 100


def _mix(rng, n, shares, *parts):
    return np.choose(rng.choice(len(shares), n, p=shares), np.broadcast_arrays(*parts))


SHAPES = {
    "lognormal": lambda rng, n: rng.lognormal(-0.3, 0.8, n) - 1,
    "gumbel": lambda rng, n: 0.3 - rng.gumbel(0, 0.8, n),
    "weibull": lambda rng, n: 1.6 * rng.weibull(1.3, n) - 1,
    "lopsided": lambda rng, n: 0.4 * rng.exponential(1, n) - 1.1 * rng.exponential(1, n) + 0.3,
    "triangular": lambda rng, n: rng.triangular(-2, 0.5, 2.5, n),
    "beta": lambda rng, n: 5 * rng.beta(1.3, 3.5, n) - 1.2,
    "arcsine": lambda rng, n: 3.2 * rng.beta(0.5, 0.5, n) - 1.5,
    "logistic": lambda rng, n: rng.logistic(0.5, 0.55, n),
    "t2": lambda rng, n: 0.5 * rng.standard_t(2.2, n) + 0.2,
    "pareto": lambda rng, n: 1.5 * rng.pareto(3, n) * rng.choice([-1, 1], n, p=[0.4, 0.6]),
    "contaminated": lambda rng, n: _mix(rng, n, [0.9, 0.1], rng.normal(0, 0.5, n), rng.normal(-0.5, 2.5, n)),
    "spike_gamma": lambda rng, n: _mix(rng, n, [0.7, 0.3], 0, rng.gamma(2, 0.9, n)),
    "spike_uniform": lambda rng, n: _mix(rng, n, [0.5, 0.5], 0, rng.uniform(-2.5, 3, n)),
    "spike_t": lambda rng, n: _mix(rng, n, [0.6, 0.4], 0, 1.2 * rng.standard_t(5, n) - 0.3),
    "spike_off_zero": lambda rng, n: _mix(rng, n, [0.6, 0.4], 0.4, rng.laplace(0, 1.2, n)),
    "trimodal": lambda rng, n: rng.choice([-2.2, 0, 2], n, p=[0.25, 0.5, 0.25]) + rng.normal(0, 0.35, n),
    "shoulder": lambda rng, n: _mix(rng, n, [0.75, 0.25], rng.normal(-0.3, 0.45, n), rng.normal(2, 0.7, n)),
    "two_blocks": lambda rng, n: _mix(
        rng, n, [0.4, 0.6], rng.uniform(-2.2, -0.8, n), rng.uniform(0.3, 1.8, n)
    ),
}
SMOOTH = [
    "lognormal",
    "gumbel",
    "weibull",
    "lopsided",
    "triangular",
    "beta",
    "logistic",
    "t2",
    "contaminated",
]


def true_quantiles(shape):
    return np.quantile(SHAPES[shape](np.random.default_rng(0), 1_000_000), QUANTILES)


def std_errors(rng, n, noise):
    return np.ones(n) if noise == "equal" else rng.lognormal(0, 0.9, n)
