"""Each shape against tea-tasting, statsmodels or SciPy."""

import numpy as np
import pandas as pd
import pytest
import tea_tasting as tt
from scipy.special import ndtr, ndtri
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.proportion import confint_proportions_2indep

from tarelift import InputError
from tests.inputs.reading import problems, read, saved

Z_95 = ndtri(0.975)
COUNTS = ["control_n", "control_conversions", "treatment_n", "treatment_conversions"]


def frame(**columns):
    return pd.DataFrame(columns).rename(index=str).reset_index(names="experiment_id")


def results(rows):
    return rows[["estimate", "std_error"]].to_numpy()


@pytest.fixture(scope="module")
def users():
    return tt.make_users_data(rng=1, return_type="pandas")


def by_tea_tasting(users, metric):
    """Estimates and standard errors on each scale."""
    result = tt.Experiment(own=metric).analyze(users)["own"]
    ratio = 1 + result.rel_effect_size
    log_error = np.log((1 + result.rel_effect_size_ci_upper) / ratio) / Z_95
    return {
        "difference": [result.effect_size, result.effect_size / result.statistic],
        "lift": [ratio - 1, ratio * log_error],
        "log_ratio": [np.log(ratio), log_error],
    }


@pytest.mark.parametrize("scale", ["lift", "difference", "log_ratio"])
def test_arm_forms_agree_with_tea_tasting(users, scale):
    y, x = users.orders, users.sessions
    terms = {
        "sum": y,
        "sum_squares": y * y,
        "denominator_sum": x,
        "denominator_sum_squares": x * x,
        "sum_products": x * y,
    }
    arms = pd.DataFrame(terms).groupby(users.variant).sum()
    arms = arms.join(y.groupby(users.variant).agg(n="size", mean="mean", variance="var", sd="std"))
    forms = [["mean", "variance"], ["mean", "sd"], ["sum", "sum_squares"], list(terms)]
    long = pd.concat([arms[["n", *form]].assign(experiment_id=str(i)) for i, form in enumerate(forms)])
    wide = long.loc[0].set_index("experiment_id").add_prefix("control_")
    wide = wide.join(long.loc[1].set_index("experiment_id").add_prefix("treatment_")).reset_index()
    mean = by_tea_tasting(users, tt.Mean("orders", use_t=False))[scale]
    ratio = by_tea_tasting(users, tt.RatioOfMeans("orders", "sessions", use_t=False))[scale]
    rows = read(wide, effect_scale=scale)
    np.testing.assert_allclose(results(rows), [mean, mean, mean, ratio], rtol=1e-9)
    assert (rows.is_ratio == (scale == "lift")).all()
    per_arm = read(long.reset_index(), effect_scale=scale, control_variant="0")
    np.testing.assert_allclose(results(per_arm[~per_arm.is_control]), results(rows))


def test_counts_agree_with_statsmodels():
    counts = frame(**dict(zip(COUNTS, [[2629], [68], [2661], [63]], strict=True)))
    table = Table2x2([[63, 2661 - 63], [68, 2629 - 68]])
    lower, upper = confint_proportions_2indep(63, 2661, 68, 2629, method="wald")
    for scale, expected in {
        "lift": [table.riskratio - 1, table.riskratio * table.log_riskratio_se],
        "log_ratio": [table.log_riskratio, table.log_riskratio_se],
        "difference": [(lower + upper) / 2, (upper - lower) / 2 / Z_95],
    }.items():
        np.testing.assert_allclose(results(read(counts, effect_scale=scale))[0], expected, rtol=1e-10)


def test_unusable_counts_give_their_reason():
    cases = {
        (100, 0, 100, 0): "neither arm has a conversion",
        (0, 0, 100, 5): "control_n is too small or not whole",
        (100, 5, 100, 101): "treatment_conversions is not a count between 0 and the arm's size",
        (100, 0.05, 100, 0.06): "control_conversions is not a count between 0 and the arm's size",
        (100, None, 100, 5): "control_conversions is missing",
    }
    assert problems(read(pd.DataFrame(list(cases), columns=COUNTS), "placebos")) == list(cases.values())


def test_a_lift_divides_by_the_absolute_control_mean():
    arms = {"control_mean": -10, "treatment_mean": -8, "control_sd": 10, "treatment_sd": 6}
    rows = read(frame(control_n=[100], treatment_n=100, **arms))
    np.testing.assert_allclose(results(rows), [[0.2, 0.1]])
    assert not rows.is_ratio[0]


def test_an_interval_takes_its_level_from_its_row_or_the_setting():
    half = 2 * ndtri([0.95, 0.95, 0.995, 0.975])
    intervals = frame(estimate=1, ci_lower=1 - half, ci_upper=1 + half, ci_level=["0.9", "90", "99%", None])
    assert read(intervals, ci_level=95).std_error.tolist() == pytest.approx([2] * 4, rel=1e-12)
    assert problems(read(intervals)) == ["", "", "", "interval has no usable level"]
    assert read(frame(estimate=[1], ci_half_width=half[0]), ci_level=0.9).std_error[0] == pytest.approx(2)
    with pytest.raises(InputError, match="tarelift_ci_level"):
        read(intervals.drop(columns="ci_level"))


def test_doubtful_intervals_give_their_reason():
    cases = {
        (1, 2, 0, None): "interval's bounds are equal or reversed",
        (5, 0, 2, None): "estimate lies outside its interval",
        (1, 0, np.inf, None): "interval has only one bound",
        (2, 1, 4, None): "estimate is far from the middle of its interval",
        (1, 0, 2, 0.1): "interval and p-value imply different standard errors",
        (1, 0, 2, 0.05): "",
    }
    given = pd.DataFrame(list(cases), columns=["estimate", "ci_lower", "ci_upper", "p_value"])
    assert problems(read(given, "placebos", ci_level=95)) == list(cases.values())


def test_ratios_with_intervals_on_the_log_scale():
    table = Table2x2([[30, 70], [12, 88]])
    lower, upper = table.riskratio_confint()
    ratios = frame(estimate=[table.riskratio], ci_lower=lower, ci_upper=upper)
    lifts = frame(estimate=[table.riskratio - 1], ci_lower=lower - 1, ci_upper=upper - 1)
    tested = frame(estimate=[table.riskratio], p_value=table.riskratio_pvalue())
    for given, kind in ((ratios, "ratios"), (lifts, "lifts"), (tested, "ratios")):
        rows = read(given, estimates_are=kind, ci_level=95, effect_scale="log_ratio")
        np.testing.assert_allclose(results(rows), [[table.log_riskratio, table.log_riskratio_se]])
    rows = read(ratios, estimates_are="ratios", ci_level=95)
    assert (rows.estimate[0], rows.is_ratio[0]) == (pytest.approx(1.5), True)


Z = np.array([-4, -1.5, -0.01, 0.3, 2, 4])


@pytest.mark.parametrize(
    ("alternative", "z", "p"),
    [
        ("two_sided", 9 * Z, 2 * ndtr(-abs(9 * Z))),
        ("one_sided", Z, ndtr(-abs(Z))),
        ("greater", Z, ndtr(-Z)),
        ("less", Z, ndtr(Z)),
    ],
)
def test_p_values(alternative, z, p):
    rows = read(frame(estimate=3 * z, p_value=p), p_value_alternative=alternative)
    np.testing.assert_allclose(rows.std_error, 3, rtol=1e-10)
    assert not any(problems(rows))


def test_a_p_value_that_implies_no_error_matters_only_where_it_is_needed():
    rows = read(frame(estimate=1, std_error=[None, None, None, 2], p_value=["0", "1", "<0.001", "<0.001"]))
    assert problems(rows) == [
        *["p-value and estimate imply no standard error"] * 2,
        "p_value is not a number",
        "",
    ]


def test_one_metric_never_mixes_stated_estimates_with_lifts_from_arms():
    counts = dict(zip(COUNTS, [1000, 100, 1000, 120], strict=True))
    rows = read(frame(metric=["a", "a", "b"], estimate=[2, None, None], std_error=[1, None, None], **counts))
    assert rows.estimate.tolist() == pytest.approx([2, np.nan, 0.2], nan_ok=True)


def test_each_arm_meets_the_control_of_its_own_snapshot(tmp_path):
    text = """experiment_id,variant,snapshot,n,conversions
a,Control,week 9,1000,100
a,b,week 9,1000,200
a,b,week 10,2000,300
a,Control,week 10,2000,200
lone,b,week 9,100,10
idle,control,week 9,100,10
twice,control,week 9,100,10
twice,control,week 9,100,11
twice,b,week 9,100,10
"""
    rows = read(saved(tmp_path, text))
    assert rows.estimate[1:3].tolist() == pytest.approx([1, 0.5])
    assert rows.snapshot[1] < rows.snapshot[2]
    assert problems(rows) == [
        *[""] * 4,
        "no control arm",
        "control arm has no other arm",
        *["control arms disagree"] * 3,
    ]


def test_covariates_are_numbers_or_days():
    given = frame(estimate=1, std_error=1, day=["1970-01-11", "12 Jan 1970", None], Size=[5, 6, 7])
    rows = read(given, bias_covariates=["date", "size"], columns={"experiments": {"date": "day"}})
    assert [own.tolist() for own in rows.covariates[:2]] == [[10, 5], [11, 6]]
    assert problems(rows) == ["", "", "covariate date is missing or can't be read"]


def test_flags_split_a_combined_table():
    given = frame(estimate=1, std_error=1, aa=["yes", "no", None, "?", None], is_excluded=[0, 0, None, 0, 1])
    rows = read(given, columns={"experiments": {"is_placebo": "aa"}})
    assert rows.input.tolist() == ["placebos", *["experiments"] * 4]
    assert problems(rows) == ["", "", "", "aa can't be read", "excluded by is_excluded"]


def test_typed_columns():
    moment = pd.Timestamp("2024-01-01 23:00-05:00")
    rows = read(pd.DataFrame({"experiment_id": [58875.0], "estimate": 1, "std_error": 2, "date": moment}))
    assert (rows.experiment_id[0], rows.std_error[0], str(rows.date[0])) == ("58875", 2.0, "2024-01-02")
