"""Arm estimates and placebos from unit rows."""

import ibis
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
import tea_tasting as tt
from scipy import stats

import tarelift
from tarelift import estimate_units
from tarelift.estimates.units import moments as units
from tarelift.estimates.units.splits import N_BUCKETS, bucket, split_scores
from tests.simulated_designs import unit_rows


@pytest.fixture(scope="module")
def rows():
    return unit_rows(np.random.default_rng(1), 6000, effect=0.3)


def coverage(estimated, truth):
    effects = tarelift.analyze(estimated.experiments, estimated.placebos).effects
    adjusted = (effects.adjusted_lower < truth) & (truth < effects.adjusted_upper)
    return ((effects.raw_lower < truth) & (truth < effects.raw_upper)).mean(), adjusted.mean()


@pytest.mark.parametrize("covariate", [None, "pre_outcome"])
def test_lifts_agree_with_tea_tasting(rows, covariate):
    peer = tt.Experiment(outcome=tt.Mean("outcome", covariate)).analyze(rows, control="control")["outcome"]
    given = rows if covariate else rows.drop(columns="pre_outcome")
    (ours,) = estimate_units(given).experiments.itertuples()
    # The peer's CUPED slope is taken across the arms, and ours within them.
    tolerance = 2e-3 if covariate else 1e-6
    assert ours.estimate == pytest.approx(peer.rel_effect_size, rel=tolerance)
    width = np.log((1 + peer.rel_effect_size_ci_upper) / (1 + peer.rel_effect_size_ci_lower))
    assert ours.std_error / (1 + ours.estimate) == pytest.approx(width / 2 / 1.96036, rel=2e-4)


def test_cuped_equals_least_squares_with_several_arms_gaps_and_a_large_offset():
    rows = unit_rows(np.random.default_rng(2), 6000, effect=0.3, variants=("control", "b", "c"))
    rows.loc[::7, "pre_outcome"] = np.nan
    filled = rows.fillna({"pre_outcome": rows.pre_outcome.mean()})
    peer = smf.ols("outcome ~ C(variant, Treatment('control')) + pre_outcome", filled).fit(cov_type="HC2")
    moved = rows.assign(outcome=rows.outcome + 1e8, pre_outcome=rows.pre_outcome + 1e8)
    ours = estimate_units(moved, effect_scale="difference")
    assert ours.experiments.estimate.tolist() == pytest.approx(peer.params.iloc[1:3].tolist(), rel=1e-5)
    assert ours.experiments.std_error.tolist() == pytest.approx(peer.bse.iloc[1:3].tolist(), rel=2e-3)
    assert ours.issues[["severity", "n_rows"]].to_numpy().tolist() == [["warning", 858]]


def test_splits_are_uncorrelated_and_as_noisy_as_the_experiment():
    rng = np.random.default_rng(3)
    variants = ("control",) * 9 + ("treatment",)
    rows = pd.concat(unit_rows(rng, 1500, f"e{i}", variants=variants) for i in range(200))
    estimated = estimate_units(rows.drop(columns="pre_outcome"), effect_scale="difference")
    placebos = estimated.placebos.merge(estimated.experiments, on="placebo_group", suffixes=("", "_real"))
    assert placebos.std_error.to_numpy() == pytest.approx(placebos.std_error_real.to_numpy())
    scores = (placebos.estimate / placebos.std_error).to_numpy().reshape(200, 31)
    assert stats.kstest(scores.ravel(), "norm").pvalue > 0.01
    assert scores.mean(axis=1).var() == pytest.approx(1 / 31, rel=0.3)
    assert 0.85 <= coverage(estimated, 0)[1] <= 0.97


def test_one_huge_unit_does_not_pass_for_bias():
    scores = split_scores(np.ones((N_BUCKETS, N_BUCKETS)), np.eye(N_BUCKETS), 31)
    assert np.abs(np.sign(scores).mean(axis=1)).max() < 0.3


def test_assignment_bias_is_left_to_the_pre_period():
    """A/A splits can't see it, so they must not dilute the placebos that can."""
    rng = np.random.default_rng(4)
    rows = pd.concat(unit_rows(rng, 2000, f"e{i}", 0.1, rng.normal(0.2, 0.2)) for i in range(150))
    raw, adjusted = coverage(estimate_units(rows, effect_scale="difference"), 0.1)
    assert raw < 0.6 < 0.85 <= adjusted
    assert coverage(estimate_units(rows, effect_scale="difference", placebos="aa_splits"), 0.1)[1] < 0.7


def test_one_broken_assignment_neither_hides_among_sound_ones_nor_taints_them():
    rng = np.random.default_rng(5)
    sound = pd.concat(unit_rows(rng, 2000, f"e{i}") for i in range(30))
    estimated = estimate_units(pd.concat([sound, unit_rows(rng, 2000, "broken", selection=1)]))
    broken = tarelift.analyze(estimated.experiments, estimated.placebos).effects.iloc[0]
    assert broken.adjusted_lower < 0 < broken.raw_lower
    assert estimated.issues.experiment_id.tolist() == ["broken"]
    pd.testing.assert_frame_equal(
        estimated.placebos[1:].reset_index(drop=True), estimate_units(sound).placebos
    )


def test_repeated_units_widen_the_error(rows):
    once, four_times = estimate_units(rows), estimate_units(pd.concat([rows] * 4))
    assert four_times.experiments.std_error[0] == pytest.approx(once.experiments.std_error[0], rel=0.2)
    assert four_times.issues.reason.str.startswith("units repeat").tolist() == [True]


def test_results_ignore_order_types_and_other_experiments(rows):
    rows = rows.drop(columns="pre_outcome")
    expected = estimate_units(rows)
    other = unit_rows(np.random.default_rng(5), 500, "other").drop(columns="pre_outcome")
    for given in (pd.concat([rows, other]).sample(frac=1, random_state=0), pl.from_pandas(rows.astype(str))):
        for table, wanted in zip(estimate_units(given)[:2], expected[:2], strict=True):
            pd.testing.assert_frame_equal(table[table.experiment_id == "e"], wanted, check_exact=True)


def test_the_pre_period_s_units_do_not_matter(rows):
    rescaled = estimate_units(rows.assign(pre_outcome=1000 * rows.pre_outcome))
    pd.testing.assert_frame_equal(rescaled.placebos, estimate_units(rows).placebos)


def test_a_large_input_is_split_only_where_splits_are_the_placebos(rows, monkeypatch):
    rows = pd.concat([rows, rows.assign(experiment_id="new", pre_outcome=np.nan)])
    expected = estimate_units(rows).placebos
    monkeypatch.setattr(units, "_ALWAYS_SPLIT", 100)
    pd.testing.assert_frame_equal(estimate_units(rows).placebos, expected)
    pd.testing.assert_frame_equal(estimate_units(rows[rows.experiment_id == "e"]).placebos, expected[:1])


@pytest.mark.parametrize(
    "ids", [np.arange(20000) * 2, np.arange(20000) << 32, -np.arange(20000), [f"u{i}" for i in range(20000)]]
)
def test_buckets_are_even(ids):
    counts = np.bincount(bucket(ibis.memtable({"id": ids}).id).to_pyarrow().to_numpy(), minlength=N_BUCKETS)
    assert stats.chisquare(counts).pvalue > 1e-3


def test_rounding_is_not_taken_for_a_spread(rows):
    by_arm = np.where(rows.variant == "control", 0.1, 0.7)
    wide = rows.assign(flat=0.1, by_arm=by_arm, copy=rows.outcome, pre_copy=rows.outcome / 3, pre_outcome=0.1)
    with pytest.warns(UserWarning, match="never varies"):
        estimated = estimate_units(wide, outcome=["flat", "by_arm", "copy", "outcome"])
    assert estimated.experiments[["metric", "placebo_group"]].to_numpy().tolist() == [
        ["outcome", "aa_splits: e"]
    ]


def test_wide_and_long_rows_agree(rows):
    wide = rows.rename(columns={"outcome": "spend", "pre_outcome": "before"}).assign(bought=rows.outcome > 10)
    long = pd.concat(
        [
            rows.assign(metric="spend"),
            rows.assign(metric="bought", outcome=1.0 * wide.bought, pre_outcome=np.nan),
        ]
    )
    from_wide = estimate_units(wide, outcome=["spend", "bought"], pre_outcome={"spend": "before"})
    for ours, theirs in zip(from_wide, estimate_units(long), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    assert from_wide.experiments.placebo_group.tolist() == ["aa_splits: e", "pre_period"]


def test_bad_rows_are_counted_by_reason(rows):
    few = rows[:10]
    bad = [
        few.assign(outcome=[np.nan, np.inf] * 5),
        few[:3].assign(variant=[None, "", " "]),
        few[:1].assign(variant="lone"),
        few[:4].assign(experiment_id=None),
        few[:5].assign(experiment_id="no control", variant="b"),
        few[:6].assign(experiment_id="all control", variant="Control"),
        few.assign(experiment_id="zero", outcome=0.0, variant=["control", "b"] * 5),
    ]
    with pytest.warns(UserWarning, match="set aside"):
        estimated = estimate_units(pd.concat([rows, *bad]))
    assert dict(estimated.issues[["reason", "n_rows"]].fillna(0).to_numpy()) == {
        "outcome is missing or not a finite number": 10,
        "variant is missing": 3,
        "arm has fewer than 2 usable rows": 1,
        "experiment_id is missing": 4,
        "experiment has no single usable control arm": 5,
        "experiment has no usable arm but its control": 6,
        "the arms' means give no lift": 0,
    }
    pd.testing.assert_frame_equal(estimated.experiments, estimate_units(rows).experiments)


@pytest.mark.parametrize(
    ("count", "design", "message"),
    [
        (None, {"outcome": "outcom"}, "Did you mean `outcome`"),
        (None, {"unit": "user"}, "Did you mean `unit_id`"),
        (None, {"control_variant": "a"}, "6000 of 6000 rows .* `control_variant`"),
        (0, {}, "no rows"),
    ],
)
def test_a_bad_design_names_its_fix(rows, count, design, message):
    with pytest.raises(tarelift.InputError, match=message):
        estimate_units(rows[:count], **design)
