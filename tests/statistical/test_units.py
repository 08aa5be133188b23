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
from tarelift.estimates.units.splits import N_BUCKETS, split_scores, with_buckets
from tarelift.io.engine import Engine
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
    # Under CUPED the peer takes the pre-period mean as known, which leaves out this part of a lift's error.
    slope = rows.outcome.cov(rows.pre_outcome) / rows.pre_outcome.var() if covariate else 0
    left_out = ours.estimate * slope * rows.pre_outcome.sem() / peer.control
    error = np.sqrt(ours.std_error**2 - left_out**2)
    assert error / (1 + ours.estimate) == pytest.approx(width / 2 / 1.96036, rel=2e-4 + tolerance / 4)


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


def codes(estimated):
    findings = tarelift.analyze(estimated.experiments, estimated.placebos).findings
    return findings[findings.experiment_id.notna()].code.tolist()


def sessions(rng, n):
    """Users differ in how often they come, and in how often they buy."""
    unit = np.repeat(np.arange(n), rng.geometric(0.3, n))
    bought = rng.random(len(unit)) < rng.beta(0.5, 2, n)[unit]
    return pd.DataFrame(
        {"unit_id": unit, "variant": np.where(unit % 2, "new", "control"), "outcome": 1.0 * bought}
    )


@pytest.mark.filterwarnings("ignore:Some of the units")
@pytest.mark.parametrize("kind", ["users", "a whole table four times", "sessions with ids"])
def test_exact_copies_count_once(kind):
    clean = sessions(np.random.default_rng(0), 3000)
    clean = clean.assign(session=clean.index) if "sessions" in kind else clean.drop_duplicates("unit_id")
    copies = (
        pd.concat([clean] * 3) if "four" in kind else clean.query("variant == 'new' and outcome > 0")[:200]
    )
    estimated = estimate_units(pd.concat([clean, copies], ignore_index=True).sample(frac=1, random_state=0))
    numbers = ["estimate", "std_error", "control_n", "treatment_n"]
    pd.testing.assert_frame_equal(estimated.experiments[numbers], estimate_units(clean).experiments[numbers])
    assert estimated.issues.query("reason.str.startswith('duplicate')").n_rows.tolist() == [len(copies)]
    assert "copied_rows" in codes(estimated)


def test_a_saved_index_does_not_tell_copies_apart(rows, tmp_path):
    pd.concat([rows, rows[:50]], ignore_index=True).to_csv(tmp_path / "units.csv")
    with pytest.warns(UserWarning, match="duplicate"):
        assert estimate_units(tmp_path / "units.csv").issues.n_rows.tolist() == [50]


def test_units_in_two_arms_are_left_out(rows):
    rows = rows.astype({"unit_id": str})
    crossed = rows[:60].assign(variant=rows.variant.map({"control": "treatment", "treatment": "control"}))
    with pytest.warns(UserWarning, match="more than one arm"):
        estimated = estimate_units(pd.concat([rows, crossed.assign(unit_id=crossed.unit_id + " ")]))
    assert estimated.experiments.estimate[0] == pytest.approx(
        estimate_units(rows[60:]).experiments.estimate[0]
    )
    assert estimated.issues.n_rows.tolist() == [120]
    assert codes(estimated) == ["units_in_two_arms"]


def test_sessions_are_clustered_and_a_ratio_metric_agrees():
    """No column tells equal sessions apart, and they must not pass for copies."""
    given = sessions(np.random.default_rng(1), 3000)
    given.loc[:9, "unit_id"] = np.nan
    groups = given.unit_id.fillna(-1 - given.index.to_series())
    peer = smf.ols("outcome ~ variant", given).fit(
        cov_type="cluster", cov_kwds={"groups": groups.factorize()[0]}
    )
    users = given.groupby([groups, "variant"]).outcome.agg(["sum", "size"]).reset_index()
    clustered = estimate_units(given, effect_scale="difference")
    as_ratio = estimate_units(users, outcome="sum", denominator="size", effect_scale="difference")
    for (ours,) in (clustered.experiments.itertuples(), as_ratio.experiments.itertuples()):
        assert ours.estimate == pytest.approx(peer.params.iloc[1], rel=1e-5)
        assert ours.std_error == pytest.approx(peer.bse.iloc[1], rel=1e-3)
    assert codes(clustered) == ["repeated_units"]


def test_a_ratio_metric_under_cuped_agrees_with_tea_tasting():
    users = tt.make_users_data(rng=0, covariates=True, return_type="pandas")
    metric = tt.RatioOfMeans("orders", "sessions", "orders_covariate", "sessions_covariate")
    peer = tt.Experiment(rate=metric).analyze(users)["rate"]
    given = users.rename(columns={"orders_covariate": "pre_orders", "sessions_covariate": "pre_sessions"})
    ours = estimate_units(
        given, outcome="orders", denominator="sessions", effect_scale="difference"
    ).experiments
    assert ours.estimate[0] == pytest.approx(peer.effect_size, rel=5e-3)
    assert ours.std_error[0] == pytest.approx(peer.effect_size / peer.statistic, rel=5e-3)


def test_a_large_cuped_lift_has_the_error_that_repeats_show():
    rng, shape = np.random.default_rng(0), (600, 300)
    experiment, unit = np.indices(shape).reshape(2, -1)
    before = rng.gamma(2, 5, len(unit))
    given = pd.DataFrame({"experiment_id": experiment, "variant": unit % 2, "pre_outcome": before})
    given["outcome"] = before + rng.normal(size=len(unit)) + 5 * given.variant
    lifts = estimate_units(given).experiments
    assert lifts.std_error.mean() == pytest.approx(lifts.estimate.std(), rel=0.08)


@pytest.mark.parametrize(("correlation", "has_ids"), [(0.2, True), (0.9, True), (0.5, False)])
def test_a_lone_experiment_with_balanced_arms_keeps_its_power(correlation, has_ids):
    rng, n = np.random.default_rng(0), 400
    metric, unit = np.indices((60, n)).reshape(2, -1)
    before, noise = rng.normal(size=(2, len(unit)))
    outcome = correlation * before + np.sqrt(1 - correlation**2) * (noise + 2.8 * 2 / np.sqrt(n) * (unit % 2))
    given = pd.DataFrame({"metric": metric, "variant": unit % 2, "pre_outcome": before, "outcome": outcome})
    estimated = estimate_units(given.assign(unit_id=unit) if has_ids else given, effect_scale="difference")
    effects = tarelift.analyze(estimated.experiments, estimated.placebos).effects
    assert effects.is_win.sum() >= 0.8 * (effects.raw_estimate > 1.96 * effects.raw_std_error).sum()
    assert not effects.status.str.contains("unlike").any()


def test_one_unit_that_dominates_is_a_finding(rows):
    assert codes(estimate_units(rows)) == []
    assert "dominant_unit" in codes(
        estimate_units(rows.assign(outcome=rows.outcome.mask(rows.index == 5, 500)))
    )


@pytest.mark.parametrize(
    ("sizes", "planned", "is_found"),
    [
        ((10000, 8000), None, True),
        ((9000, 1000), None, False),
        ((9000, 1000), 0.5, True),
        ((5600, 4400), 0.44, False),
    ],
)
def test_the_sample_ratio_is_checked(sizes, planned, is_found):
    given = pd.DataFrame({"variant": np.repeat([0, 1], sizes), "outcome": np.arange(sum(sizes)) % 7})
    for estimated in (
        estimate_units(given, planned_share=planned),
        estimate_units(given.assign(planned_share=planned)),
    ):
        assert ("sample_ratio_mismatch" in codes(estimated)) == is_found


def test_rare_events_give_what_their_counts_give():
    given = pd.DataFrame({"variant": np.repeat([0, 1], [9500, 500]), "outcome": np.arange(10000) < 38})
    counts = {"control_n": 9500, "control_conversions": 38, "treatment_n": 500, "treatment_conversions": 0}
    expected = tarelift.analyze(pd.DataFrame([counts | {"experiment_id": "e"}])).experiment_estimates
    numbers = ["estimate", "std_error"]
    pd.testing.assert_frame_equal(estimate_units(given).experiments[numbers], expected[numbers])


def test_results_ignore_order_types_and_other_experiments(rows):
    rows = rows.drop(columns="pre_outcome")
    expected = estimate_units(rows)
    other = unit_rows(np.random.default_rng(5), 500, "other").drop(columns="pre_outcome")
    for given in (pd.concat([rows, other]).sample(frac=1, random_state=0), pl.from_pandas(rows.astype(str))):
        for table, wanted in zip(estimate_units(given)[:2], expected[:2], strict=True):
            pd.testing.assert_frame_equal(table[table.experiment_id == "e"], wanted, check_exact=True)


def test_the_pre_period_s_units_do_not_matter(rows):
    rescaled = estimate_units(rows.assign(pre_outcome=1000 * rows.pre_outcome), placebos="pre_period")
    pd.testing.assert_frame_equal(rescaled.placebos, estimate_units(rows, placebos="pre_period").placebos)


def test_trusted_ids_are_read_only_where_splits_are_the_only_placebos(rows):
    assert estimate_units(rows, check_ids=False).placebos.empty
    rows = rows.assign(pre_outcome=np.nan)
    pd.testing.assert_frame_equal(
        estimate_units(rows, check_ids=False).placebos, estimate_units(rows).placebos
    )


@pytest.mark.parametrize(
    "ids", [np.arange(20000) * 2, np.arange(20000) << 32, -np.arange(20000), [f"u{i}" for i in range(20000)]]
)
def test_buckets_are_even(ids):
    buckets = with_buckets(ibis.memtable({"unit": ids}), N_BUCKETS, Engine()).bucket
    counts = np.bincount(buckets.to_pyarrow().to_numpy(), minlength=N_BUCKETS)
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
    assert from_wide.experiments.placebo_group.tolist() == ["aa_splits: e"] * 2


def test_bad_rows_are_counted_by_reason(rows):
    few = rows[:10].assign(unit_id=range(10))
    bad = [
        few.assign(outcome=[np.nan, np.inf] * 5),
        few[:3].assign(variant=[None, "", " "]),
        few[:1].assign(variant="lone", unit_id=10),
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


@pytest.mark.parametrize("control", ["Control", " baseline", "0", "Älter", "old"])
def test_text_ids_are_split_as_their_numbers_are_whatever_the_control_s_name(rows, control):
    given = rows[:400].assign(variant=rows.variant.replace("control", control))
    named = {"control_variant": control.upper()} if control in ("Älter", "old") else {}
    texts = given.assign(unit_id=[f"{number}\t" if number % 3 else f" {number}" for number in given.unit_id])
    ours, expected = (estimate_units(own, **named, placebos="aa_splits").placebos for own in (texts, given))
    assert len(ours) == 31
    pd.testing.assert_frame_equal(ours, expected)
