"""Segments against simulated truth, from raw input."""

import numpy as np
import pandas as pd
import pytest

from tarelift import analyze
from tests.untidy import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COUNTRIES, DEVICES = {"UK": 0.6, "US": 0.3, "DE": 0.1}, {"phone": 0.7, "desk": 0.3}
# Each gives the gaps of the six cells from the experiments' effects.
GAPS = {
    "none": lambda rng, effect: np.zeros((len(effect), 3, 2)),
    "normal": lambda rng, effect: rng.normal(0, 1.5, (len(effect), 3, 1)) + np.zeros(2),
    "rare": lambda rng, effect: (
        rng.normal(0, 8, (len(effect), 3, 2)) * (rng.random((len(effect), 3, 2)) < 0.05)
    ),
    "phones only": lambda rng, effect: effect[:, None, None] * np.array([[0.43, -1]] * 3),
}


def segmented(gaps, n=300, seed=0, noise=(1, 1)):
    """Two segmentations of the same users. `noise` is a user's, by device."""
    rng = np.random.default_rng(seed)
    share = np.outer(list(COUNTRIES.values()), list(DEVICES.values()))
    effect, error = rng.standard_t(5, n), rng.lognormal(0, 0.3, (n, 1, 1)) * np.array(noise) / np.sqrt(share)
    truth = effect[:, None, None] + GAPS[gaps](rng, effect)
    estimate, rows = rng.normal(truth, error), []
    cells = {"all": np.s_[:, :]} | {name: np.s_[i, :] for i, name in enumerate(COUNTRIES)}
    for name, part in (cells | {name: np.s_[:, i] for i, name in enumerate(DEVICES)}).items():
        weight = np.zeros_like(share)
        weight[part] = share[part] / share[part].sum()
        columns = {
            "estimate": np.tensordot(estimate, weight),
            "std_error": np.sqrt(np.tensordot(error**2, weight**2)),
            "truth": np.tensordot(truth, weight),
            **dict.fromkeys(("control_n", "treatment_n"), round(1000 * share[part].sum())),
        }
        rows.append(pd.DataFrame({"experiment_id": np.arange(n).astype(str), "segment": name, **columns}))
    return pd.concat(rows, ignore_index=True)


def scored(given):
    """The root mean squared errors of the shrunk, raw and overall numbers, and the intervals' coverage."""
    found = analyze(given).segment_effects.merge(given, on=["experiment_id", "segment"], validate="1:1")
    errors = found[["shrunk_mean", "raw_estimate", "overall_mean"]].sub(found.truth, axis=0)
    return *errors.pow(2).mean() ** 0.5, found.truth.between(found.shrunk_lower, found.shrunk_upper).mean()


@pytest.mark.slow
@pytest.mark.parametrize("gaps", GAPS)
def test_segments_are_shrunk_as_far_as_they_differ(gaps):
    shrunk, raw, overall, coverage = scored(segmented(gaps).drop(columns=["control_n", "treatment_n"]))
    assert shrunk < min(raw, overall * (1.05 if gaps == "none" else 1))
    assert 0.85 < coverage < 0.96


def test_sizes_allow_for_segments_of_noisier_users():
    shrunk, raw, overall, coverage = scored(segmented("normal", noise=(0.3, 2)))
    assert shrunk < min(raw, overall)
    assert 0.85 < coverage < 0.96


def test_segments_change_no_other_table_and_follow_the_unit():
    given = segmented("normal", 40)
    result, without = analyze(given), analyze(given[given.segment == "all"])
    for name in ("effects", "impact", "metrics", "findings"):
        assert_same(getattr(result, name), getattr(without, name))
    scaled = analyze(given.assign(estimate=given.estimate * 1e-6, std_error=given.std_error * 1e-6)[::-1])
    assert scaled.segment_effects.shrunk_upper.tolist() == pytest.approx(
        result.segment_effects.shrunk_upper * 1e-6
    )


def test_a_segment_that_only_names_the_audience_is_the_experiment():
    given = segmented("none", 20).query("segment == 'UK'").assign(is_ratio=True)
    given[["estimate", "std_error"]] /= 20
    result, without = analyze(given), analyze(given.drop(columns="segment"))
    assert_same(result.effects, without.effects)
    assert result.input_issues.empty
    ends = ["shrunk_mean", "shrunk_sd", "shrunk_lower", "shrunk_upper"]
    assert_same(result.segment_effects[ends], result.effects[ends])


def test_a_segment_that_falls_below_zero_is_not_shrunk_into_a_gain():
    given = segmented("none", 10).assign(control_mean=10, control_sd=5, treatment_sd=5)
    given["treatment_mean"] = 10 + given.pop("estimate") / 4
    is_fallen = (given.experiment_id == "0") & (given.segment == "DE")
    given = given.drop(columns="std_error").assign(treatment_mean=given.treatment_mean.mask(is_fallen, -5))
    found = analyze(given).segment_effects.set_index(["experiment_id", "segment"])
    assert np.isnan(found.shrunk_mean["0", "DE"])
    assert "-1 or less" in found.status["0", "DE"]
    assert_same(found.drop(("0", "DE")), analyze(given[~is_fallen]).segment_effects[found.columns])


@pytest.mark.parametrize("names", [COUNTRIES, COUNTRIES | DEVICES])
def test_segments_alone_give_the_overall_row_however_often_they_cover_the_users(names):
    given = segmented("normal", 20).round(2)
    whole = given[given.segment == "all"].sort_values("experiment_id")
    effects = analyze(given[given.segment.isin(names)]).effects
    for name in ("estimate", "std_error"):
        assert effects[f"raw_{name}"].tolist() == pytest.approx(whole[name], abs=0.02)
