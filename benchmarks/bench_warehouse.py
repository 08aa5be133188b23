"""A million rows of `effects` written to Postgres, by Tarelift and by a bare COPY. Needs `make servers`."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

import tarelift
from benchmarks.measure import Result, best_of
from tarelift.runners.write_back import write_outputs
from tests.warehouses.servers import Server, postgres

_TABLE, _ROWS = "tarelift__effects", 1_000_000


def _make_effects(con: duckdb.DuckDBPyConnection) -> None:
    """The demo's rows over and over, with other ids and other last digits."""
    data = tarelift.demo.simulate()
    demo = tarelift.analyze(data.experiments, data.placebos, **tarelift.demo.SETTINGS).tables["effects"]
    con.register("demo", demo)
    numbers = [
        f"{field.name} * (1 + copy * 1e-7) as {field.name}" for field in demo.schema if field.type == "double"
    ]
    con.execute(f"""
        create table effects as
        select demo.* replace (experiment_id || '_' || copy as experiment_id, {", ".join(numbers)})
        from demo, range({_ROWS // len(demo) + 1}) as copies (copy) limit {_ROWS}
    """)


def _copy(server: Server, text: bytes) -> None:
    with server.connect() as con, con.cursor().copy("copy bare from stdin (format csv)") as copy:
        copy.write(text)


def run() -> Iterator[Result]:
    with postgres() as server, duckdb.connect() as con, TemporaryDirectory() as scratch:
        os.environ["TARELIFT_WAREHOUSE"] = server.url()
        _make_effects(con)
        con.table("effects").to_csv(path := f"{scratch}/effects.csv", header=False)
        text = Path(path).read_bytes()

        def write() -> None:
            write_outputs("results", {_TABLE: con.table("effects")})

        write()
        server.run(f"create table bare (like results.{_TABLE})")
        # COPY is given its text ready made and an empty table. Each side starts from a checkpoint.
        jobs = {
            "bare": ("truncate bare", lambda: _copy(server, text)),
            "into an empty table": (f"truncate results.{_TABLE}", write),
            "in place of last night's million": (f"vacuum results.{_TABLE}", write),
        }
        times: dict[str, list[float]] = {name: [] for name in jobs}
        for _ in range(3):
            for name, (setup, job) in jobs.items():
                server.run(setup, "checkpoint")
                times[name].append(best_of(1, job))
        assert server.run(f"select count(*) from results.{_TABLE}") == [(_ROWS,)]
    bare = min(times.pop("bare"))
    for name, seconds in times.items():
        yield Result(
            f"A million effects to Postgres, {name}", "time over COPY", min(seconds) / bare, at_most=1.5
        )
