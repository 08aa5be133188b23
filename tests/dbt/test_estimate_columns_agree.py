"""Looks, covariates, launches, few counts and sample ratios come out of dbt as they do of the library."""

import duckdb
import pandas as pd
import pytest

import tarelift
from tests.inputs.test_programme_checks import arms
from tests.support import dbt
from tests.untidy import assert_same


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_dbt_gives_the_librarys_estimates_and_refits_when_a_new_column_changes(tmp_path):
    last = arms([0.5] * 11 + [0.44]).assign(metric="orders", date="2024-02-01", area=["cart", "search"] * 6)
    last.loc[0, ["control_conversions", "treatment_conversions"]] = 7, 0
    sizes = ["control_n", "treatment_n", "control_conversions", "treatment_conversions"]
    first = last.assign(date="2024-01-01", **{name: last[name] // 4 for name in sizes})
    stated = last.drop(columns=sizes).assign(
        metric="spend", estimate=1, p_value=0.05, df=4, planned_std_error=0.3
    )
    given = pd.concat([first, last.assign(is_launched=[True, False] * 6), stated])
    given.to_csv(path := tmp_path / "results.csv", index=False)

    run = dbt(tmp_path, experiments=path, effect_covariates=["area"])
    result = tarelift.analyze(path, effect_covariates=["area"])
    with duckdb.connect(run.database, read_only=True) as con:
        for name in ("experiment_estimates", "effects", "findings"):
            assert_same(getattr(result, name), con.table(f"tarelift__{name}").to_arrow_table().to_pandas())
    estimates = run["experiment_estimates"].set_index("metric")
    assert (estimates.n_looks["orders"] == 2).all()
    assert estimates.is_launched["spend"].sum() == 6
    assert (run["findings"].code == "sample_ratio_mismatch").sum() == 1

    given.assign(planned_std_error=2 * given.planned_std_error).to_csv(path, index=False)
    run = dbt(tmp_path, experiments=path, effect_covariates=["area"])
    causes = run.query("select distinct metric, cause from tarelift__history where run_number = 2")
    assert dict(causes.to_numpy()) == {"spend": "experiments", "orders": "related metrics"}
