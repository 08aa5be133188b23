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
    return as_panel(outcome, is_treated)


def markets(rng, rank=None, n=25, n_before=30, length=6, lift=0.04, noise_power=1, starts=None):
    """Lognormal sizes, under a shared season and trend that are proportional to size.

    The market of this `rank` by size, from 0, is treated. Or `starts` has each treated market's first period.
    """
    size, period = 1000 * np.sort(rng.lognormal(0, 1, n))[:, None], np.arange(n_before + length)
    season = 1 + 0.25 * np.sin(period / 4 + rng.uniform(0, 7)) + 0.005 * period
    errors = rng.normal(size=(n, len(period)))
    for at in period[1:]:
        errors[:, at] += 0.5 * errors[:, at - 1]
    is_treated = np.zeros(errors.shape, bool)
    for market, start in (starts or {rank: n_before}).items():
        is_treated[market, start:] = True
    noise = 0.025 * (size / 1000) ** (noise_power - 1) * errors
    return as_panel(size * season * (1 + noise) * (1 + lift * is_treated), is_treated)


def as_panel(outcome, is_treated):
    unit, period = np.indices(outcome.shape)
    columns = {"unit_id": unit, "period": period, "outcome": outcome, "is_treated": is_treated}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
