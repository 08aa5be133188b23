"""Simulated corpora, analysed beside their truth."""

import numpy as np
import pandas as pd

import tarelift


def corpus(estimate, std_error=1.0, **columns):
    """Ids sort in the order given, so results line up with the input."""
    ids = np.char.zfill(np.arange(len(estimate)).astype(str), 7)
    return pd.DataFrame({"experiment_id": ids, "estimate": estimate, "std_error": std_error, **columns})


def analyze_effects(rng, effect, std_error=1.0, **settings):
    return tarelift.analyze(corpus(rng.normal(effect, std_error), std_error), **settings)


def covers(table, prefix, truth):
    return ((table[f"{prefix}_lower"] <= truth) & (truth <= table[f"{prefix}_upper"])).to_numpy()
