"""Small made-up inputs for the report's tests."""

import numpy as np
import pandas as pd
from scipy.special import ndtri


def results(estimates, metric="sales", name="experiment_id", **columns):
    """Their standard errors are 1."""
    ids = [f"{name[0]}{n}" for n in range(len(estimates))]
    return pd.DataFrame({name: ids, "metric": metric, "estimate": estimates, "std_error": 1.0, **columns})


def placebos(estimates, metric="sales", **columns):
    return results(estimates, metric, "placebo_id", **columns)


def noise(n, seed=0):
    """As near to standard normal as `n` numbers can be, in a random order."""
    return np.random.default_rng(seed).permutation(ndtri((np.arange(n) + 0.5) / n))
