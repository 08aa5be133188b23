"""The `tarelift` command."""

import os
import re
import shutil
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

import tarelift
from tarelift.errors import InputError
from tarelift.report.answers.opening import as_text, read_opening
from tarelift.report.outputs import in_database, open_database
from tarelift.report.overview import read_overview
from tarelift.runners.sources_file import write_sources
from tarelift.runners.standalone import run_models

_SOURCES = ("experiments", "units", "panel")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _TextLoader(yaml.SafeLoader):
    """Leaves `1.10`, `007` and `no` as typed. Each setting then reads its own type from the text."""


for _kind in ("bool", "int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)


def main(arguments: Sequence[str] | None = None) -> None:
    given = _parser().parse_args(arguments)
    # A name that the terminal's encoding lacks must not fail a run that has worked.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # As an exception, a signal lets each step clean up after itself.
    usual = {stop: signal.signal(stop, lambda number, _: sys.exit(128 + number)) for stop in _STOP_SIGNALS}
    try:
        given.command(given)
    except (InputError, OSError) as error:
        sys.exit(f"tarelift: {error}")
    finally:
        for stop, handler in usual.items():
            signal.signal(stop, handler)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="tarelift", description="Find out what your experiments really did.")
    parser.add_argument("--version", action="version", version=tarelift.__version__)
    commands = parser.add_subparsers(required=True, title="commands")
    run, report, summary = (
        commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        for name, purpose in (
            ("run", "turn a file of experiments into a database and a report"),
            ("report", "write the report of a database"),
            ("summary", "print the main answers from a database"),
        )
    )
    run.set_defaults(command=_run)
    report.set_defaults(command=_report)
    summary.set_defaults(command=lambda given: _print_summary(given.database, given.schema))

    run.add_argument(
        "experiments",
        nargs="*",
        metavar="EXPERIMENTS",
        help="files, or warehouse:schema.table, with experiment_id, estimate and std_error",
    )
    run.add_argument(
        "--placebos",
        action="append",
        metavar="FILE",
        help="a file of A/A tests or other placebos; may be repeated",
    )
    run.add_argument("--demo", action="store_true", help="use simulated experiments and placebos")
    run.add_argument("--settings", type=Path, metavar="FILE", help="a YAML file of settings")
    run.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="one setting, such as columns.experiments.estimate=lift; may be repeated",
    )
    run.add_argument(
        "--database",
        type=Path,
        default=os.environ.get("TARELIFT_DATABASE", "tarelift.duckdb"),
        metavar="FILE",
        help="where the tables go (default: %(default)s)",
    )
    for reader in (report, summary):
        reader.add_argument(
            "database", type=Path, metavar="DATABASE", help="a DuckDB file with Tarelift's tables"
        )
        reader.add_argument("--schema", help="the schema to read, if several hold Tarelift's tables")
    for writer in (run, report):
        writer.add_argument(
            "--out",
            type=Path,
            default="report.html",
            metavar="FILE",
            help="where the report goes (default: %(default)s)",
        )
    _add_sources(commands.add_parser("sources", help="declare the tables in `write_to` as dbt sources"))
    return parser


def _add_sources(sources: ArgumentParser) -> None:
    sources.set_defaults(command=_sources)
    sources.add_argument("schema", metavar="SCHEMA", help="the schema that `write_to` names")
    sources.add_argument(
        "--out",
        type=Path,
        default="sources.yml",
        metavar="FILE",
        help="where the file goes (default: %(default)s)",
    )


def _run(given: Namespace) -> None:
    start = time.monotonic()

    def tell(news: str) -> None:
        print(f"{time.monotonic() - start:5.0f} s  {news}", file=sys.stderr)

    _check_out(given.out)
    # dbt would open a CSV or Parquet file as a database in memory, and the tables would be lost.
    if given.database.exists():
        open_database(given.database).close()
    settings = _settings(given)
    tell("Starting dbt")
    try:
        run_models(settings, given.database, tell)
    except InputError as error:
        raise InputError(_with_option(str(error))) from None
    tell("Writing the report\n")
    # The profile builds in `main`, whatever else the file holds.
    tarelift.write_report(given.database, given.out, "main")
    _print_summary(given.database, "main")
    print(f"The report is in {given.out.resolve()}")


def _with_option(message: str) -> str:
    """The models' messages name dbt vars. Say how the command line gives one."""
    for name in re.findall(r"`tarelift_(\w+)", message):
        if name not in ("experiments", "placebos"):
            example = "columns.experiments.estimate=YOUR_COLUMN" if name == "columns" else f"{name}=VALUE"
            return f"{message}\nOn the command line, add an option such as --set {example}"
    return message


def _report(given: Namespace) -> None:
    _check_out(given.out)
    tarelift.write_report(given.database, given.out, given.schema)
    print(f"The report is in {given.out.resolve()}")


def _sources(given: Namespace) -> None:
    write_sources(given.schema, given.out)
    print(f"The sources are in {given.out.resolve()}")


def _print_summary(database: Path, schema: str | None) -> None:
    with in_database(database, schema) as outputs:
        opening = read_opening(outputs, read_overview(outputs))
    print(as_text(opening, min(shutil.get_terminal_size((100, 0)).columns, 100)))
    print(f"\nThe tables are in {database.resolve()}")


def _check_out(out: Path) -> None:
    """A slip of the hand must not write the page over an input or the database."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, but --out is {out}. Give a name that ends in .html.")


def _settings(given: Namespace) -> dict[str, Any]:
    """The settings file, then each --set, then the files that the command names."""
    from tarelift.settings import parse_settings

    settings = _read_settings(given.settings) if given.settings else {}
    for assignment in given.set:
        _assign(settings, assignment)
    for role in ("experiments", "placebos"):
        if files := getattr(given, role):
            # Unlike `results.dat`, `./results.dat` can't be taken for a schema and a table.
            files = [os.path.join(os.curdir, name) if Path(name).is_file() else name for name in files]
            settings[role] = files[0] if len(files) == 1 else files
    parse_settings(settings)
    has_source = any(settings.get(name) for name in _SOURCES)
    if given.demo and (has_source or settings.get("placebos")):
        raise InputError("--demo brings its own data. Leave it out to use yours.")
    if not given.demo and not has_source:
        raise InputError("Name a file of experiments, as in `tarelift run experiments.csv`, or try --demo.")
    return settings


def _read_settings(path: Path) -> dict[str, Any]:
    settings = _parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold lines such as `interval_level: 0.95`.")
    return {str(name).removeprefix("tarelift_"): value for name, value in settings.items()}


def _assign(settings: dict[str, Any], assignment: str) -> None:
    name, has_value, text = assignment.partition("=")
    if not has_value:
        raise InputError(f"`--set {assignment}` has no value. Write NAME=VALUE, as in interval_level=0.95.")
    *parents, key = name.strip().removeprefix("tarelift_").split(".")
    for parent in parents:
        if not isinstance(settings.get(parent), dict):
            settings[parent] = {}
        settings = settings[parent]
    settings[key] = _parse_value(text.strip(), f"`--set {assignment}`")


def _parse_value(text: str, where: str) -> Any:
    """Only lists, maps and quoted text go to YAML, which would refuse a lone comma."""
    if text[:1] + text[-1:] in ("{}", "[]", '""', "''"):
        return _parse_yaml(text, where)
    return None if text.lower() == "null" else text


def _parse_yaml(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{where} is not valid YAML: {error}") from None
