"""Unit rows and panels as inputs to a dbt run, and the ways that a var can name an input."""

import duckdb
import ibis
import numpy as np
import pandas as pd
import pytest

import tarelift
from tarelift import estimate_panel, estimate_units
from tarelift.estimates.run_design import design_rows
from tarelift.settings import Settings
from tests.simulated_designs import panel, unit_rows
from tests.support import ROOT, dbt

HOST_VARS = """
  tarelift_units: "{{ ref('host', 'visits') }}"
  tarelift_experiments: [first.csv, "{{ env_var('SECOND_FILE', 'second.csv') }}"]
  tarelift_panel: raw.sales
  tarelift_panel_design:
    name: "Valentine's \\"{day}\\" \\\\"
    outcome: sales
    treated: [0]
    start: 2026-02-10
    method: synthetic_control
"""
PANEL_NAME = 'Valentine\'s "{day}" \\'


def make_host(folder, variables):
    (folder / "models").mkdir()
    (folder / "dbt_packages").mkdir()
    (folder / "dbt_packages" / "tarelift").symlink_to(ROOT)
    (folder / "profiles.yml").write_text((ROOT / "profiles.yml").read_text())
    (folder / "dbt_project.yml").write_text(
        f"name: host\nprofile: tarelift\nflags: {{send_anonymous_usage_stats: false}}\nvars:{variables}"
    )


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    units = pd.concat([unit_rows(rng, 500, "cuped"), unit_rows(rng, 500, "plain").assign(pre_outcome=np.nan)])
    units.iloc[:7, -1] = np.nan
    units = pd.concat([units, units[-5:]])
    sales = panel(rng, loudness=6).rename(columns={"outcome": "sales"}).drop(columns="is_treated")
    return units, sales.assign(period=pd.Timestamp("2026-01-01") + pd.to_timedelta(sales.period, "D"))


@pytest.fixture(scope="module")
def host(tmp_path_factory, rows):
    """An ephemeral model, a list of files and a named table, in one run."""
    folder = tmp_path_factory.mktemp("host")
    make_host(folder, HOST_VARS)
    (folder / "models" / "visits.sql").write_text(
        "{{ config(materialized='ephemeral') }} select * from raw.visits"
    )
    for name in ("first", "second"):
        (folder / f"{name}.csv").write_text(f"experiment_id,estimate,std_error\n{name},1,1\n")
    with duckdb.connect(folder / "test.duckdb") as con:
        con.sql("create schema raw")
        for name, frame in zip(("visits", "sales"), rows, strict=True):
            con.from_df(frame).create(f"raw.{name}")
    return dbt(folder, project=folder)


@pytest.mark.filterwarnings("ignore:Some of the units")
def test_a_run_gives_the_library_s_numbers(host, rows):
    design = {"name": PANEL_NAME, "outcome": "sales", "treated": 0, "start": "2026-02-10"}
    effects = host["effects"].set_index("experiment_id")
    assert set(effects.index) == {"first", "second", "cuped", "plain", PANEL_NAME}
    for estimated in (estimate_units(rows[0]), estimate_panel(rows[1], **design, method="synthetic_control")):
        expected = tarelift.analyze(estimated.experiments, estimated.placebos).effects.set_index(
            "experiment_id"
        )
        pd.testing.assert_frame_equal(
            effects.loc[expected.index].filter(regex="raw|adjusted|n_placebos"),
            expected.filter(regex="raw|adjusted|n_placebos"),
            check_dtype=False,
        )
    for name in ("panel_paths", "panel_totals"):
        pd.testing.assert_frame_equal(host[name], getattr(estimated, name), check_dtype=False)
    found = host["findings"].query("code in ('poor_fit', 'copied_rows')")
    assert found[["code", "experiment_id"]].to_numpy().tolist() == [
        ["copied_rows", "plain"],
        ["poor_fit", PANEL_NAME],
    ]


def test_every_raw_row_is_accounted_for(host):
    summary = host["input_summary"].set_index("input")[["n_rows", "n_used", "n_set_aside"]]
    assert summary.loc[["units", "panel"]].to_numpy().tolist() == [[1005, 993, 12], [31 * 48, 31 * 48, 0]]
    errors = host["input_issues"].query("severity == 'error'")
    assert sorted(errors[["input", "source", "experiment_id", "n_rows"]].to_numpy().tolist()) == [
        ["units", "ref('host', 'visits')", "cuped", 7],
        ["units", "ref('host', 'visits')", "plain", 5],
    ]


@pytest.mark.slow
def test_an_empty_run_reads_nothing(host):
    folder = host.database.parent
    before = host["effects"]
    assert dbt(folder, "run", "--empty", project=folder, panel="absent.csv")["effects"].equals(before)


def test_a_missing_table_names_the_nearest(host):
    folder = host.database.parent
    failed = dbt(folder, project=folder, check=False, panel="raw.sale")
    assert "`tarelift_panel` names `raw.sale`, but there is no such table" in failed.output
    assert "Did you mean `raw.sales`?" in failed.output
    assert "Traceback" not in failed.output


def test_a_host_without_an_input_is_told_what_to_set(tmp_path):
    make_host(tmp_path, " {}")
    failed = dbt(tmp_path, project=tmp_path, check=False)
    assert not failed.ok
    assert "set the var `tarelift_experiments`" in failed.output


def test_a_csv_of_unit_rows_alone_replaces_the_demo_and_its_settings(tmp_path, rows):
    units = rows[0].dropna(subset="outcome").drop_duplicates()
    units["is_large"], design = units.outcome > units.outcome.median(), {"outcome": ["outcome", "is_large"]}
    units.to_csv(tmp_path / "units.csv", index=False, sep=";", decimal=",")
    run = dbt(tmp_path, units=tmp_path / "units.csv", effect_scale="difference", unit_design=design)
    expected = estimate_units(units, effect_scale="difference", **design)
    ours, theirs = (
        sorted(others[0]["correlation"] for others in table.noise_correlations)
        for table in (run["experiment_estimates"], expected.experiments)
    )
    assert ours == theirs
    assert sorted(run["effects"].raw_estimate) == pytest.approx(sorted(expected.experiments.estimate))
    assert sorted(run["placebo_estimates"].estimate) == pytest.approx(sorted(expected.placebos.estimate))


def test_damage_inside_a_parquet_file_is_named(tmp_path, rows):
    path = tmp_path / "units.parquet"
    rows[0].to_parquet(path)
    path.write_bytes(b"PAR1" + b"\xff" * 5000 + path.read_bytes()[5004:])
    with pytest.raises(tarelift.InputError, match=r"Can't read units\.parquet"):
        design_rows(ibis.duckdb.connect(), str(path), "units", path.name, Settings())
