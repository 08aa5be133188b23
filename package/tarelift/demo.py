"""A simulated experimentation programme whose true effects are known."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tarelift.arrays import Bools, Floats, Ints

SETTINGS = {
    "is_simulated": True,
    "primary_metric": "conversion_lift",
    "guardrails": {"churn_points": 0.1},
    "metrics": {
        "conversion_lift": {"unit": "relative lift", "unit_value": 40_000_000},
        "revenue_per_user_usd": {"unit": "USD per user", "unit_value": 2_000_000},
        "churn_points": {"unit": "points", "unit_value": -1_000_000, "higher_is_better": False},
        "add_to_cart_lift": {"unit": "relative lift"},
    },
}

_TEAMS = ("checkout", "growth", "pricing", "search")
_PLATFORMS = {"android": 0.3, "ios": 0.3, "web": 0.4}
_N_AB, _N_GEO, _N_AA, _N_GEO_PLACEBOS = 540, 60, 80, 40
_N_RERUNS, _N_LOOKS, _N_SEGMENTED, _N_RUNNING = 20, 80, 40, 12
_USUAL_ARM = 140_000
# For each metric: its typical standard error, the size of its effects in those, how strongly they follow the
# quality of an idea, and how strongly its noise follows the luck of a test.
_METRICS = {
    "conversion_lift": (0.008, 1.0, 0.95, 0.85),
    "revenue_per_user_usd": (0.12, 1.0, 0.7, 0.75),
    "churn_points": (0.05, 0.7, -0.4, -0.2),
    "add_to_cart_lift": (0.003, 4.0, 0.85, 0.5),
}
_ERROR, _SIZE, _LINK, _LUCK = np.array(list(_METRICS.values())).T
# Geo tests flatter their result: the mean and spread of their bias, in typical standard errors.
_GEO_BIAS = (2.0, 1.2)
# This share of ideas win by pushing people, some of whom then leave.
_PUSHY = 0.15


@dataclass(frozen=True)
class Demo:
    """`experiments` carries each row's `true_effect`, which Tarelift itself never reads."""

    experiments: pa.Table
    placebos: pa.Table


class _Tests(NamedTuple):
    """`effect` and `estimate` are tests x metrics, and `error` is by test. All are in typical errors."""

    keys: dict[str, Any]
    effect: Floats
    estimate: Floats
    error: Floats

    def take(self, rows: Ints) -> "_Tests":
        return _Tests({name: x[rows] for name, x in self.keys.items()}, *(x[rows] for x in self[1:]))


def simulate(seed: int = 2027) -> Demo:
    """Two years of A/B tests with A/A placebos, and of biased geo tests with their own.

    Some A/B tests also have a re-run, an earlier look or segments. A few are still running, and a holdout
    withheld half a year's launches.
    """
    rng = np.random.default_rng(seed)
    tests = _run(rng, "experiment_id", ("ab", "geo"), _ideas(rng, _N_AB + _N_GEO), _N_AB)
    is_win, is_ab = tests.estimate[:, 0] > 1.96 * tests.error, tests.keys["placebo_group"] == "ab"
    is_rerun = is_win & is_ab & (np.cumsum(is_win & is_ab) <= _N_RERUNS)
    is_launched = is_win & ~is_rerun
    is_held = is_launched & is_ab & (tests.keys["date"] < np.datetime64("2025-07-01"))
    tests.keys.update(
        team=rng.choice(_TEAMS, len(is_win)),
        reach=rng.choice([0.05, 0.1, 0.25, 0.5], len(is_win)),
        is_launched=is_launched,
        holdout_id=np.array([None, "holdout_2025_h1"])[is_held.astype(int)],
    )
    looked, segmented = np.split(rng.choice(_N_AB, _N_LOOKS + _N_SEGMENTED, replace=False), [_N_LOOKS])
    parts = [
        tests,
        _reruns(rng, tests.take(np.flatnonzero(is_rerun))),
        _half_way(rng, tests.take(looked)),
        *_segments(rng, tests.take(segmented)),
        _running(rng),
        _holdout(rng, (tests.keys["reach"] * is_held)[None] @ tests.effect),
    ]
    nothing = np.zeros((_N_AA + _N_GEO_PLACEBOS, len(_METRICS)))
    placebos = _table(_run(rng, "placebo_id", ("aa", "geo_placebo"), nothing, _N_AA))
    return Demo(
        pa.concat_tables(map(_table, parts), promote_options="default"),
        placebos.drop_columns(["true_effect", "control_n", "treatment_n"]),
    )


def _ideas(rng: np.random.Generator, n: int) -> Floats:
    quality = 0.9 * rng.standard_t(4, (n, 1))
    effect = _SIZE * (_LINK * quality + np.sqrt(1 - _LINK**2) * rng.laplace(0, 0.8, (n, len(_METRICS))))
    is_pushy = rng.random((n, 1)) < _PUSHY
    return effect + is_pushy * (_LINK < 0) * 2.5 * np.maximum(quality, 0)


def _noise(rng: np.random.Generator, error: Floats) -> Floats:
    luck, own = rng.normal(size=(len(error), 1)), rng.normal(size=(len(error), len(_METRICS)))
    return error[:, None] * (_LUCK * luck + np.sqrt(1 - _LUCK**2) * own)


def _run(rng: np.random.Generator, key: str, names: tuple[str, str], effect: Floats, n_ab: int) -> _Tests:
    """The tests after the first `n_ab` are geo tests."""
    is_geo: Bools = np.arange(len(effect)) >= n_ab
    keys = {
        key: np.array([f"{names[geo]}_{number:03}" for number, geo in enumerate(is_geo.tolist(), 1)]),
        "date": np.datetime64("2025-01-01") + rng.integers(730, size=len(effect)),
        "placebo_group": np.where(is_geo, "geo", "ab"),
    }
    error = rng.lognormal(0, 0.35, len(effect)) * np.where(is_geo, 1.3, 1)
    bias = is_geo[:, None] * np.sign(_LINK) * rng.normal(*_GEO_BIAS, effect.shape)
    return _Tests(keys, effect, effect + bias + _noise(rng, error), error)


def _reruns(rng: np.random.Generator, first: _Tests) -> _Tests:
    estimate, ids = first.effect + _noise(rng, first.error), first.keys["experiment_id"]
    keys = {
        "experiment_id": np.char.add(ids, "_rerun"),
        "rerun_of": ids,
        "date": np.minimum(first.keys["date"] + 30, np.datetime64("2026-12-31")),
        "is_launched": estimate[:, 0] > first.error,
    }
    return first._replace(keys=first.keys | keys, estimate=estimate)


def _half_way(rng: np.random.Generator, last: _Tests) -> _Tests:
    keys = last.keys | {"date": last.keys["date"] - 7}
    return _Tests(keys, last.effect, last.estimate + _noise(rng, last.error), last.error * np.sqrt(2))


def _segments(rng: np.random.Generator, whole: _Tests) -> list[_Tests]:
    """Their effects and estimates average to the whole experiment's."""
    share = np.array(list(_PLATFORMS.values()))
    errors = whole.error / np.sqrt(share[:, None])
    gap = rng.normal(0, 0.8, (len(share), len(whole.error), 1)) * _SIZE * _LINK
    gap, noise = (x - np.tensordot(share, x, 1) for x in (gap, np.array([_noise(rng, x) for x in errors])))
    return [
        _Tests(
            whole.keys | {"segment": [name] * len(whole.error)},
            whole.effect + gap[i],
            whole.estimate + gap[i] + noise[i],
            errors[i],
        )
        for i, name in enumerate(_PLATFORMS)
    ]


def _running(rng: np.random.Generator) -> _Tests:
    effect, planned = _ideas(rng, _N_RUNNING), rng.lognormal(0, 0.35, _N_RUNNING)
    error = planned / np.sqrt(rng.uniform(0.25, 0.8, _N_RUNNING))
    keys = {
        "experiment_id": [f"live_{number + 1:02}" for number in range(_N_RUNNING)],
        "date": np.full(_N_RUNNING, np.datetime64("2026-12-31")),
        "placebo_group": ["ab"] * _N_RUNNING,
        "team": rng.choice(_TEAMS, _N_RUNNING),
        "is_running": [True] * _N_RUNNING,
        "planned_std_error": planned,
    }
    return _Tests(keys, effect, effect + _noise(rng, error), error)


def _holdout(rng: np.random.Generator, effect: Floats) -> _Tests:
    keys = {
        "experiment_id": ["holdout_2025_h1"],
        "date": np.array(["2025-09-30"], "datetime64[D]"),
        "placebo_group": ["ab"],
        "is_holdout": [True],
    }
    return _Tests(keys, effect, effect + _noise(rng, error := np.array([0.5])), error)


def _table(tests: _Tests) -> pa.Table:
    arm = pa.array(np.round(_USUAL_ARM / tests.error**2), mask=np.equal(tests.keys["placebo_group"], "geo"))
    shared, tables = {name: pa.array(x) for name, x in tests.keys.items()}, []
    for i, metric in enumerate(_METRICS):
        numbers = {
            "estimate": tests.estimate[:, i],
            "std_error": tests.error,
            "true_effect": tests.effect[:, i],
        }
        numbers |= {name: shared[name].to_numpy() for name in shared.keys() & {"planned_std_error"}}
        scaled = {name: _ERROR[i] * x for name, x in numbers.items()}
        columns = {"metric": [metric] * len(arm), **scaled, "control_n": arm, "treatment_n": arm}
        tables.append(pa.table(shared | columns))
    return pa.concat_tables(tables)
