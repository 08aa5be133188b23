"""What a row learns from the others: its variant's launch, and the split that it should have."""

import numpy as np
import pandas as pd
import pytest

from tarelift import analyze
from tests.inputs.reading import saved
from tests.inputs.test_shapes import frame

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LAUNCHES = """experiment_id,variant,metric,date,estimate,std_error,is_launched
a,red,orders,2024-01-01,1,1,no
a,red,orders,2024-01-02,1,1,yes
a,blue,orders,2024-01-02,1,1,no
a,red,visits,2024-01-02,-5,1,
a,blue,visits,2024-01-02,5,1,
b,red,orders,2024-01-02,1,0,yes
b,red,visits,2024-01-02,1,1,
c,red,orders,2024-01-02,1,1,yes
c,red,refunds,2024-01-02,1,1,no
c,red,visits,2024-01-02,1,1,
"""


def test_a_launch_is_the_variants_on_every_metric(tmp_path):
    result = analyze(saved(tmp_path, LAUNCHES), set_aside=True)
    launched = result.effects.query("is_launched")
    assert set(launched.metric + " " + launched.experiment_id + " " + launched.variant) == {
        *("orders a red", "visits a red", "visits b red", "orders c red")
    }
    warned = result.input_issues.query("severity == 'warning'")
    assert warned.experiment_id.tolist() == ["c"] * 3
    assert warned.reason.str.contains("disagree").all()


def arms(shares, is_counts=True, seed=0):
    rng = np.random.default_rng(seed)
    n = np.round(10 ** rng.uniform(3.5, 6, len(shares))).astype(int)
    treated = rng.binomial(n, shares)
    given = frame(control_n=n - treated, treatment_n=treated)
    for arm in ("control", "treatment"):
        size = given[f"{arm}_n"]
        rate = (converted := rng.binomial(size, 0.3)) / size
        outcome = {"conversions": converted} if is_counts else {"mean": rate, "variance": rate * (1 - rate)}
        given = given.assign(**{f"{arm}_{part}": value for part, value in outcome.items()})
    return given


def mismatches(given):
    return analyze(given).findings.query("code == 'sample_ratio_mismatch'")


@pytest.mark.parametrize(("usual", "is_counts"), [(0.5, True), (0.5, False), (0.42, True), (0.1, True)])
def test_an_arm_that_lost_a_fifth_is_found_and_chosen_splits_are_not(usual, is_counts):
    given = arms([usual] * 40 + [0.1, 0.9, 0.5, 1 / 3, 0.05], is_counts)
    given.loc[:3, ["control_n", "treatment_n"]] = round(2e4 * (1 - usual)), round(2e4 * usual * 0.8)
    if is_counts:
        given.loc[:3, ["control_conversions", "treatment_conversions"]] = 500
    found = mismatches(given)
    assert found.experiment_id.tolist() == list("0123")
    assert found["size"].tolist() == pytest.approx([0.8 * usual / (1 - 0.2 * usual) - usual] * 4, abs=0.002)


def test_a_planned_share_outranks_the_evident_one():
    given = arms([0.5] * 10 + [0.43, 0.1]).assign(planned_share=[None] * 9 + [0.4, 0.43, 0.5])
    assert set(mismatches(given).experiment_id) == {"9", "11"}


def test_false_alarms_are_rare():
    rng = np.random.default_rng(1)
    fixed = arms(rng.choice([0.5, 0.1, 0.2], 5000, p=[0.8, 0.1, 0.1])).assign(metric="fixed")
    bandit = arms(rng.uniform(0.2, 0.8, 300)).assign(metric="bandit")
    # Half an alarm is expected.
    assert len(mismatches(pd.concat([fixed, bandit]))) <= 2
