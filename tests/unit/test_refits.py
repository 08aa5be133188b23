"""Which metrics are fitted again, on bare DuckDB. After each change the store equals a fresh analysis."""

import logging
import os

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tarelift
from tarelift.assembly import assemble
from tarelift.runners import batching, workers
from tarelift.runners.dbt import fingerprints
from tarelift.runners.dbt.refit import update_fits
from tarelift.runners.dbt.store import Store
from tarelift.settings import parse_settings
from tarelift.tables.layouts import SCHEMAS
from tests.statistical.related import Kind, simulate
from tests.support import plain_demo

CONVERSION, REVENUE, CHURN = EVERY = "conversion_lift", "revenue_per_user_usd", "churn_points"
ROWS = "select * from matched"


class Programme:
    def __init__(self):
        experiments, placebos = plain_demo()
        experiments = experiments.drop(columns=["true_effect", "is_launched"])
        self.experiments = experiments[experiments.experiment_id < "ab_080"].copy()
        self.placebos = placebos.query("placebo_group == 'ab'").copy()
        self.con = duckdb.connect()
        self.store = Store(self.con, ("memory", "main", "odd name"))

    def edit(self, metric, experiment, estimate):
        rows = self.experiments
        rows.loc[(rows.metric == metric) & (rows.experiment_id == experiment), "estimate"] = estimate

    def part(self, *metrics):
        """Give each of these metrics variants of its own."""
        self.experiments["variant"] = self.experiments.metric.where(
            self.experiments.metric.isin(metrics), "treatment"
        )

    def refit(self, **settings):
        inputs = {"experiments": self.experiments, "placebos": self.placebos}
        tables = list(assemble(inputs, parse_settings({}), set_aside=False).tables.values())[:2]
        for role, table in zip(fingerprints.LAYOUTS, tables, strict=True):
            self.con.register(role, table)
        self.con.execute("""
            create or replace table matched as
            select *, 'experiments' as input, 'used' as outcome from experiments
            union all by name select *, 'placebos' as input, 'used' as outcome from placebos
        """)
        refitted = update_fits(self.store, ROWS, parse_settings(settings))[1]
        expected = tarelift.analyze(self.experiments, self.placebos, **settings).tables
        for name, table in self.tables().items():
            pd.testing.assert_frame_equal(table.to_pandas(), expected[name].to_pandas(), rtol=1e-9)
        return refitted

    def tables(self):
        return {
            name: self.con.sql(f'from "odd name__{name}" order by metric, rowid').to_arrow_table()
            for name in SCHEMAS
        }


@pytest.fixture
def programme():
    return Programme()


@pytest.mark.slow
def test_only_what_reaches_a_metric_refits_it(programme):
    programme.part(CHURN, REVENUE)
    assert programme.refit() == set(EVERY)
    assert not programme.refit(workers=3, publish_dir="elsewhere", interval_level=0.9)
    programme.placebos.loc[programme.placebos.metric == CHURN, "std_error"] *= 2
    assert programme.refit() == {CHURN}
    programme.experiments.loc[programme.experiments.metric == REVENUE, "team"] = "one team"
    assert programme.refit() == {REVENUE}
    own = {CHURN: {"priors": {"bias_sd": {"dist": "Exponential", "lam": 9}}}}
    assert programme.refit(metrics=own) == {CHURN}
    assert programme.refit(metrics=own, interval_level=0.8) == set(EVERY)


def test_two_rows_that_swap_their_values_are_a_change(programme):
    programme.part(CHURN)
    programme.edit(CHURN, "ab_001", 0.1)
    programme.edit(CHURN, "ab_002", 0.2)
    programme.refit()
    programme.edit(CHURN, "ab_001", 0.2)
    programme.edit(CHURN, "ab_002", 0.1)
    assert programme.refit() == {CHURN}


def test_the_primary_metric_refits_only_the_metrics_whose_launches_it_chooses(programme):
    programme.experiments["is_launched"] = programme.experiments.metric.map({CHURN: True}).astype("boolean")
    # A variant's launch would reach its other metrics.
    programme.experiments["variant"] = programme.experiments.metric.map({CHURN: "apart"})
    programme.edit(CONVERSION, "ab_001", 0.2)
    settings = {"primary_metric": CONVERSION, "joint_metrics": False}
    programme.refit(**settings)
    assert not programme.refit(**settings)
    programme.edit(CONVERSION, "ab_001", -0.3)
    assert programme.refit(**settings) == {CONVERSION, REVENUE}
    programme.edit(REVENUE, "ab_002", 1.0)
    assert programme.refit(**settings) == {REVENUE}


def test_a_change_refits_the_metrics_that_draw_on_it(programme):
    programme.part(CHURN)
    programme.refit()
    programme.placebos.loc[programme.placebos.metric == REVENUE, "std_error"] *= 2
    assert programme.refit() == {CONVERSION, REVENUE}
    assert programme.refit(noise_correlations={CONVERSION: {REVENUE: 0.5}}) == {CONVERSION, REVENUE}


def test_a_guardrail_refits_only_itself_and_the_metric_that_decides_by_it(programme):
    settings = {"primary_metric": CONVERSION, "joint_metrics": False}
    programme.refit(**settings, guardrails={CHURN: 0.01})
    assert programme.refit(**settings, guardrails={CHURN: 0.02}) == {CONVERSION, CHURN}
    programme.edit(CHURN, "ab_001", 0.5)
    assert programme.refit(**settings, guardrails={CHURN: 0.02}) == {CONVERSION, CHURN}


def test_among_many_metrics_a_change_reaches_few_and_batches_change_no_digit(programme, monkeypatch):
    monkeypatch.setattr(batching, "_BATCH_WORK", 1)
    monkeypatch.setattr(batching, "_WORK_PER_SOURCE", 0)
    blocks = np.kron(np.eye(5), np.ones((2, 2)))
    kind = Kind([(1, 0, 4 * (0.9 * blocks + 0.1 * np.eye(10)))], np.eye(10))
    experiments, programme.placebos = simulate(kind, 100, n_placebos=10)
    programme.experiments = experiments.drop(columns=["effect", "oracle", "is_launched"])
    settings = {"primary_metric": "m0", "guardrails": {"m2": 0.5}, "workers": 1}
    programme.refit(**settings)
    programme.edit("m9", "e1", 0.1)
    assert programme.refit(**settings) == {"m8", "m9"}
    programme.edit("m3", "e1", 0.1)
    assert programme.refit(**settings) == {"m0", "m2", "m3"}


@pytest.mark.parametrize(
    "damage",
    [
        'drop table "odd name__impact"',
        'delete from "odd name__effect_quantiles" where rowid = 3',
        'alter table "odd name__effects" drop column power',
        'alter table "odd name__fingerprints" add column of_another_release text',
        """update "odd name__fingerprints" set library_version = '0.0.1'""",
    ],
)
def test_fits_stored_by_another_release_are_replaced(programme, damage):
    programme.refit()
    programme.con.execute(damage)
    assert programme.refit() == set(EVERY)


def test_a_failed_fit_leaves_the_store_as_it_was(programme, monkeypatch):
    programme.part(CHURN)
    programme.refit()
    before, fit_metrics, calls = programme.tables(), workers.fit_metrics, []

    def fail_second(*job):
        calls.append(job)
        return fit_metrics(*job) if len(calls) == 1 else 1 / 0

    monkeypatch.setattr(batching, "_BATCH_WORK", 1)
    monkeypatch.setattr(batching, "_WORK_PER_SOURCE", 0)
    monkeypatch.setattr(workers, "fit_metrics", fail_second)
    with pytest.raises(ZeroDivisionError):
        programme.refit(interval_level=0.5, workers=1)
    assert programme.tables() == before
    assert not programme.refit()


def test_workers_and_threads_change_no_digit(monkeypatch, caplog):
    monkeypatch.setattr(batching, "_BATCH_WORK", 1)
    monkeypatch.setattr(batching, "_WORK_PER_SOURCE", 0)
    monkeypatch.setattr(workers, "_BATCHES_PER_WORKER", 1)
    monkeypatch.setattr("tarelift.runners.dbt.refit._SECONDS_BETWEEN_REPORTS", 0)
    one, several = Programme(), Programme()
    one.con.execute("set threads = 1")
    several.con.execute("set threads = 4")
    one.part(CHURN)
    several.part(CHURN)
    one.refit(workers=1)
    with caplog.at_level(logging.INFO, "tarelift"):
        several.refit(workers=2)
    assert one.tables() == several.tables()
    assert "Tarelift has fitted 2 of 3 metrics" in caplog.messages


def test_the_library_gives_the_same_on_workers(monkeypatch):
    monkeypatch.setattr(batching, "_BATCH_WORK", 1)
    monkeypatch.setattr(batching, "_WORK_PER_SOURCE", 0)
    monkeypatch.setattr(workers, "_BATCHES_PER_WORKER", 1)
    programme = Programme()
    programme.part(CHURN)
    given = programme.experiments, programme.placebos
    one = tarelift.analyze(*given, primary_metric=CONVERSION, workers=1)
    monkeypatch.setattr("tarelift.pipeline.fit.adjust", None)  # So that this process can fit nothing.
    several = tarelift.analyze(*given, primary_metric=CONVERSION, workers=2)
    assert one.tables == several.tables
    new = programme.experiments.query("experiment_id == 'ab_001'").assign(experiment_id="new")
    pd.testing.assert_frame_equal(one.shrink(new), several.shrink(new))


class Deadly:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (7,)


@pytest.mark.parametrize(
    ("experiments", "error", "message"),
    [(pa.table({"estimate": ["x"]}), ValueError, "parse"), (Deadly(), RuntimeError, "worker died")],
)
def test_a_worker_that_fails_or_dies_stops_the_run(experiments, error, message):
    job = experiments, experiments, parse_settings({}), {}, None
    with pytest.raises(error, match=message):
        list(workers.fit_jobs(workers.tables_of, [job] * 5, 2))
