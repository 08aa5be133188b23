"""What the estimate tables say beside an estimate and its error, from raw input."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tarelift import InputError, analyze
from tests.inputs.reading import saved
from tests.inputs.test_shapes import frame

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LOOKS = """experiment_id,date,estimate,std_error,planned_std_error,area,size,began,is_new
a,2024-01-01,1,0,1,cart,1,2023-12-30,yes
a,2024-01-02,1,4,1,cart,1,2023-12-30,yes
a,2024-01-02,1,4,1,cart,1,2023-12-30,yes
a,2024-01-03,?,3,1,cart,1,2023-12-30,yes
a,2024-01-04,1,3,1,cart,1,2023-12-30,yes
a,2024-01-05,1,2,1,cart,1.5,1970-01-11,yes
b,2024-01-01,1,-1,1,x,2,2023-12-30,no
b,2024-01-02,1,2,soon,x,big,11 Feb 1970,no
c,2024-01-02,1,2,,,,,
"""
COVARIATES = ["area", "date", "size", "began", "is_new"]


def estimates(given, **settings):
    return analyze(given, **settings).tables["experiment_estimates"]


def test_summaries_imply_welchs_degrees_of_freedom_and_counts_none():
    arms = {"control_n": 5, "treatment_n": 12, "control_mean": 10, "treatment_mean": 12}
    given = frame(**arms, control_sd=3, treatment_sd=1, control_conversions=[None, 2])
    given["treatment_conversions"] = [None, 6]
    df = estimates(given, effect_scale="difference")["df"].to_pylist()
    welch = stats.ttest_ind_from_stats(12, 1, 12, 10, 3, 5, equal_var=False)
    assert 2 * stats.t.sf(welch.statistic, df[0]) == pytest.approx(welch.pvalue)
    assert df[1] is None


def test_intervals_and_p_values_with_df_give_back_the_t_tests_error():
    sample = np.random.default_rng(0).normal(1, 1, 6)
    test, error = stats.ttest_1samp(sample, 0), stats.sem(sample)
    lower, upper = test.confidence_interval(0.95)
    rows = [
        {"ci_lower": lower, "ci_upper": upper, "df": 5},
        {"p_value": test.pvalue, "df": 5},
        {"ci_half_width": stats.norm.ppf(0.975) * error},
        {"ci_half_width": stats.norm.ppf(0.975) * error, "df": np.inf},
        {"std_error": error, "df": 0},
    ]
    given = pd.DataFrame(rows).assign(estimate=sample.mean())
    result = analyze(given.assign(experiment_id=list("abcde")), given, ci_level=95, set_aside=True)
    for name in ("experiment_estimates", "placebo_estimates"):
        assert result.tables[name]["std_error"].to_pylist() == pytest.approx([error] * 4)
        assert result.tables[name]["df"].to_pylist() == [5, 5, None, None]
    assert result.input_issues.reason.tolist() == ["df is not positive"] * 2


def test_looks_plans_and_covariates_are_read_and_survive_a_second_reading(tmp_path):
    result = analyze(saved(tmp_path, LOOKS), effect_covariates=COVARIATES)
    table = result.tables["experiment_estimates"]
    expected = {
        "first_std_error": [4, None, None],
        "n_looks": [3, None, None],
        "planned_std_error": [1, None, None],
        "effect_levels": [["cart", None, "1970-01-11", None], ["x", None, "1970-02-11", None], [None] * 4],
        "effect_values": [[None, 1.5, 10, 1], [None, None, 41, 0], [None] * 4],
    }
    assert table.select(list(expected)).to_pydict() == expected
    assert result.input_issues.reason.tolist() == ["planned_std_error can't be read"]
    for again in (table, result.experiment_estimates):
        assert estimates(again, effect_covariates=COVARIATES).equals(table)


def test_a_plain_input_gives_no_looks_and_no_lists():
    table = estimates(frame(estimate=[1], std_error=1, first_std_error=3, n_looks=4))
    assert all(table[name].null_count for name in ("first_std_error", "n_looks", "effect_levels"))


def test_a_planned_error_changes_scale_with_the_error():
    given = frame(estimate=[2], std_error=0.4, planned_std_error=0.2)
    (row,) = estimates(given, estimates_are="ratios", effect_scale="log_ratio").to_pylist()
    assert (row["std_error"], row["planned_std_error"]) == pytest.approx((0.2, 0.1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"effect_covariates": ["aera"]}, "no column `aera`.*Did you mean `area`"),
        ({"effect_covariates": ["team"]}, "no column `team`"),
        ({"metrics": {"effect": {"effect_covariates": ["area"]}}}, "general setting lacks"),
    ],
)
def test_a_covariate_that_is_not_there_stops_the_run(settings, message):
    with pytest.raises(InputError, match=message):
        analyze(frame(estimate=[1], std_error=1, area="cart"), **settings)
