"""Unit rows and panels with known effects."""

import numpy as np
import pandas as pd


def unit_rows(rng, n, experiment_id="e", effect=0.0, selection=0.0, variants=("control", "treatment")):
    """Outcomes before and during share a level. `selection` raises that level outside the control arm."""
    arm = rng.integers(len(variants), size=n)
    level = 10 + rng.normal(size=n) + selection * (arm > 0)
    return pd.DataFrame(
        {
            "experiment_id": experiment_id,
            "unit_id": rng.integers(10**12) + np.arange(n),
            "variant": np.array(variants)[arm],
            "pre_outcome": level + rng.normal(size=n),
            "outcome": level + rng.normal(size=n) + effect * (arm > 0),
        }
    )


def panel(rng, n_controls=30, n_treated=1, n_before=40, length=8, rho=0.8, loudness=1, factors=0, effect=2.0):
    """Errors are AR(1). `loudness` scales the treated units', and `factors` the trends that units load on."""
    shape = n_treated + n_controls, n_before + length
    errors = rng.normal(size=shape)
    for period in range(1, shape[1]):
        errors[:, period] += rho * errors[:, period - 1]
    errors[:n_treated] *= loudness
    trends = factors * rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1])).cumsum(axis=1)
    unit, period = np.indices(shape)
    is_treated = (unit < n_treated) & (period >= n_before)
    levels = 100 + 3 * rng.normal(size=(shape[0], 1)) + rng.normal(size=shape[1]).cumsum()
    outcome = levels + trends + errors + effect * is_treated
    columns = {"unit_id": unit, "period": period, "outcome": outcome, "is_treated": is_treated}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
