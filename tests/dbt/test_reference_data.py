"""Published values, through `dbt run`."""

import sys

import numpy as np
import pandas as pd
import pytest

from tests.support import WRITE_UP_PRIORS, dbt, shared

pytestmark = pytest.mark.slow


def test_worked_example(tmp_path):
    folder = shared("data/worked_example")
    run = dbt(
        tmp_path,
        experiments=folder / "experiments.csv",
        placebos=folder / "placebos.csv",
        priors=WRITE_UP_PRIORS,
    )
    effects = run["effects"].set_index("experiment_id")
    example = effects.loc["mu1_sd1_rep00", ["raw_estimate", *effects.filter(like="adjusted_")]]
    assert list(example) == pytest.approx([3.0435, 1.6755, 1.2485, -0.3919, 3.7001], abs=1e-3)
    bias = run["bias"].set_index("placebo_group").loc["mu1_sd1_rep00"]
    assert [bias.bias_mean, bias.bias_sd] == pytest.approx([1.036, 0.8232], abs=1e-3)

    columns = []
    for stage, centre in (("raw", effects.raw_estimate), ("adjusted", effects.adjusted_mean)):
        columns += [
            (centre - 2).abs(),
            centre - 2,
            (effects[f"{stage}_lower"] <= 2) & (effects[f"{stage}_upper"] >= 2),
        ]
    expected = [
        [0.772, -0.036, 0.90, 0.752, -0.285, 0.94],
        [0.952, -0.091, 0.84, 0.887, -0.455, 0.96],
        [1.137, 0.949, 0.79, 0.779, -0.287, 0.94],
        [1.515, 1.103, 0.62, 1.022, -0.265, 0.89],
    ]
    np.testing.assert_allclose(
        pd.concat(columns, axis=1).groupby(effects.index.str[:7]).mean(), expected, atol=1e-3
    )


def test_ohdsi_bias_matches_empirical_calibration(tmp_path):
    folder = shared("data/ohdsi")
    run = dbt(tmp_path, experiments=folder / "experiments.csv", placebos=folder / "placebos.csv")
    both = run["bias"].merge(pd.read_csv(folder / "reference_empirical_calibration.csv"))
    assert len(both) == 5
    print(
        "mean gap",
        (both.bias_mean - both.mle_mean).abs().max(),
        "sd gap",
        (both.bias_sd - both.mle_sd).abs().max(),
    )
    np.testing.assert_allclose(both.bias_mean, both.mle_mean, atol=0.02)
    np.testing.assert_allclose(both.bias_sd, both.mle_sd, atol=0.06)


def test_upworthy_held_out_aa_pairs_are_covered(tmp_path):
    pairs = pd.read_csv(shared("data/upworthy/placebos.csv")).sample(frac=1, random_state=0)
    held_out = pairs.iloc[1::2].rename(columns={"placebo_id": "experiment_id"})
    effects = dbt(tmp_path, experiments=held_out, placebos=pairs.iloc[::2])["effects"]
    raw, adjusted = (
        ((effects[f"{s}_lower"] < 0) & (effects[f"{s}_upper"] > 0)).mean() for s in ("raw", "adjusted")
    )
    print("coverage", raw, adjusted)
    assert raw < 0.84
    assert 0.87 <= adjusted <= 0.93


def test_asos_rows_are_all_accounted_for(tmp_path):
    run = dbt(tmp_path, experiments=shared("data/asos/experiments.csv"))
    effects, issues = run["effects"], run["input_issues"]
    assert (len(effects), (issues.severity == "error").sum()) == (381, 15)
    assert "15 set aside" in run.output
    assert effects.status.str.contains("not adjusted").all()
    np.testing.assert_allclose(effects.adjusted_lower, effects.raw_lower, rtol=1e-9)


def test_suite_score_beats_the_peers(tmp_path, monkeypatch):
    suite = shared("suite")
    monkeypatch.setattr(sys, "path", [str(suite), *sys.path])
    import score

    quantiles = dbt(tmp_path, experiments=suite / "experiments.parquet")["effect_quantiles"]
    scores = score.scores(score.scenario_errors(quantiles, suite))
    ratio = scores.loc["tarelift"] / scores.drop("tarelift").min()
    print(ratio)
    assert (ratio.to_numpy() <= [0.9, 0.55, 0.4]).all()

    quantiles["shape"] = quantiles.metric.str.split("|").str[0]
    both = quantiles.drop(columns="effect").merge(pd.read_csv(suite / "true_quantiles.csv"))
    coverage = both.effect.between(both.effect_lower, both.effect_upper).groupby(both["shape"]).mean()
    print(coverage)
    assert len(both) == len(quantiles)
    assert (coverage >= 0.85).all()
