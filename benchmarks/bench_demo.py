"""The demo against a dbt project that has as many models and does nothing."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import ROOT, Result, best_of, dbt_run


def trivial_project(folder: Path) -> Path:
    (folder / "models").mkdir(parents=True)
    shutil.copy(ROOT / "profiles.yml", folder)
    (folder / "dbt_project.yml").write_text(
        "{name: trivial, profile: tarelift, flags: {send_anonymous_usage_stats: false},"
        " models: {+materialized: table}}"
    )
    for model in (ROOT / "models").rglob("*.sql"):
        (folder / "models" / model.name).write_text("select 1 as one")
    for model in (ROOT / "python_models").glob("*.py"):
        (folder / "models" / model.name).write_text(
            "def model(dbt, session):\n    return session.sql('select 1 as one')"
        )
    return folder


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        trivial = trivial_project(Path(scratch) / "trivial")
        baseline = best_of(4, lambda: dbt_run(trivial, project=trivial))
        first = best_of(1, lambda: dbt_run(Path(scratch)))
        demo = best_of(3, lambda: dbt_run(Path(scratch)))
    yield Result("Warm demo run", "time over a trivial dbt project's", demo / baseline, at_most=2)
    yield Result("First demo run", "seconds more than a warm one", first - demo, at_most=10)
