"""Run Tarelift's own dbt project, for someone who has files and no project of their own."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import yaml

from tarelift.dbt_project import project_folder
from tarelift.errors import InputError
from tarelift.report.outputs import open_database, refuse_if_in_use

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
            _discard(database)
        raise


def _discard(database: Path) -> None:
    """Unless another run, which also found no database, is filling it or has filled it."""
    with suppress(InputError):
        with open_database(database) as con:
            if con.sql("from duckdb_tables() where table_name = 'tarelift__history'").fetchall():
                return
        database.unlink()
        Path(f"{database}.wal").unlink(missing_ok=True)
        shutil.rmtree(f"{database}.tmp", ignore_errors=True)


def _without_jinja(value: Any) -> Any:
    """dbt renders the text in a var, but not its keys."""
    if isinstance(value, dict):
        return {key: _without_jinja(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_jinja(item) for item in value]
    return value.replace("{", "{{ '{' }}") if isinstance(value, str) else value


def _run_dbt(settings: Mapping[str, Any], database: Path, scratch: str, tell: Callable[[str], None]) -> None:
    """In its own process, since dbt keeps the database locked until it exits."""
    # In a file, because the system limits the length of an argument.
    variables = Path(scratch, "vars.yml")
    named = {f"tarelift_{name}": _without_jinja(value) for name, value in settings.items()}
    variables.write_text(yaml.safe_dump(named))
    # DBT_TARGET and the like are meant for the user's other projects.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    environment |= {"TARELIFT_DATABASE": str(database.resolve()), "TMPDIR": scratch}
    failures, stray = [], []
    with subprocess.Popen(
        # -P keeps a user's own `dbt` folder or `random.py` from being imported.
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()", variables],
        env=environment,
        start_new_session=True,
        stdin=subprocess.PIPE,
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
        refuse_if_in_use(database, "".join(failures))
        raise InputError(
            failures[0] if failures else f"dbt stopped with code {process.returncode}.\n{''.join(stray)}"
        )


def _serve() -> None:
    """The dbt process. However the command ends, its input closes, and then it and its workers stop."""

    def stop_with_command() -> None:
        os.read(0, 1)
        os.kill(0 if os.name == "posix" else os.getpid(), signal.SIGTERM)

    Thread(target=stop_with_command, daemon=True).start()
    from dbt.cli.main import cli

    variables, project = Path(sys.argv[1]), project_folder()
    places = [f"--project-dir={project}", f"--profiles-dir={project}"]
    places += [f"--target-path={variables.parent}", f"--log-path={variables.parent}"]
    logs = ["--log-format=json", "--log-level-file=none", "--no-use-colors", "--no-write-json"]
    sys.argv = ["dbt", "run", "--vars", variables.read_text(), *places, *logs]
    cli()
