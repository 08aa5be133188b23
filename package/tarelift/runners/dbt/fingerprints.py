"""What a metric's fit depends on. A metric is fitted again only when its fingerprint changes."""

import hashlib
import json
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

import tarelift
from tarelift.schema import EXPERIMENTS, PLACEBOS
from tarelift.settings import Settings
from tarelift.settings.nightly import NightlySettings
from tarelift.sql import identifier

LAYOUTS = {"experiments": EXPERIMENTS, "placebos": PLACEBOS}

# These say where the inputs are and how the night runs, and `metrics` is laid over the rest. Every other
# setting counts, so a new one can never leave a stale fit.
_NOT_OF_THE_FIT = {*LAYOUTS, "units", "panel", "columns", "metrics", *NightlySettings.model_fields}


@dataclass(frozen=True)
class Fingerprint:
    """The three hashes can be compared only under one `hash_scheme`. `launches_hash` covers which of the
    metric's rows the primary metric launches, and is empty unless `follows_primary`."""

    metric: str
    n_experiments: int
    n_placebos: int
    follows_primary: bool
    experiments_hash: str
    placebos_hash: str
    hash_scheme: str
    settings: str
    library_version: str
    launches_hash: str = ""

    def before_launches(self) -> "Fingerprint":
        return replace(self, launches_hash="")


def columns_of(role: str) -> str:
    return ", ".join(map(identifier, LAYOUTS[role].names))


def take_fingerprints(con: DuckDBPyConnection, used: str, settings: Settings) -> dict[str, Fingerprint]:
    """By metric, in order, and as yet without launches. `used` is a query for the rows in use."""
    # A sum ignores the rows' order. DuckDB's hash of several columns ends in an xor, so it is mixed again.
    totals = ", ".join(
        f"coalesce(sum(if(input = '{role}', hash(hash({columns_of(role)})), null)), 0)::varchar"
        for role in LAYOUTS
    )
    found = con.sql(f"""
        select metric, count_if(input = 'experiments'), count_if(input = 'placebos'),
            count_if(input = 'experiments' and is_launched is not null) = 0, {totals}
        from ({used}) group by metric order by metric
    """).fetchall()
    probe = con.sql("select hash('a text of some length', 0.1::double, date '2000-01-01', [true], null)")
    scheme, library = _digest(str((probe.fetchall(), *map(columns_of, LAYOUTS))).encode()), _library_version()
    fingerprints = {}
    for metric, n_experiments, n_placebos, lacks_launches, experiments, placebos in found:
        follows = lacks_launches and settings.primary_metric is not None
        own = settings.for_metric(metric).model_dump(
            mode="json",
            exclude=_NOT_OF_THE_FIT | (set() if follows else {"primary_metric"}),
            exclude_defaults=True,
        )
        text = json.dumps(own, sort_keys=True)
        fingerprints[metric] = Fingerprint(
            metric, n_experiments, n_placebos, follows, experiments, placebos, scheme, text, library
        )
    return fingerprints


def hash_launches(con: DuckDBPyConnection, used: str, launches: pa.Table) -> dict[str, str]:
    """By metric, a hash of those of its rows that are among the primary metric's `launches`."""
    query = f"""
        select metric, sum(hash(hash(experiment_id, variant)))::varchar
        from ({used}) semi join launches using (experiment_id, variant)
        where input = 'experiments' group by metric
    """
    return dict(con.from_arrow(launches).query("launches", query).fetchall())


def _library_version() -> str:
    """The release, then a digest of its code and of what it computes with: either can change alone."""
    code = [path.read_bytes() for path in sorted(Path(tarelift.__file__).parent.rglob("*.py"))]
    stack = [version(name).encode() for name in ("duckdb", "numpy", "pymc", "scipy")]
    return f"{tarelift.__version__}+{_digest(*code, *stack)}"


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]
