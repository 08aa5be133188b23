"""Re-runs, running tests, holdouts and segments in the fit and the totals, from raw input."""

import numpy as np
import pandas as pd
import pytest

from tarelift import analyze
from tests.untidy import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def programme(n=60, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 1.2, n)
    rows = pd.DataFrame({"experiment_id": [f"e{i:04}" for i in range(n)], "estimate": rng.normal(truth)})
    return rows.assign(std_error=1.0, truth=truth), rng


def rows(columns, *cells):
    return pd.DataFrame(cells, columns=columns.split()).assign(std_error=1.0)


def by_id(result):
    return result.effects.set_index("experiment_id")


def test_running_tests_holdouts_and_segments_move_nothing_else():
    finished, _ = programme()
    more = rows(
        "experiment_id estimate is_running is_holdout segment rerun_of",
        ("new", 3, True, None, None, None),
        ("again", 3, True, None, None, "e0000"),
        ("held", 30, None, True, None, None),
        ("e0001", 9, None, None, "UK", None),
    )
    alone, result = analyze(finished), analyze(pd.concat([finished, more]))
    for name in ("impact", "metrics", "effect_quantiles", "launch_policies"):
        assert_same(getattr(result, name), getattr(alone, name))
    effects = by_id(result)
    assert_same(effects.loc[finished.experiment_id], by_id(alone))
    assert effects.shrunk_mean[["again", "new"]].tolist() == pytest.approx(alone.shrink(more[:2]).shrunk_mean)
    assert effects.shrunk_sd["again"] < min(effects.shrunk_sd[["new", "e0000"]])
    assert effects.is_running[["new", "again"]].all()
    assert not effects.is_launched[["new", "again", "held"]].any()
    held = effects.loc["held"]
    assert (held.adjusted_mean, np.isnan(held.shrunk_mean)) == (pytest.approx(30), True)
    assert "holdout" in held.status


def test_a_named_holdout_is_one_where_its_launches_were_not_measured():
    given = rows(
        "experiment_id metric estimate holdout_id",
        *[("launch", "a", 3, "held"), ("held", "a", 9, None), ("held", "b", 9, None)],
    )
    result = analyze(given)
    assert result.effects.is_holdout.tolist() == (result.effects.experiment_id == "held").tolist()
    assert result.impact.set_index("metric").n_launches.to_dict() == {"a": 1, "b": 0}
    assert result.decisions.experiment_id.tolist() == ["launch"]


def test_a_metric_with_nothing_finished_is_read_out():
    result = analyze(rows("experiment_id estimate is_running", ("a", 3, True)))
    assert (result.metrics.n_experiments[0], result.impact.n_launches[0], len(result.effects)) == (0, 0, 1)
    assert "experiment" in repr(result)


def test_reruns_match_the_normal_posterior_and_count_once():
    first, rng = programme(1000)
    wins = first[first.estimate > 1.96]
    again = wins.assign(experiment_id=wins.experiment_id + "b", rerun_of=wins.experiment_id, std_error=0.5)
    again["estimate"] = rng.normal(again.truth, 0.5)
    given = pd.concat([first, again])
    result = analyze(given.assign(is_launched=given.estimate.gt(1.96) | given.rerun_of.notna()))
    effects, precision = by_id(result), 1 + 4 + 1.2**-2
    exact = (wins.estimate + 4 * again.estimate).to_numpy() / precision
    for ids in (wins.experiment_id, again.experiment_id):
        assert effects.shrunk_mean[ids].to_numpy() == pytest.approx(exact, abs=0.2)
        assert effects.shrunk_sd[ids].mean() == pytest.approx(precision**-0.5, rel=0.1)
    (total,) = result.impact.itertuples()
    assert (total.n_launches, result.metrics.n_experiments[0]) == (len(wins), len(first))
    assert total.shrunk_total == pytest.approx(effects.shrunk_mean[effects.is_launched].sum())
    assert total.shrunk_total_lower < wins.truth.sum() < total.shrunk_total_upper


def test_chains_cycles_missing_originals_and_arms_form_ideas():
    links = rows(
        "experiment_id variant rerun_of idea",
        *[("a", "x", None, 0), ("b", "y", "a", 0), ("broken", "y", "b", 0), ("c", "z", "broken", 0)],
        *[("d", "x", "e", 1), ("e", "x", "f", 1), ("f", "x", "d", 1), ("a tail", "x", "d", 1)],
        *[("g", "x", "gone", 2), ("h", "x", "gone", 2), ("i", "x", "i", 3), ("j", "x", "no", 4)],
        *[("k", "x", "no", 5), ("l", "x", None, 6), ("l", "y", None, 7), ("m", "y", "l", 7)],
        ("n", "z", "l", 8),
    )
    links["estimate"] = np.where(links.experiment_id == "broken", np.nan, np.linspace(0.5, 4, len(links)))
    result = analyze(pd.concat([programme()[0], links]), set_aside=True)
    found = result.effects.merge(links, on=["experiment_id", "variant"])
    assert found.groupby("idea").shrunk_mean.nunique().eq(1).all()
    assert found.shrunk_mean.nunique() == result.metrics.n_experiments[0] - 60 == 9
    assert found.groupby("idea").is_launched.sum().max() == 1
    assert result.input_issues.experiment_id.tolist() == ["broken", *"ghjkn"]


def test_segments_without_an_overall_row_make_one():
    parts = rows(
        "experiment_id segment estimate control_n treatment_n",
        *[("a", "UK", 4, 300, 300), ("a", "US", 0, 100, 100), ("b", "UK", 2, None, None)],
        *[("c", "all", None, None, None), ("c", "UK", 2, None, None), ("d", None, 1, None, None)],
    )
    result = analyze(parts, set_aside=True)
    assert by_id(result).raw_estimate.to_dict() == {"a": 3, "b": 2, "d": 1}
    assert by_id(result).raw_std_error["a"] == pytest.approx(np.hypot(0.75, 0.25))
    reasons = [
        *["segments have no overall row"] * 2,
        "estimate is missing",
        "segment of a row that is set aside",
    ]
    assert result.input_issues.reason.tolist() == reasons


def test_a_placebos_segments_are_not_more_placebos():
    placebos = rows(
        "placebo_id segment estimate", ("p", "", 0), ("p", "UK", 1), ("q", "UK", 2), ("q", "US", 3)
    )
    used = analyze(programme(3)[0], placebos).placebo_estimates
    assert used.placebo_id.tolist() == ["p", "q/UK", "q/US"]
