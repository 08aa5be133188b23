"""Assemble the report: one HTML file that needs nothing else."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tarelift.report import row_charts
from tarelift.report.answers.opening import read_opening
from tarelift.report.listings import listings
from tarelift.report.outputs import Outputs, in_database
from tarelift.report.overview import read_overview
from tarelift.report.packing import pack, pack_listing
from tarelift.report.parts import Key, parts
from tarelift.report.rendering import render

MAX_BYTES = 9_900_000
# Of the room that is left, the share that the experiments may take, and then each other table in turn.
_EFFECTS_SHARE, _TABLE_SHARE = 0.9, 0.2


def write_report(database: Path | str, out: Path | str, schema: str | None = None) -> None:
    """Write the report of a DuckDB file, which is opened read-only.

    `schema` is needed only where several schemas hold Tarelift's tables.
    """
    with in_database(Path(database), schema) as outputs:
        write_page(outputs, Path(out))


def write_page(outputs: Outputs, out: Path) -> None:
    page = _render_page(outputs).encode()
    out.parent.mkdir(parents=True, exist_ok=True)
    # Written beside the old page and then swapped in, so that a failed write leaves that one whole.
    try:
        with TemporaryDirectory(prefix=".tarelift-", dir=out.resolve().parent) as scratch:
            draft = Path(scratch, out.name)
            draft.write_bytes(page)
            if out.exists():
                draft.chmod(out.stat().st_mode)
            draft.replace(out.resolve())
    except OSError as error:
        raise OSError(f"Can't write {out}: {error.strerror}.") from error


def _render_page(outputs: Outputs) -> str:
    overview = read_overview(outputs)
    tables = listings(outputs, overview)
    sizes = {
        name: outputs.rows(f"select count(*) as n from {own.source}")[0].n for name, own in tables.items()
    }
    values = {
        "opening": read_opening(outputs, overview),
        "overview": overview,
        "sizes": sizes,
        "blank_charts": row_charts.of_an_experiment(),
    }
    scripts = [_script(("plotly",), _packed_plotly())]
    room = MAX_BYTES - 1 - len(render("page.html", **values, scripts=scripts).encode())

    def add(key: Key, packed: str) -> bool:
        nonlocal room
        if fits := len(script := _script(key, packed)) <= room:
            scripts.append(script)
            room -= len(script)
        return fits

    for name, listing in tables.items():
        share = _EFFECTS_SHARE if name == "effects" else _TABLE_SHARE
        if sizes[name]:
            add(("table", name), pack_listing(outputs, listing, sizes[name], int(share * room)))
    for key, html in parts(outputs, overview):
        if not add(key, pack(html)):
            break
    return render("page.html", **values, scripts=scripts)


def _script(key: Key, packed: str) -> str:
    """As ASCII, whose length is its size."""
    return render("script.html", key=json.dumps(key), packed=packed)


@cache
def _packed_plotly() -> str:
    from plotly.offline import get_plotlyjs

    return pack(get_plotlyjs())
