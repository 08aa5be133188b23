"""What every Python model needs from the dbt run around it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar

from duckdb import DuckDBPyRelation

from tarelift import demo
from tarelift.errors import InputError
from tarelift.settings import Settings, parse_settings

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Stopped(Exception):
    """dbt prints the traceback of whatever a model raises. A user's mistake needs only its message."""

    __module__ = "tarelift"
    __traceback__ = None


def stops_cleanly(call: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @wraps(call)
    def guarded(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        try:
            return call(*args, **kwargs)
        except InputError as error:
            raise Stopped(str(error)) from None

    return guarded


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
