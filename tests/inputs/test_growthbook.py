"""GrowthBook's export, whose arms and intervals each mislead under some of its options."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tests.inputs.reading import problems, read, saved
from tests.support import BIN, dbt, require, shared

HEADER = "metric,variation,users,perUserValue,perUserValueStdDev,percentChange,percentChangeCILower,percentChangeCIUpper"  # noqa: E501


def line(metric, variation, arm, lift=None, error=None):
    result = [""] * 3 if lift is None else [lift, *norm.interval(0.95, lift, error)]
    return ",".join(map(str, [metric, variation, *arm, *result]))


def export(users, by):
    """Without results, which the arms make needless."""
    arms = users.groupby([by, "variation"]).spend.agg(
        users="size", perUserValue="mean", perUserValueStdDev="std"
    )
    return arms.reset_index().assign(metric="spend").reindex(columns=[by, *HEADER.split(",")])


def test_each_option_is_read_from_the_side_that_is_right(tmp_path):
    old, new = (10_000, 10, 10), (10_000, 12, 16)
    # The platform's lift and error, then those without a prior. The arms give 0.2 and 0.02.
    cases = {
        "plain": (0.2, 0.02, 0.2, 0.02),
        "prior": (0.2 * 0.64, 0.016, 0.2, 0.02),
        "cuped": (0.17, 0.02, 0.17, 0.02),
        "quantile": (0.2, 0.07, 0.2, 0.07),
        "narrow quantile": (0.2 + 1e-16, 0.004, 0.2, 0.004),
        "both": (0.1713 * 0.64, 0.016, 0.1713, 0.02),
    }
    lines = [line(name, "Old", old) for name in cases]
    lines += [line(name, "New", new, *numbers[:2]) for name, numbers in cases.items()]
    lines += [line("rare", "Empty", (5000, 0, "")), line("rare", "Old", (5000, 0.02, 0.14))]
    lines += [line("rare", "New", (5000, 0.02, 0.14), 0, 0.198)]
    lines += [line("unclear", "Old", old), line("unclear", "New", new, 3, 1)]
    lines += [
        line("retyped", "Old", old),
        line("retyped", "New", new, 0.17, 0.02).replace(",0.17,", ",0.17%,"),
    ]
    rows = read(saved(tmp_path, "\n".join([HEADER, *lines]), "banner.v2.csv"), preset="growthbook")
    assert set(rows.experiment_id) == {"banner.v2"}
    assert rows.is_control.tolist() == (rows.variant == "Old").tolist()
    rows = rows[~rows.is_control].set_index("metric")
    expected = [numbers[2:] for numbers in cases.values()]
    np.testing.assert_allclose(rows.loc[list(cases), ["estimate", "std_error"]], expected, rtol=0.011)
    assert rows.severity.fillna("").tolist() == ["", "", "", *["warning"] * 3, "", "", "error", "error"]
    assert list(map(list, rows.counts["rare"])) == [[5000, 100, 5000, 0], [5000, 100, 5000, 100]]


@pytest.mark.slow
def test_parts_add_up_to_their_experiment_and_looks_do_not(tmp_path):
    rng = np.random.default_rng(0)
    days = [f"2026-03-0{day}" for day in range(1, 6)]
    users = pd.DataFrame(
        {
            "variation": rng.choice(["Control", "New"], 3000),
            "Country": rng.choice(["US", "DE", ""], 3000),
            "date": rng.choice(days, 3000, p=[0.5, 0.2, 0.1, 0.1, 0.1]),
        }
    )
    users["spend"] = rng.gamma(3, 1 + 2 * (users.Country == "US") + (users.date == days[0]))
    looks = pd.concat(users[users.date <= day].assign(date=day) for day in days)
    files = {"a-Country": (users, "Country"), "b": (users, "date"), "c-date": (looks, "date")}
    files |= {"a-Weekday": (users.assign(Weekday=users.date.str[-1]), "Weekday")}
    files |= {"d": (pd.concat([users.assign(Country=""), users.replace({"Country": {"": "FR"}})]), "Country")}
    (folder := tmp_path / "exports").mkdir()
    for name, given in files.items():
        export(*given).to_csv(folder / f"{name}.csv", index=False)
    export(users, "date").iloc[:, ::-1].to_csv(folder / "e.csv", index=False)
    run = dbt(tmp_path, experiments=folder, preset="growthbook")
    arms = users.groupby("variation").spend.agg(["mean", "sem"])
    ratio = arms["mean"]["New"] / arms["mean"]["Control"]
    expected = [ratio - 1, ratio * np.hypot(*arms["sem"] / arms["mean"])]
    assert run["effects"].experiment_id.tolist() == [*"abcde"]
    np.testing.assert_allclose(run["effects"][["raw_estimate", "raw_std_error"]], [expected] * 5)
    assert set(run["experiment_estimates"].segment.dropna()) == {"US", "DE", "FR", "(blank)", *"12345"}


@pytest.mark.slow
def test_the_cases_that_were_misread():
    rows = read(shared("cases") / "growthbook_*.csv", preset="growthbook")
    rows = rows[~rows.is_control & rows.segment.isna()]
    assert "error" not in set(rows.severity)
    assert rows.std_error[rows.metric.str.startswith("p90")].tolist() == pytest.approx(
        [0.080, 0.0034], rel=0.01
    )
    sizes = rows.groupby("experiment_id").treatment_n.max()
    assert sizes[["growthbook_by_country", "growthbook_date_cohorts"]].tolist() == [40_000, 20_000]
    assert not any(problems(rows[rows.metric == "rare"]))


@pytest.mark.slow
def test_on_the_output_of_gbstats(tmp_path):
    """It needs NumPy 1 and pandas 1, so it runs in an environment of its own."""
    require(sys.version_info < (3, 12) and (BIN / "uv").exists(), "uv, and Python 3.11 for gbstats")
    (folder := tmp_path / "exports").mkdir()
    isolated = [BIN / "uv", "run", "--quiet", "--isolated", "--no-project", "--python", sys.executable]
    script = Path(__file__).with_name("gbstats_exports.py")
    subprocess.run([*isolated, "--with", "gbstats==0.8.0", script, folder], check=True, cwd=tmp_path)
    rows = read(folder, preset="growthbook")
    rows = rows[~rows.is_control & rows.segment.isna()]

    nulls = rows[rows.experiment_id.str.startswith("null")]
    assert len(nulls) == 200
    assert (nulls.estimate.abs() > 1.96 * nulls.std_error).mean() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 200)

    rows = pd.read_csv(tmp_path / "truth.csv").merge(rows, how="left")
    is_right = ((rows.estimate - rows.true_estimate).abs() < 0.1 * rows.true_error) & (
        (rows.std_error / rows.true_error - 1).abs() < 0.02
    )
    # The export doesn't hold what these would need, and each says so.
    is_hard = (rows.metric == "quantile") & rows.experiment_id.str.contains(
        " prior|sequential|tuned|split|scaled"
    )
    is_hard |= (rows.metric == "cuped") & (rows.experiment_id == "scaled")
    is_ratio_of_parts = (rows.metric == "ratio") & (rows.experiment_id == "split")
    assert is_right[~is_hard & ~is_ratio_of_parts].all()
    assert rows.problem[is_hard].notna().all()
    assert rows.estimate[is_ratio_of_parts].tolist() == pytest.approx(
        rows.true_estimate[is_ratio_of_parts].tolist()
    )
