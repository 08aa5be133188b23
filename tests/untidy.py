"""Seeded inputs as untidy as real ones, and the check that two interfaces made the same tables of them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

SETTINGS = {"primary_metric": "conversions", "ci_level": 0.9}
# A table has a row for each comparison or for each arm, and can hold all the shapes of its kind.
CASES = [
    pytest.param(seed, is_per_arm, marks=[pytest.mark.full] * (seed > 0))
    for seed in range(6)
    for is_per_arm in (False, True)
]


def untidy_inputs(seed, is_per_arm):
    """Experiments and placebos, with a metric for each shape."""
    rng = np.random.default_rng([seed, is_per_arm])
    ids = [f"e{number}" for number in range(14)]
    experiments = pd.DataFrame({"experiment_id": ids, "team": rng.choice(["a", "b ", "", None], len(ids))})
    kinds = {
        "is_running": {1: "yes", 2: "no"},
        "is_holdout": {3: "TRUE"},
        "holdout_id": {4: "e3 ", 5: "e3", 6: "NA"},
        "rerun_of": {1: "e7", 8: "e7", 9: " e8", 10: "gone"},
        "reach": {4: "25%", 5: "0.5", 6: "most"},
        "period": {4: "FY26 H1", 7: "FY26 H1 ", 11: "all"},
        "segment": {0: "All", 12: "overall", 13: "UK"},
    }
    experiments = experiments.assign(**{name: pd.Series(cells) for name, cells in kinds.items()})
    parts = [experiments[10:12].assign(segment="UK"), experiments[11:].assign(segment="US ")]
    experiments = pd.concat([experiments, *parts], ignore_index=True)
    placebos = pd.DataFrame(
        {
            "placebo_id": [f"p{number}" for number in range(14)],
            "experiment_id": ["e0"] * 4 + ["e1", "gone"] + [None] * 8,
            "placebo_group": [*rng.choice(["", " ", None], 13), "unused"],
        }
    )
    parts = [placebos[5:7].assign(segment="UK"), placebos[6:8].assign(segment="US")]
    placebos = pd.concat([placebos.drop(6), *parts], ignore_index=True)
    return [_spoilt(rng, _results(rng, keys, is_per_arm)) for keys in (experiments, placebos)]


def _results(rng, keys, is_per_arm):
    """One to three dated looks at each key, in every shape."""
    looks = keys.loc[keys.index.repeat(rng.integers(1, 4, len(keys)))]
    looks = looks.assign(date=[f"{day + 11}/03/2026" for day in looks.groupby(level=0).cumcount() + 2])
    control, treatment = (_arms(rng, len(looks), spread) for spread in (0, 0.02))
    parts = []
    for metric in control:
        arms = {"control": control[metric], "treatment": treatment[metric]}
        if is_per_arm:
            names = [("control", "b"), ("0", "1"), ("Baseline ", "B")][rng.integers(3)]
            parts += [
                looks.assign(metric=metric, variant=name, **arm)
                for name, arm in zip(names, arms.values(), strict=True)
            ]
        else:
            wide = {f"{name}_{part}": values for name, arm in arms.items() for part, values in arm.items()}
            parts.append(looks.assign(metric=metric, **wide))
    if not is_per_arm:
        parts += [looks.assign(metric=metric, **own) for metric, own in _stated(rng, len(looks)).items()]
    return pd.concat(parts, ignore_index=True)


def _arms(rng, size, spread):
    n = rng.integers(4000, 9000, size)
    mean = rng.normal(0.3, np.hypot(spread, 0.46 / np.sqrt(n)))
    sums = {"n": n, "sum": n * mean, "sum_squares": n * (mean**2 + 0.21)}
    below = {"denominator_sum": 2.0 * n, "denominator_sum_squares": 4.5 * n, "sum_products": 2.1 * n * mean}
    return {
        "conversions": {"n": n, "conversions": np.round(n * mean)},
        "variance": {"n": n, "mean": mean, "variance": 0.21},
        "sd": {"n": n, "mean": mean, "sd": 0.46},
        "sums": sums,
        "ratio": sums | below,
    }


def _stated(rng, size):
    error = rng.uniform(0.01, 0.02, size)
    estimate, margin = rng.normal(0.01, 2 * error), norm.ppf(0.95) * error
    forms = {
        "error": {"std_error": error},
        "interval": {"ci_lower": estimate - margin, "ci_upper": estimate + margin},
        "half width": {"ci_half_width": margin},
        "p-value": {"p_value": 2 * norm.sf(np.abs(estimate / error))},
    }
    return {metric: {"estimate": estimate, **form} for metric, form in forms.items()}


def _spoilt(rng, rows):
    def some(share):
        return rng.random(len(rows)) < share

    key, numbers = rows.columns[0], rows.select_dtypes("number").columns
    conflicts = rows[some(0.02)].copy()
    conflicts[numbers] *= 2
    rows = pd.concat([rows, rows[some(0.05)], conflicts], ignore_index=True)
    for name in (key, "metric"):
        rows[name] = rows[name].mask(some(0.2), rows[name] + " ").mask(some(0.1), " " + rows[name])
    for name in (key, "metric", "date", *numbers):
        rows[name] = rows[name].mask(some(0.01))
    rows["metric"] = rows.metric.mask(some(0.1) & (rows.metric == "sums"), "Sums")
    rows["is_excluded"] = np.where(some(0.02), "yes", "")
    totals = pd.DataFrame([{key: "Total", "metric": "conversions", **rows[numbers].sum()}])
    return pd.concat([rows.sample(frac=1, random_state=rng), totals], ignore_index=True)


def assert_same(ours, expected):
    """In any order of rows. To 1e-6 of each number, or of its column's largest where it is near zero."""
    assert len(ours) == len(expected)
    floats = [name for name in expected if expected[name].dtype == float]
    others = [name for name in expected if name not in floats]
    ours, expected = (
        own[floats].astype(float).assign(**{name: _as_text(own[name]) for name in others})
        for own in (ours.reset_index(drop=True), expected)
    )
    ours, expected = (
        own.loc[own.round(9).sort_values([*others, *floats]).index].reset_index(drop=True)
        for own in (ours, expected)
    )
    for name in others:
        assert ours[name].tolist() == expected[name].tolist(), name
    for name in floats:
        floor = 1e-9 * np.nan_to_num(expected[name].abs().max())
        np.testing.assert_allclose(ours[name], expected[name], 1e-6, floor, err_msg=name)


def _as_text(column):
    return [str(cell) if np.ndim(cell) or pd.notna(cell) else "" for cell in column]


def assert_same_analysis(ours, expected):
    assert set(ours.tables) == set(expected.tables)
    for name in expected.tables:
        assert_same(getattr(ours, name), getattr(expected, name))
