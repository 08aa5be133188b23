"""What every Python model needs from the dbt run around it. No other module uses dbt's internals."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from duckdb import DuckDBPyRelation

from tarelift import demo
from tarelift.errors import InputError
from tarelift.settings import Settings, parse_settings


class Stopped(Exception):
    """dbt prints the traceback of whatever a model raises. A user's mistake needs only its message."""

    __module__ = "tarelift"
    __traceback__ = None


class _DbtConsole(logging.Handler):
    """Only dbt's own events reach its console and its log file."""

    def emit(self, record: logging.LogRecord) -> None:
        from dbt_common.events.base_types import EventLevel
        from dbt_common.events.functions import fire_event
        from dbt_common.events.types import Note

        level = EventLevel.WARN if record.levelno >= logging.WARNING else EventLevel.INFO
        fire_event(Note(msg=record.getMessage()), level=level)


@contextmanager
def stops_cleanly() -> Iterator[None]:
    """For a model's one call: dbt shows what it logs, and an `InputError` as its message alone."""
    logger, console = logging.getLogger("tarelift"), _DbtConsole()
    level, propagates = logger.level, logger.propagate
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(console)
    try:
        yield
    except InputError as error:
        raise Stopped(str(error)) from None
    finally:
        logger.removeHandler(console)
        logger.setLevel(level)
        logger.propagate = propagates


@dataclass(frozen=True)
class Run:
    """`relations` names the settings that point at a warehouse relation, not at files."""

    settings: Settings
    relations: frozenset[str]
    is_demo: bool


def read_run(staged_settings: DuckDBPyRelation) -> Run:
    text, relations, is_demo = staged_settings.select("settings", "relations", "is_demo").fetchall()[0]
    given = json.loads(text)
    if is_demo:
        given = {f"tarelift_{name}": value for name, value in demo.SETTINGS.items()} | given
    return Run(parse_settings(given, prefix="tarelift_"), frozenset(json.loads(relations)), is_demo)


def has_flag(name: Literal["EMPTY", "FULL_REFRESH"]) -> bool:
    """From dbt itself, since a partial run may not have rebuilt a model that held it."""
    from dbt.flags import get_flags

    return bool(getattr(get_flags(), name, False))


def read_public_tables(invocation: DuckDBPyRelation) -> dict[str, dict[str, Any]]:
    """By name, each table's `relation`, its `description`, and those of its `columns`."""
    return json.loads(invocation.select("public_tables").fetchall()[0][0])
