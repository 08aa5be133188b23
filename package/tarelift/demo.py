"""A simulated experimentation programme whose true effects are known."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

SETTINGS = {"primary_metric": "conversion_lift", "metrics": {"churn_points": {"higher_is_better": False}}}

_TEAMS = ("checkout", "growth", "pricing", "search")
_N_AB, _N_GEO, _N_AA, _N_GEO_PLACEBOS = 540, 60, 80, 40
# Each metric's typical standard error, and how strongly it follows the quality of an idea.
_METRICS = {
    "conversion_lift": (0.008, 1.0),
    "revenue_per_user_usd": (0.12, 0.7),
    "churn_points": (0.05, -0.4),
}
# Geo tests flatter their result: the mean and spread of their bias, in typical standard errors.
_GEO_BIAS = (2.0, 1.2)


@dataclass(frozen=True)
class Demo:
    """`experiments` carries each row's `true_effect`, which Tarelift itself never reads."""

    experiments: pa.Table
    placebos: pa.Table


def simulate(seed: int = 2027) -> Demo:
    """Two years of A/B tests with A/A placebos, and of biased geo tests with their own."""
    rng = np.random.default_rng(seed)
    n = _N_AB + _N_GEO
    is_geo = np.arange(n) >= _N_AB
    is_geo_placebo = np.arange(_N_AA + _N_GEO_PLACEBOS) >= _N_AA
    ids, placebo_ids = _names(is_geo, "ab"), _names(is_geo_placebo, "aa", "geo_placebo")
    date, placebo_date = (
        np.datetime64("2025-01-01") + rng.integers(730, size=len(x)) for x in (ids, placebo_ids)
    )
    team = rng.choice(_TEAMS, n)
    quality = 0.9 * rng.standard_t(4, n)

    def measure(effect: np.ndarray, geo: np.ndarray, unit: float, sign: float) -> dict[str, np.ndarray]:
        std_error = unit * rng.lognormal(0, 0.35, len(geo)) * np.where(geo, 1.3, 1)
        bias = geo * sign * unit * rng.normal(*_GEO_BIAS, len(geo))
        group = np.where(geo, "geo", "ab")
        return {
            "placebo_group": group,
            "estimate": rng.normal(effect + bias, std_error),
            "std_error": std_error,
        }

    experiments, placebos, is_launched = [], [], None
    for metric, (unit, link) in _METRICS.items():
        effect = unit * (link * quality + np.sqrt(1 - link**2) * rng.laplace(0, 0.8, n))
        result = measure(effect, is_geo, unit, np.sign(link))
        if is_launched is None:
            is_launched = result["estimate"] > 1.96 * result["std_error"]
        keys = {"experiment_id": ids, "metric": [metric] * n, "date": date, "team": team}
        experiments.append(pa.table({**keys, **result, "is_launched": is_launched, "true_effect": effect}))
        keys = {"placebo_id": placebo_ids, "metric": [metric] * len(placebo_ids), "date": placebo_date}
        placebos.append(
            pa.table({**keys, **measure(np.zeros(len(placebo_ids)), is_geo_placebo, unit, np.sign(link))})
        )
    return Demo(pa.concat_tables(experiments), pa.concat_tables(placebos))


def _names(is_geo: np.ndarray, usual: str, geo: str = "geo") -> list[str]:
    return [f"{geo if is_one else usual}_{number:03}" for number, is_one in enumerate(is_geo, 1)]
