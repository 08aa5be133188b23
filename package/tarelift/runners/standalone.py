"""Run Tarelift's own dbt project, for someone who has files and no project of their own."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tarelift.errors import InputError

# What to tell the user as each of these models starts.
_STAGES = {
    "tarelift__input_rows": "Reading the inputs",
    "tarelift__int_matched": "Checking each row",
    "tarelift__fits": "Fitting bias and true effects",
    "tarelift__effects": "Writing the tables",
}
# What the macros log, and the notes through which the library's own log reaches dbt.
_NEWS = ("JinjaLogInfo", "JinjaLogWarning", "Note")
_FAILURES = ("RunResultError", "MainEncounteredError")
# What dbt and DuckDB put before the message itself.
_WRAPPING = re.compile(r"\A.*?(tarelift\.Stopped|Invalid Input Error): ", re.DOTALL)


def project_folder() -> Path:
    """The copy that the wheel carries, or else the checkout that this file is in."""
    package = Path(__file__).parent
    return carried if (carried := package / "project").is_dir() else package.parents[1]


def run_models(settings: Mapping[str, Any], database: Path, tell: Callable[[str], None]) -> None:
    """Build every table in `database`. `settings` are the vars without their prefix.

    A failed run raises `InputError`, and leaves the last good tables, or no database if there was none.
    """
    is_new = not database.exists()
    database.parent.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix="tarelift-") as scratch:
            _run_dbt(settings, database, scratch, tell)
    except BaseException:
        if is_new:
            database.unlink(missing_ok=True)
            Path(f"{database}.wal").unlink(missing_ok=True)
        raise


def _run_dbt(settings: Mapping[str, Any], database: Path, scratch: str, tell: Callable[[str], None]) -> None:
    """In its own process, since dbt keeps the database locked until it exits."""
    project = str(project_folder())
    variables = json.dumps(
        {f"tarelift_{name}": value for name, value in settings.items()}, default=str, ensure_ascii=False
    )
    # -P keeps a user's own `dbt` folder or `random.py` from being imported.
    command = [sys.executable, "-P", "-c", "from dbt.cli.main import cli; cli()", "run", "--vars", variables]
    command += [
        "--project-dir",
        project,
        "--profiles-dir",
        project,
        "--target-path",
        scratch,
        "--log-path",
        scratch,
    ]
    command += ["--log-format", "json", "--log-level-file", "none", "--no-use-colors", "--no-write-json"]
    # DBT_TARGET and the like are meant for the user's other projects.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    environment["TARELIFT_DATABASE"] = str(database.resolve())
    failures, stray = [], []
    with subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            try:
                event = json.loads(line)
                kind, message = event["info"]["name"], event["info"]["msg"]
            except (ValueError, KeyError, TypeError):
                stray.append(line)
                continue
            if kind == "LogStartLine" and (stage := _STAGES.get(event["data"]["node_info"]["node_name"])):
                tell(stage)
            elif kind in _NEWS:
                tell(message)
            elif kind in _FAILURES:
                failures.append(_WRAPPING.sub("", message).strip())
    if process.returncode:
        raise InputError(
            failures[0] if failures else f"dbt stopped with code {process.returncode}.\n{''.join(stray)}"
        )
