"""Exports with the columns that each platform writes."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import tea_tasting as tt
from scipy.stats import norm

import tarelift
from tarelift import InputError
from tests.inputs.reading import problems, read, saved

STATSIG = """ds,experimentName,testGroupName,metricName,higherIsBetter,absoluteDelta,absoluteDeltaCI,\
relativeDelta,relativeDeltaCI,absoluteDeltaPValue,sequentialTestingAbsoluteDeltaCI,controlMean
2026-03-01 04:00:00,banner,Test,latency,false,2,3.919928,5,9.79982,0.3173,9,40
2026-03-01 04:00:00,banner,Other,latency,false,2,3.919928,0.05,0.0979982,0.3173,9,40
"""
GEOLIFT = """"","ATT","Perc.Lift","pvalue","Lower.Conf.Int","Upper.Conf.Int"
"1",150,5,0.01,51.30878,248.69122
"2",-30,-1,0.6,NA,NA
"3",150,5,0.01,73.10691,2400
"4",-150,-5,0.01,-2400,-73.10691
"5",1,0,0.9,-97,99
"""
CAUSAL_IMPACT = """"","Actual","Pred","Pred.sd","AbsEffect","AbsEffect.sd","RelEffect","RelEffect.sd",\
"alpha","p"
"Average",110,100,2,10,2,0.1,0.02,0.05,0.001
"Cumulative",3300,3000,60,300,60,0.1,0.02,0.05,0.001
"""


def test_statsig(tmp_path):
    path = saved(tmp_path, STATSIG)
    rows = read(path, preset="statsig", ci_level=95)
    np.testing.assert_allclose(rows[["estimate", "std_error"]], 0.05, rtol=1e-6)
    labels = ["experiment_id", "variant", "metric", "higher_is_better", "is_ratio", "date"]
    assert rows.loc[0, labels].tolist() == ["banner", "Test", "latency", False, True, date(2026, 3, 1)]
    with pytest.raises(InputError, match="tarelift_ci_level"):
        read(saved(tmp_path, STATSIG.replace("absoluteDeltaPValue", "other")), preset="statsig")
    with pytest.raises(InputError, match="tarelift_preset: statsig"):
        read(path)


def test_statsig_s_levels_come_from_its_p_values_and_its_dates_from_the_experiments_ends():
    # The level, the score, and the number of tails.
    tests = {"a": (0.8, 1.2, 2), "b": (0.9875, -3, 2), "c": (0.95, 0.7, 1), "d": (0.8, 0, 2)}
    level, score, tails = np.transpose(list(tests.values()))
    export = pd.DataFrame(
        {
            "experimentName": ["a", "b", "c", "a"],
            "metricName": list(tests),
            "absoluteDelta": 2 * score,
            "absoluteDeltaCI": 2 * norm.isf((1 - level) / tails),
            "absoluteDeltaPValue": tails * norm.sf(abs(score)),
            "experimentEndTs": [1_760_000_000_000, None, 0, 1_760_000_000_000],
            "ds": "2026-03-01 22:00:00.000 -0800",
        }
    )
    rows = read(export, preset="statsig", ci_level=95, effect_scale="difference")
    np.testing.assert_allclose(rows.std_error, 2)
    assert rows.date.tolist() == [date(2025, 10, 9), date(2026, 3, 2), date(2026, 3, 2), date(2025, 10, 9)]
    assert rows.snapshot.nunique() == 1


@pytest.mark.parametrize("scale", ["lift", pytest.param("difference", marks=pytest.mark.slow)])
def test_tea_tasting_needs_no_level(tmp_path, scale):
    users = tt.make_users_data(rng=1, return_type="pandas").eval("bought = 1 * (orders > 0)")
    options = [{}, {"confidence_level": 0.83}, {"alternative": "less"}, {"alternative": "greater"}]
    metrics = {f"orders {at}": tt.Mean("orders", **own) for at, own in enumerate(options)}
    options += [{"correction": False}, {"equal_var": False}]
    metrics |= {f"bought {at}": tt.Proportion("bought", **own) for at, own in enumerate(options)}
    results = tt.Experiment(metrics | {"split": tt.SampleRatio()}).analyze(users).to_pandas()
    results.to_csv(tmp_path / "a.csv")
    results[results.metric == "bought 0"].drop(columns="statistic").to_json(
        tmp_path / "b.json", orient="records"
    )
    rows = read(tmp_path, preset="tea_tasting", effect_scale=scale)
    assert rows.severity.fillna("").tolist() == [""] * len(metrics) + ["info", ""]
    for row in rows[rows.metric != "split"].itertuples():
        name = row.metric.split()[0]
        arms = users.groupby("variant")[name].agg(["mean", "sem"])
        ratio = arms["mean"][1] / arms["mean"][0]
        expected = {
            "lift": [ratio - 1, ratio * np.hypot(*arms["sem"] / arms["mean"])],
            "difference": [arms["mean"].diff()[1], np.hypot(*arms["sem"])],
        }
        # A proportion's test pools the arms' rates.
        assert [row.estimate, row.std_error] == pytest.approx(
            expected[scale], 1e-5 if name == "orders" else 0.005
        )


def test_tea_tasting_s_pairs_count_only_against_the_control(tmp_path):
    users = tt.make_users_data(rng=1, return_type="pandas")
    experiment, arm = tt.Experiment(orders=tt.Mean("orders")), users.user % 3
    for name, (arms, control) in {
        "named": (["control", "blue", "it's, red"], None),
        "numbered": ([0, 1, 2], None),
        "chosen": ([2, 0, 1], 2),
    }.items():
        results = experiment.analyze(users.assign(variant=np.array(arms)[arm]), control, all_variants=True)
        results.to_pandas().to_csv(tmp_path / f"{name}.csv")
    rows = read(tmp_path, preset="tea_tasting")
    used = rows[rows.severity.isna()]
    assert rows.severity.dropna().tolist() == ["info"] * 2
    assert used.variant.tolist() == ["0", "1", "blue", "it's, red", "1", "2"]
    means = users.groupby(arm).orders.mean()
    np.testing.assert_allclose(used.estimate, np.tile(means[1:] / means[0] - 1, 3))
    np.testing.assert_allclose(used.std_error, np.tile(used.std_error[:2], 3))


def test_geolift(tmp_path):
    path = saved(tmp_path, GEOLIFT)
    rows = read(path, preset="geolift", ci_level=90)
    expected = [[0.05, 0.02], [-0.01, np.nan], [0.05, 0.02], [-0.05, 0.02]]
    np.testing.assert_allclose(rows[["estimate", "std_error"]][:4], expected, rtol=1e-6)
    assert rows.severity.fillna("").tolist() == ["", "", "warning", "warning", "error"]
    rows = read(path, preset="geolift", ci_level=90, effect_scale="difference")
    assert rows.std_error[[0, 4]].tolist() == pytest.approx([60, 98 / norm.ppf(0.95)])
    assert not problems(rows)[4]
    with pytest.raises(InputError, match="tarelift_ci_level"):
        read(path, preset="geolift")


def test_ohdsi_s_controls_are_the_placebos_of_their_own_analysis(tmp_path):
    rng = np.random.default_rng(0)
    outcomes = pd.DataFrame({"target_id": 1, "comparator_id": 2, "outcome_id": range(12)})
    results = outcomes.merge(pd.DataFrame({"analysis_id": [1, 2], "database_id": "CCAE"}), "cross")
    results["log_rr"] = rng.normal(0.7 * (results.analysis_id == 1), 0.05)
    results = results.assign(se_log_rr=0.05, rr=np.exp(results.log_rr), p=0.5, calibrated_log_rr=9)
    results.loc[results.outcome_id == 11, ["log_rr", "se_log_rr"]] = np.nan
    outcomes["true_effect_size"] = [None, *[1] * 11]
    results.to_csv(tmp_path / "cm_result.csv", index=False)
    outcomes.to_csv(tmp_path / "cm_target_comparator_outcome.csv", index=False)
    effects = tarelift.analyze(tmp_path, preset="ohdsi").effects
    assert effects.experiment_id.tolist() == ["1 against 2, outcome 0 in CCAE"] * 2
    assert effects.n_placebos.tolist() == [10, 10]
    np.testing.assert_allclose(effects.raw_estimate, results.rr[:2] - 1)
    assert (effects.adjusted_lower < 0).all()

    joined = results.merge(outcomes.replace({"true_effect_size": {1: 2}}))
    rows = read(joined, preset="ohdsi", effect_scale="log_ratio")[:-2]
    np.testing.assert_allclose(rows[["estimate", "std_error"]], joined[["log_rr", "se_log_rr"]][:-2])
    np.testing.assert_allclose(rows.true_effect[rows.input == "placebos"], np.full(20, np.log(2)))


@pytest.mark.slow
def test_posthog_s_sums_give_what_its_users_would(tmp_path):
    rng = np.random.default_rng(0)
    users = pd.DataFrame({"variant": rng.choice(["control", "test"], 400), "visits": 1 + rng.poisson(2, 400)})
    users = users.assign(orders=rng.binomial(users.visits, 0.3), funnel=1 * (rng.random(400) < 0.05))
    rows = []
    for key, arm in [*users.groupby("variant"), ("$multiple", users[:9])]:
        for metric in ("funnel", "orders", "visits"):
            own = arm[metric]
            rows.append({"metric": metric, "key": key, "number_of_samples": len(arm), "sum": own.sum()})
            rows[-1]["sum_squares"] = own @ own
        rows[-2] |= {"denominator_sum": arm.visits.sum(), "denominator_sum_squares": arm.visits @ arm.visits}
        rows[-2] |= {"numerator_denominator_sum_product": arm.orders @ arm.visits}
    pd.DataFrame(rows).to_json(tmp_path / "checkout.json", orient="records")
    ours = read(tmp_path, preset="posthog")
    assert set(ours.severity[ours.variant == "$multiple"]) == {"info"}
    design = {"outcome": ["funnel", "orders", "visits"], "denominator": {"orders": "visits"}}
    expected, numbers = tarelift.estimate_units(users, **design).experiments, ["estimate", "std_error"]
    np.testing.assert_allclose(ours[ours.variant == "test"][numbers], expected[numbers], rtol=1e-6)


def test_causal_impact_s_two_rows_are_one_result(tmp_path):
    saved(tmp_path, CAUSAL_IMPACT, "from_r.csv")
    margin = 0.02 * norm.ppf(0.95)
    port = {"actual": [3300, 110], "abs_effect": [300, 10], "rel_effect": 0.1}
    port |= {"rel_effect_lower": 0.1 - margin, "rel_effect_upper": 0.1 + margin}
    pd.DataFrame(port).to_csv(tmp_path / "port.csv", index=False)
    rows = read(tmp_path, preset="causal_impact", ci_level=90)
    assert rows.severity.fillna("").tolist() == ["", "info", "info", ""]
    np.testing.assert_allclose(rows[["estimate", "std_error"]], [[0.1, 0.02]] * 4)
    rows = read(tmp_path / "from_r.csv", preset="causal_impact", effect_scale="difference")
    assert rows.loc[0, ["estimate", "std_error"]].tolist() == [10, 2]


def test_placebos_beside_an_export_may_be_plain():
    rows = read(pd.DataFrame({"estimate": [1], "std_error": [2]}), "placebos", preset="statsig")
    assert rows.std_error[0] == 2
