"""Say which column a table lacks."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from tarelift import schema
from tarelift.errors import InputError, suggest
from tarelift.estimates.presets.registry import PRESETS
from tarelift.estimates.shapes import Shape, arm_columns
from tarelift.io.cells import CellReader

_MAP_IT = "Name yours in `tarelift_columns`."
_MOST_LISTED = 20
_ERROR_HEADER = re.compile(
    r"(^|[\W_])(se|sem|std?\W?_?err\w*|standard.?errors?|p.?val(ue)?|ci|conf.(int|low|high))($|[\W_])", re.I
)


def refuse_incomplete(cells: CellReader, role: str, shape: Shape, headers: Mapping[str, str]) -> None:
    """Stop where the columns make no shape, or where an error that they seem to hold would be ignored."""
    spare = [header for header in cells.columns if header not in headers.values()]
    lacks_id = role == "experiments" and "experiment_id" not in headers
    if not (shape.errors or shape.arm_forms):
        _refuse_export(cells)
        if missing := _missing_from_nearest_shape(headers):
            also = " It needs an `experiment_id` too." * lacks_id
            raise InputError(_no_column(missing, cells, spare) + also)
        for header in spare:
            if _ERROR_HEADER.search(header) or get_close_matches(header.lower(), ["std_error"], cutoff=0.8):
                raise InputError(
                    f"There is no column `std_error` in {cells.label}, but `{header}` may hold the errors. "
                    f"{_MAP_IT} If it does not, rename it."
                )
    if lacks_id:
        raise InputError(_no_column("experiment_id", cells, spare))
    if shape.is_per_arm and "variant" not in headers:
        raise InputError(_no_column("variant", cells, spare))


def _refuse_export(cells: CellReader) -> None:
    for name, preset in PRESETS.items():
        if all(map(cells.find, preset.numbers)) and cells.settings.preset != name:
            raise InputError(f"The columns of {cells.label} are an export's. Set `tarelift_preset: {name}`.")


def _missing_from_nearest_shape(headers: Mapping[str, str]) -> str | None:
    """None for estimates alone, which placebos without standard errors are."""
    shapes = [("estimate",), *(("estimate", *form) for form in schema.ERROR_FORMS)]
    if "estimate" not in headers:
        shapes += [
            arm_columns(("n", *form), arms) for arms in (schema.ARMS, ("",)) for form in schema.ARM_FORMS
        ]
    nearest = max(shapes, key=lambda columns: (sum(name in headers for name in columns), -len(columns)))
    return next((name for name in nearest if name not in headers), None)


def _no_column(name: str, cells: CellReader, spare: list[str]) -> str:
    listed = ", ".join(f"`{header}`" for header in cells.columns[:_MOST_LISTED])
    listed += ", ..." * (len(cells.columns) > _MOST_LISTED)
    hint = suggest(name, spare) if get_close_matches(name, spare) else f"Its columns are {listed}."
    return f"There is no column `{name}` in {cells.label}. {hint} {_MAP_IT}"
