import numpy as np
import pandas as pd
from scipy import optimize, stats

import tarelift

QUANTILES = np.arange(1, 100) / 100


def corpus(estimate, std_error=1.0):
    return pd.DataFrame(
        {"experiment_id": np.arange(len(estimate)), "estimate": estimate, "std_error": std_error}
    )


def test_write_up_example_is_nearly_as_good_as_the_right_parametric_model():
    rng, truth = np.random.default_rng(0), stats.norm.ppf(QUANTILES)
    ours = parametric = 0
    for _ in range(40):
        y = rng.normal(0, np.sqrt(2), 1000)
        ours += np.abs(tarelift.analyze(corpus(y)).effect_quantiles.effect - truth).mean()
        parametric += np.abs(y.mean() + np.sqrt(y.var() - 1) * truth - truth).mean()
    print(ours / parametric)
    assert ours < 1.5 * parametric


def test_simulated_curves_are_the_noised_quantiles():
    y = np.random.default_rng(1).standard_t(5, 500) * 1.5
    curves = tarelift.analyze(corpus(y)).simex_curves.set_index(["noise_multiple", "quantile"])
    assert curves.simulated[0.5].isna().all()
    np.testing.assert_allclose(curves.simulated[1], np.quantile(y, QUANTILES))
    for c, q in ((1.25, 0.05), (2, 0.5), (2, 0.99)):
        exact = optimize.brentq(
            lambda t, c=c, q=q: stats.norm.cdf(t, y, np.sqrt(c * c - 1)).mean() - q, -30, 30
        )
        assert abs(curves.simulated[c, q] - exact) < 0.01
