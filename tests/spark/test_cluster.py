"""Spark's tables against DuckDB's, on a cluster of two workers that listens on loopback only."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import duckdb
import ibis
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml

import tarelift
from tarelift import estimate_panel, estimate_units
from tarelift.estimates.units.splits import MOST_BUCKETS, clean_id, with_buckets
from tarelift.io.engine import Engine
from tarelift.settings import parse_settings
from tests.simulated_designs import panel, unit_rows
from tests.support import BIN, plain_demo, require
from tests.untidy import CASES, SETTINGS, assert_same, assert_same_analysis, untidy_inputs

pytestmark = pytest.mark.slow

JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
CLUSTER = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    # The tests are over before a slower compiler would pay.
    **dict.fromkeys(["spark.driver.extraJavaOptions", "spark.executor.extraJavaOptions"], JAVA_OPTIONS),
    # Collecting ten million unit rows would fail.
    "spark.driver.maxResultSize": "100m",
}


@pytest.fixture(scope="module")
def environment():
    require(find_spec("pyspark"), "pyspark: install the `spark` extra")
    require(shutil.which("java") or os.environ.get("JAVA_HOME"), "Java 17")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        yield patch


@pytest.fixture(scope="module")
def home(environment, tmp_path_factory):
    """The workers write under Spark's home, so it gets a scratch one."""
    import pyspark

    home = tmp_path_factory.mktemp("spark")
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(os.path.join(pyspark.__path__[0], name))
    environment.setenv("SPARK_HOME", str(home))
    return home


@pytest.fixture(scope="module")
def session(home):
    from pyspark.sql import SparkSession

    with SparkSession.builder.config(
        map=CLUSTER | {"spark.sql.warehouse.dir": str(home)}
    ).getOrCreate() as own:
        yield own


@pytest.fixture
def upload(session, tmp_path):
    con = ibis.pyspark.connect(session)

    def upload(frame):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
        pd.DataFrame.from_arrow(frame).to_parquet(path)
        return con.read_parquet(path)

    return upload


def test_a_unit_falls_in_the_same_bucket(upload):
    numbers = [0, 7, -3, 2**31, 2**63 - 1, -(2**63), 58875, 12]
    texts = ["7", " 7", "058875", "1.5", "1e3", "España", "9" * 25, ""]
    ids = pd.DataFrame({"number": numbers, "text": texts, "float": [*map(float, range(7)), None]})
    tables = upload(ids), ibis.memtable(ids)
    for name in ids:
        ours, expected = (
            with_buckets(table.mutate(unit=clean_id(table[name])), MOST_BUCKETS, Engine()).to_pandas()
            for table in tables
        )
        assert_same(ours, expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("seed", "is_per_arm"), CASES)
def test_spark_equals_the_library_on_untidy_input(upload, seed, is_per_arm):
    """tests/dbt/test_interfaces_agree.py holds the library to dbt on the same inputs."""
    frames = untidy_inputs(seed, is_per_arm)
    with pytest.warns(UserWarning, match="Set aside"):
        ours = tarelift.analyze(*map(upload, frames), set_aside=True, **SETTINGS)
    assert all(table.get_backend().name == "pyspark" for table in ours.tables.values())
    assert_same_analysis(ours, tarelift.analyze(*frames, set_aside=True, **SETTINGS))


@pytest.mark.full
def test_text_ids_give_the_same_splits(upload):
    units = unit_rows(np.random.default_rng(0), 400).drop(columns="pre_outcome")
    units["unit_id"] = [f"user {number}" + "\t" * (number % 2) for number in units.unit_id]
    assert_same(estimate_units(upload(units)).placebos.to_pandas(), estimate_units(units).placebos)


def test_the_user_s_session_is_left_as_it_was(session):
    own = {"spark.sql.session.timeZone": "Asia/Tokyo", "spark.sql.mapKeyDedupPolicy": "EXCEPTION"}
    for name, value in own.items():
        session.conf.set(name, value)
    late = pd.to_datetime(["2026-03-31 20:00Z"])
    rows = pd.DataFrame({"experiment_id": "a", "estimate": 1.0, "std_error": 1.0, "date": late})
    analysis = tarelift.analyze(session.createDataFrame(rows))
    with pytest.raises(tarelift.InputError, match="no column `outcome`"):
        estimate_units(session.createDataFrame(rows))
    assert {name: session.conf.get(name) for name in own} == own
    assert str(analysis.experiment_estimates.date[0]) == "2026-03-31"


def test_a_worker_s_refusal_reaches_the_user(upload):
    rows = pd.DataFrame(
        {"experiment_id": "a", "metric": ["m", "n"], "estimate": 1.0, "std_error": [1.0, 0.0]}
    )
    with pytest.raises(tarelift.InputError, match=r"Row 1 of the experiments.*std_error"):
        tarelift.analyze(upload(rows))


@pytest.mark.filterwarnings("ignore:Some of the")
@pytest.mark.parametrize("has_repeats", [False, pytest.param(True, marks=pytest.mark.full)])
def test_the_job_estimates_from_unit_rows_and_a_panel(session, tmp_path, has_repeats):
    from tarelift.runners.spark.job import run

    rng = np.random.default_rng(0)
    units = pd.concat([unit_rows(rng, 900, "cuped"), unit_rows(rng, 900, "plain").assign(pre_outcome=np.nan)])
    units.iloc[:3, -1] = np.nan, np.inf, -np.inf
    units["is_large"], outcomes = units.outcome > 10, {"outcome": ["outcome", "is_large"]}
    repeats = [units[-5:], units[-9:-5].assign(variant="b"), units[-20:-9].assign(outcome=1.0)]
    units = pd.concat([units, *repeats * has_repeats])
    sales = panel(rng).rename(columns={"outcome": "sales"})
    sales["period"] = pd.date_range("2026-06-01", periods=48, tz="Europe/Berlin", unit="us")[sales.period]
    design = {"outcome": "sales", "method": "synthetic_control", "end": "2026-07-16"}
    paths = {name: str(tmp_path / f"{name}.parquet") for name in ("units", "panel")}
    units.to_parquet(paths["units"], index=False)
    sales.to_parquet(paths["panel"])
    run(session, parse_settings(paths | {"panel_design": design, "unit_design": outcomes}), str(tmp_path))

    experiments, placebos, issues = map(
        pd.concat, zip(estimate_units(units, **outcomes), estimate_panel(sales, **design), strict=True)
    )
    expected = tarelift.analyze(experiments, placebos)
    for name in ("effects", "findings", "panel_paths", "panel_totals"):
        assert_same(pq.read_table(tmp_path / f"tarelift__{name}").to_pandas(), getattr(expected, name))
    kept = pq.read_table(tmp_path / "tarelift__experiment_estimates").select(["metric", "noise_correlations"])
    assert kept["noise_correlations"].null_count == 1
    assert_same(kept.to_pandas(), expected.experiment_estimates[kept.column_names])
    listed = pq.read_table(tmp_path / "tarelift__input_issues").to_pandas()
    assert_same(listed[listed.input.isin(["units", "panel"])], issues.reset_index(drop=True))


@pytest.mark.full
@pytest.mark.parametrize("columns", ["i as unit_id, level + noise as pre_outcome", "'u' || i as unit_id"])
def test_ten_million_unit_rows(session, tmp_path, columns):
    path = tmp_path / "units.parquet"
    duckdb.sql(f"""
        copy (
            select
                'e' || hash(i, 1) % 40 as experiment_id, if(hash(hash(i)) % 2 = 0, 'control', 'b') as variant,
                level + random() as outcome, {columns}
            from (select i, random() as level, random() as noise from range(10_000_000) as units (i))
        ) to '{path}'
    """)
    ours, expected = (
        estimate_units(con.read_parquet(path))
        for con in (ibis.pyspark.connect(session), ibis.duckdb.connect())
    )
    assert_same_analysis(tarelift.analyze(*ours[:2]), tarelift.analyze(*expected[:2]))


@pytest.mark.full
def test_two_hundred_metrics(upload):
    demos = [plain_demo(seed) for seed in range(67)]
    experiments, placebos = (
        pd.concat(
            own[role].assign(metric=lambda rows, seed=seed: rows.metric + f"_{seed}")
            for seed, own in enumerate(demos)
        )
        .query("metric != 'churn_points_0'")
        .drop(columns="is_launched", errors="ignore")
        .reset_index(drop=True)
        for role in range(2)
    )
    settings = {"primary_metric": "conversion_lift_0"}
    ours = tarelift.analyze(upload(experiments), upload(placebos), **settings)
    assert len(ours.metrics) == 200
    assert_same_analysis(ours, tarelift.analyze(experiments, placebos, **settings))


@pytest.mark.full
def test_spark_submit(home, tmp_path):
    units = unit_rows(np.random.default_rng(0), 1000)
    units.to_parquet(tmp_path / "units.parquet")
    (tmp_path / "vars.yml").write_text(yaml.dump({"tarelift_units": str(tmp_path / "units.parquet")}))
    job = subprocess.check_output([sys.executable, "-m", "tarelift.spark"], text=True).strip()
    options = [f"--conf={name}={value}" for name, value in CLUSTER.items()]
    subprocess.run(
        [BIN / "spark-submit", *options, job, "--vars", "vars.yml", "--out", tmp_path],
        cwd=tmp_path,
        check=True,
    )
    expected = tarelift.analyze(*estimate_units(units)[:2]).effects
    assert_same(pq.read_table(tmp_path / "tarelift__effects").to_pandas(), expected)
