"""Only one whole run is recorded or published, whatever was selected, lost or retried."""

import shutil

import pandas as pd
import pytest

from tests.support import ROOT, copy_project, dbt, plain_demo

pytestmark = pytest.mark.slow

CONVERSION, CHURN = "conversion_lift", "churn_points"
EXPERIMENTS = plain_demo()[0].query("experiment_id < 'ab_040'")
PLACEBOS = plain_demo()[1].query("placebo_group == 'ab'")
CHANGED = EXPERIMENTS.assign(estimate=2 * EXPERIMENTS.estimate)


class Warehouse:
    """A database and its published folder."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, *arguments, **settings):
        given = {"experiments": EXPERIMENTS, "placebos": PLACEBOS, "publish_dir": self.folder / "bi"}
        return dbt(self.folder, *arguments, **given | settings)

    def published(self):
        return (self.folder / "bi/report.html").resolve()

    def refuses(self, *arguments, **settings):
        """dbt's output, from a run that fails and leaves the record as it was."""
        published = self.published()
        outcome = self.run(*arguments, check=False, **settings)
        assert not outcome.ok
        assert "Traceback" not in outcome.output
        assert self.published() == published
        assert len(outcome["history"]) == len(pd.read_parquet(self.folder / "bi/tarelift__history.parquet"))
        return outcome


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    return Warehouse(tmp_path_factory.mktemp("first")).run()


@pytest.fixture
def warehouse(first_night, tmp_path):
    shutil.copytree(first_night.database.parent, tmp_path, symlinks=True, dirs_exist_ok=True)
    return Warehouse(tmp_path)


def test_one_mart_with_its_parents_and_children_publishes_nothing_until_the_rest_are_built(warehouse):
    output = warehouse.refuses("build", "-s", "+tarelift__effects+", experiments=CHANGED).output
    [message] = {line for line in output.splitlines() if "Out of date" in line}
    assert "tarelift__impact" in message
    assert "tarelift__effects" not in message
    warehouse.refuses("run", "-s", "tarelift__published", experiments=CHANGED)

    outcome = warehouse.run("run", "-s", "tarelift__gate+", experiments=CHANGED)
    pd.testing.assert_frame_equal(
        pd.read_parquet(warehouse.folder / "bi/tarelift__impact.parquet"), outcome["impact"]
    )
    assert set(outcome["history"].run_number) == {1, 2}


@pytest.mark.parametrize(
    "name",
    [
        "fits",
        *(
            pytest.param(name, marks=pytest.mark.full)
            for name in (
                "int_repeats",
                "int_matched",
                "int_tally",
                "gate",
                "input_issues",
                "metrics",
                "history",
            )
        ),
    ],
)
def test_a_run_that_leaves_out_one_model_publishes_nothing(warehouse, name):
    outcome = warehouse.refuses("run", "--exclude", f"tarelift__{name}", experiments=CHANGED)
    assert f"Out of date: tarelift__{name}." in outcome.output


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("marts/tarelift__simex_curves", "rows in tarelift__simex_curves where"),
        pytest.param(
            "marts/tarelift__placebo_estimates",
            "rows in tarelift__placebo_estimates where",
            marks=pytest.mark.full,
        ),
        pytest.param(
            "intermediate/tarelift__int_matched", "checked experiments where", marks=pytest.mark.full
        ),
    ],
)
def test_a_plain_run_that_loses_rows_fails(warehouse, model, message):
    project = copy_project(warehouse.folder / "project")
    sql = (ROOT / f"models/{model}.sql").read_text()
    (project / f"models/{model}.sql").write_text(f"select * from ({sql}) where metric != '{CHURN}'")
    outcome = warehouse.refuses(project=project, experiments=CHANGED)
    assert message in outcome.output


@pytest.mark.parametrize(
    ("placebos", "message"),
    [
        pytest.param(PLACEBOS[:0], "no usable row, though they had before. Mend", marks=pytest.mark.full),
        (PLACEBOS.assign(std_error=0.0), "they had before. The usual reason: std_error is not positive"),
        (PLACEBOS[PLACEBOS.metric != CHURN], f"No usable placebo is left for `{CHURN}`"),
    ],
    ids=["empty", "unusable", "of one metric"],
)
def test_placebos_that_are_gone_stop_the_run(warehouse, first_night, placebos, message):
    outcome = warehouse.refuses("run", "--full-refresh", placebos=placebos)
    assert message in outcome.output
    pd.testing.assert_frame_equal(outcome["impact"], first_night["impact"])


def test_a_metric_can_be_let_go_on_without_its_placebos(warehouse):
    outcome = warehouse.run(placebos=PLACEBOS[PLACEBOS.metric != CHURN], metrics_without_placebos=[CHURN])
    n_placebos = outcome["effects"].groupby("metric").n_placebos.max()
    assert n_placebos[CHURN] == 0 < n_placebos[CONVERSION]


def test_a_first_run_without_a_usable_placebo_warns(tmp_path):
    output = Warehouse(tmp_path).run(placebos=PLACEBOS[:0]).output
    assert "Warning: The placebos have no usable row, so no estimate is adjusted" in output


def test_a_retry_says_to_run_afresh_once_the_file_has_been_read(warehouse):
    assert "afresh" not in warehouse.refuses(experiments=CHANGED.assign(std_error=0.0)).output
    output = warehouse.refuses("retry", experiments=CHANGED).output
    assert output.count("run afresh with `dbt run`") == 1


@pytest.mark.full
def test_a_retry_reads_again_a_file_that_could_not_be_read(warehouse):
    warehouse.refuses(experiments=CHANGED.drop(columns="estimate"))
    outcome = warehouse.run("retry", experiments=CHANGED)
    assert outcome["effects"].raw_estimate.sum() == pytest.approx(CHANGED.estimate.sum())
    assert len(pd.read_parquet(warehouse.folder / "bi/tarelift__history.parquet")) == len(outcome["history"])
    assert set(outcome["history"].run_number) == {1, 2}
