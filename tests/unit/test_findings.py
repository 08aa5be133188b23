"""Verdicts on groups whose faults are known."""

import numpy as np
import pandas as pd

import tarelift
from tests.statistical.corpora import corpus


def test_each_group_gets_the_verdict_that_its_placebos_deserve():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=100)
    noise = np.append(noise, -noise)
    faults = {"biased": noise + 1, "overconfident": 2 * noise, "no_sign_of_bias": noise}
    placebos = pd.concat(
        pd.DataFrame({"placebo_group": name, "estimate": errors, "std_error": 1.0})
        for name, errors in faults.items()
    )
    groups = [*faults, "not_checked"]
    findings = tarelift.analyze(corpus(np.zeros(4), placebo_group=groups), placebos).findings
    verdicts = findings[findings.code.isin([*groups, "may_be_biased"])]
    assert sorted(verdicts.placebo_group) == sorted(groups)
    assert (verdicts.code == verdicts.placebo_group).all()
    assert set(findings[findings.placebo_group.isna()].code) == {
        "too_few_experiments",
        "hypothetical_launches",
    }
