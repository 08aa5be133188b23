import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pytest

import tarelift
from tests.support import plain_demo

IN_UNITS = (
    "^(raw_(estimate|std_error|lower|upper)|adjusted_|shrunk_|expected_|bias_(mean|sd)|effect|prior_|claimed_|company_"
    "|observed$|simulated|fitted|break_even|gain_per|std_error$)"
)
TABLES = [
    "effects",
    "bias",
    "effect_quantiles",
    "simex_curves",
    "metrics",
    "launch_policies",
    "plans",
    "impact",
    "decisions",
]


@pytest.fixture(scope="module")
def inputs():
    return plain_demo(1)


@pytest.mark.parametrize("factor", [1e-7, 100, 1e8])
def test_units_change_nothing_but_the_unit(inputs, factor):
    scaled = (
        table.assign(estimate=table.estimate * factor, std_error=table.std_error * factor) for table in inputs
    )
    result, expected = tarelift.analyze(*scaled), tarelift.analyze(*inputs)
    for name in TABLES:
        table = getattr(result, name)
        table[table.filter(regex=IN_UNITS).columns] /= factor
        pd.testing.assert_frame_equal(table, getattr(expected, name), rtol=1e-6, atol=1e-9)


def test_row_order_and_metrics_that_share_no_experiment_change_nothing(inputs):
    experiments, placebos = inputs
    apart = experiments.experiment_id.where(
        experiments.metric != "churn_points", "x" + experiments.experiment_id
    )
    inputs = experiments.assign(experiment_id=apart), placebos
    expected = tarelift.analyze(*inputs)
    shuffled = tarelift.analyze(*(table.sample(frac=1, random_state=0) for table in inputs))
    alone = tarelift.analyze(*(table[table.metric == "churn_points"] for table in inputs))
    for name in TABLES:
        table = getattr(expected, name)
        pd.testing.assert_frame_equal(getattr(shuffled, name), table, check_exact=True)
        own = table[table.metric == "churn_points"].reset_index(drop=True)
        pd.testing.assert_frame_equal(getattr(alone, name), own, check_exact=True)


def test_a_metric_read_alone_ignores_which_experiments_the_others_have():
    rng = np.random.default_rng(0)
    last = pd.DataFrame({"experiment_id": range(60), "metric": "b", "estimate": rng.normal(0, 2, 60)})
    early = last.assign(estimate=last.estimate + rng.normal(size=60), std_error=2**0.5, snapshot=1)
    own = pd.concat([early, last.assign(std_error=1, snapshot=2)])
    other = own[own.experiment_id % 7 == 3].assign(metric="a")
    alone, beside = (tarelift.analyze(x, joint_metrics=False) for x in (own, pd.concat([own, other])))
    assert len(alone.backtests)
    for name in ("effects", "impact", "backtests"):
        assert beside.tables[name].filter(pc.field("metric") == "b") == alone.tables[name]


def test_curves_never_cross(inputs):
    curves = tarelift.analyze(*inputs).simex_curves
    assert np.all(curves.groupby(["metric", "noise_multiple"]).fitted.diff().dropna() >= 0)
