import json

import ibis
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tarelift

ROWS = {"experiment_id": ["a", "b"], "estimate": [1.0, 2.0], "std_error": [1, 2]}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, ibis.memtable])
def test_any_data_frame_is_read(kind):
    effects = tarelift.analyze(kind(ROWS)).effects
    assert effects.adjusted_upper.tolist() == pytest.approx([1 + 1.644854, 2 + 2 * 1.644854])
    assert effects.shrunk_mean.isna().all()
    assert effects.status[0] == "not adjusted: no placebos; not shrunk: fewer than 5 experiments"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"std_error": [1, 0]}, "Row 1 .* std_error is not positive"),
        ({"std_error": [1, None]}, "Row 1 .* std_error is missing"),
        ({"estimate": [float("inf"), 1]}, "Row 0 .* infinite"),
        ({"experiment_id": ["a", "a"]}, "duplicate key with different values"),
        ({"estimate": ["x", "y"]}, "Row 0 .* and 1 more: estimate is not a number"),
    ],
)
def test_an_unusable_row_raises(change, message):
    with pytest.raises(tarelift.InputError, match=message):
        tarelift.analyze(pd.DataFrame(ROWS | change))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior": {}}, "Did you mean `priors`"),
        ({"interval_level": 1.5}, "such as 0.9 or 90"),
        ({"priors": {"bias_men": {}}}, "Did you mean `bias_mean`"),
        ({"priors": {"bias_sd": {"dist": "Exponential", "lamb": 1}}}, "Did you mean `lam`"),
        ({"priors": {"effect": {"dist": "Normal", "sigma": -1}}}, "`sigma`"),
        ({"metrics": {"effect": {"higher_is_beter": False}}}, "Did you mean `higher_is_better`"),
        ({"primary_metric": "efect"}, "Did you mean `effect`"),
    ],
)
def test_a_bad_setting_names_its_fix(settings, message):
    with pytest.raises(tarelift.InputError, match=message):
        tarelift.analyze(pd.DataFrame(ROWS), **settings)


def placebos(n, **columns):
    return pd.DataFrame({"estimate": np.sin(np.arange(n)), "std_error": 1.0, **columns})


def corpus(**columns):
    """Enough experiments to shrink."""
    return pd.DataFrame({"experiment_id": list("abcdefgh"), "estimate": range(8), "std_error": 1.0} | columns)


@pytest.mark.parametrize("column", ["date", "snapshot"])
def test_only_a_placebo_s_last_snapshot_counts(column):
    days = pd.date_range("2026-01-01", periods=30).repeat(8)
    daily = placebos(240, placebo_id=list("stuvwxyz") * 30, **{column: days})
    ours, expected = (tarelift.analyze(corpus(), own) for own in (daily, daily[-8:]))
    assert ours.bias.n_placebos.tolist() == [8]
    assert ours.bias.equals(expected.bias)
    assert ours.input_summary.n_superseded.tolist() == [0, 232]


@pytest.mark.parametrize("looks", [{"date": ["2026-01-10", "9 Jan 2026"]}, {"snapshot": ["day 10", "day 9"]}])
def test_only_an_experiment_s_last_look_counts(looks):
    rows = pd.DataFrame(ROWS | {"experiment_id": "a"} | looks)
    assert tarelift.analyze(rows).effects.raw_estimate.tolist() == [1]
    assert tarelift.analyze(corpus()).shrink(rows).raw_estimate.tolist() == [1]


@pytest.mark.parametrize("group", [{}, *({"placebo_group": blank} for blank in (None, np.nan, "", " "))])
def test_placebos_that_name_an_experiment_are_its_own(group):
    named = placebos(7, experiment_id=["a", "a ", "a", "b", None, None, None], **group)
    effects = tarelift.analyze(pd.DataFrame(ROWS | group), named).effects
    assert effects[["placebo_group", "n_placebos"]].to_numpy().tolist() == [["a", 3], ["all", 4]]


def test_new_experiments_are_matched_as_if_they_had_come_with_the_rest():
    named = placebos(16, experiment_id=["a"] * 3 + ["new"] * 4 + [None] * 9)
    named["placebo_group"] = [None] * 11 + ["geo"] * 5
    with pytest.warns(UserWarning, match="and 4 more: placebo serves no experiment"):
        fit = tarelift.analyze(corpus(), named)
    new = corpus(experiment_id=["a", "new ", *"stuvwx"], placebo_group=[None, None, "geo", *[None] * 5])[:4]
    rows = fit.shrink(new)[["experiment_id", "placebo_group", "n_placebos"]]
    assert rows.to_numpy().tolist() == [["a", "a", 3], ["new", "new", 4], ["s", "geo", 5], ["t", "all", 4]]
    assert fit.shrink(new[3:]).n_placebos.tolist() == [8]


def test_shrink_raises_on_its_own_unusable_rows_alone():
    with pytest.warns(UserWarning, match="Set aside"):
        fit = tarelift.analyze(corpus(std_error=[0, *[1] * 7]), set_aside=True)
    assert len(fit.shrink(pd.DataFrame(ROWS | {"experiment_id": ["x", "y"]}))) == 2
    with pytest.raises(tarelift.InputError, match=r"Row 1 .* std_error is not positive"):
        fit.shrink(pd.DataFrame(ROWS | {"std_error": [1, 0]}))


@pytest.mark.parametrize("key", ["metric", "variant", "placebo_group", "team"])
@pytest.mark.parametrize("dtype", ["object", "category"])
def test_names_are_cleaned(key, dtype):
    names = pd.Series(["é", "é ", " é", "e\u0301", "é\u00a0", '="é"', "é", "é"], dtype=dtype)
    analysis = tarelift.analyze(corpus(**{key: names}), placebos(4, **{key: names[:4]}))
    assert set(analysis.experiment_estimates[key]) == {"é"}
    assert set(analysis.effects.n_placebos) == {4}


@pytest.mark.parametrize("label", ["Total", " TOTAL ", "Grand total:", "Subtotals"])
def test_a_row_of_totals_is_not_a_result(label):
    rows = corpus(experiment_id=[*"abcdefg", label])
    analysis = tarelift.analyze(rows[rows.columns[::-1]], placebos(3, placebo_id=["p", "q", label]))
    assert analysis.input_issues[["input", "row_id", "reason"]].to_numpy().tolist() == [
        ["experiments", 8, "row of totals"],
        ["placebos", 3, "row of totals"],
    ]
    assert analysis.effects.n_placebos.tolist() == [2] * 7


@pytest.mark.parametrize("blank", [None, "", "  ", "NULL"])
def test_a_blank_id_raises_or_is_set_aside(blank):
    rows = corpus(experiment_id=[*"abcdefg", blank])
    with pytest.raises(tarelift.InputError, match=r"Row 7 .* experiment_id is missing"):
        tarelift.analyze(rows)
    with pytest.warns(UserWarning, match=r"Set aside: Row 7 .* experiment_id is missing"):
        analysis = tarelift.analyze(rows, set_aside=True)
    assert analysis.effects.equals(tarelift.analyze(rows[:7]).effects)
    assert json.loads(analysis.input_issues.row_as_given.item())["estimate"] == 7
    assert analysis.input_summary[["n_rows", "n_used", "n_set_aside"]].iloc[0].tolist() == [8, 7, 1]


def test_mostly_unusable_rows_are_not_set_aside():
    with pytest.raises(tarelift.InputError, match=r"^5 of 8 experiments are unusable"):
        tarelift.analyze(corpus(std_error=[0] * 5 + [1] * 3), set_aside=True)


@pytest.mark.parametrize(
    ("arms", "lifts"),
    [
        ([0, 1], [1]),
        ([1.0, 0.0], [-0.5]),
        ([False, True], [1]),
        (["0", "Control", "5"], [-0.5, 0.5]),
    ],
)
def test_unit_rows_and_rows_per_arm_know_the_same_controls(arms, lifts):
    means = np.arange(len(arms)) + 1.0
    per_arm = pd.DataFrame({"experiment_id": "a", "variant": arms, "n": 2, "mean": means, "variance": 2})
    units = pd.DataFrame({"variant": arms * 2, "outcome": [*(means - 1), *(means + 1)]})
    for rows in (per_arm, tarelift.estimate_units(units).experiments):
        assert tarelift.analyze(rows).effects.raw_estimate.tolist() == pytest.approx(lifts)


def test_paths_are_read(tmp_path):
    rows = corpus(is_placebo=[False] * 5 + [True] * 3)
    paths = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    rows[:4].to_csv(paths[0], index=False)
    rows[4:].to_parquet(paths[1], index=False)
    expected = tarelift.analyze(rows).effects
    for given in (paths, str(tmp_path / "*"), rows):
        assert tarelift.analyze(given, given).effects.equals(expected)
    corpus(std_error=[1] * 7 + [0]).to_csv(paths[0], index=False)
    with pytest.raises(tarelift.InputError, match=r"Line 9 of .*a\.csv: std_error is not positive"):
        tarelift.analyze(paths[0])


@pytest.mark.parametrize("given", [None, 3, pd.DataFrame(), corpus()[:0], "no_such.csv"])
def test_what_holds_no_experiments_is_refused(given):
    with pytest.raises(tarelift.InputError):
        tarelift.analyze(given)
