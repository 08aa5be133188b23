"""Tarelift: what experiments really did, after their placebos and their own noise are allowed for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tarelift.errors import InputError

if TYPE_CHECKING:
    from tarelift import demo
    from tarelift.analysis import Analysis as Analysis
    from tarelift.api import analyze as analyze
    from tarelift.api import estimate_panel as estimate_panel
    from tarelift.api import estimate_units as estimate_units
    from tarelift.api import plan_panel as plan_panel
    from tarelift.report.notebook import plot_study as plot_study
    from tarelift.report.page import write_report as write_report
    from tarelift.study import simulation_study as simulation_study

__version__ = "0.1.0"

# Each name loads on first use, so that a command or a dbt model pays only for what it calls.
_HOMES = {
    "Analysis": "analysis",
    "analyze": "api",
    "estimate_panel": "api",
    "estimate_units": "api",
    "plan_panel": "api",
    "plot_study": "report.notebook",
    "simulation_study": "study",
    "write_report": "report.page",
}
__all__ = ["InputError", "demo", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"tarelift.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"tarelift.{name}")
    raise AttributeError(f"module 'tarelift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
