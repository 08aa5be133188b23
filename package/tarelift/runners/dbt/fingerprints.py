"""What a metric's fit depends on. A metric is fitted again only when its fingerprint changes."""

import hashlib
import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from duckdb import DuckDBPyConnection

import tarelift
from tarelift.pipeline.metric_sets import drawn_on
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
    """The three hashes can be compared only under one `hash_scheme`. `launches_hash` covers what
    chooses the metric's launches, and is empty unless that is the primary metric."""

    metric: str
    n_experiments: int
    n_placebos: int
    experiments_hash: str
    placebos_hash: str
    hash_scheme: str
    settings: str
    library_version: str
    launches_hash: str


def columns_of(role: str) -> str:
    return ", ".join(map(identifier, LAYOUTS[role].names))


def take_fingerprints(con: DuckDBPyConnection, used: str, settings: Settings) -> dict[str, Fingerprint]:
    """By metric, in order. `used` is a query for the rows in use."""
    # A sum ignores the rows' order. DuckDB's hash of several columns ends in an xor, so it is mixed again.
    totals = ", ".join(
        f"coalesce(sum(if(input = '{role}', hash(hash({columns_of(role)})), null)), 0)::varchar"
        for role in LAYOUTS
    )
    found = con.sql(f"""
        select metric, count_if(input = 'experiments'), count_if(input = 'placebos'),
            count_if(input = 'experiments' and segment is null and is_launched is not null) = 0, {totals}
        from ({used}) group by metric order by metric
    """).fetchall()
    probe = con.sql("select hash('a text of some length', 0.1::double, date '2000-01-01', [true], null)")
    scheme, library = _digest(str((probe.fetchall(), *map(columns_of, LAYOUTS))).encode()), _library_version()
    inputs = {
        metric: (experiments, placebos, _in_force(settings, metric, lacks_launches))
        for metric, _, _, lacks_launches, experiments, placebos in found
    }
    fingerprints = {}
    for metric, n_experiments, n_placebos, lacks_launches, *_ in found:
        experiments, placebos, in_force = inputs[metric]
        sources = [inputs.get(name) for name in drawn_on(settings) if lacks_launches and name != metric]
        launches = _digest(str(sources).encode()) if sources else ""
        fingerprints[metric] = Fingerprint(
            metric, n_experiments, n_placebos, experiments, placebos, scheme, in_force, library, launches
        )
    return fingerprints


def _in_force(general: Settings, metric: str, lacks_launches: bool) -> str:
    settings, is_primary = general.for_metric(metric), metric == general.primary_metric
    unused = _NOT_OF_THE_FIT | (set() if lacks_launches or is_primary else {"primary_metric"})
    return json.dumps(settings.model_dump(mode="json", exclude=unused, exclude_defaults=True), sort_keys=True)


def _library_version() -> str:
    """The release, then a digest of its code and of what it computes with: either can change alone."""
    code = [path.read_bytes() for path in sorted(Path(tarelift.__file__).parent.rglob("*.py"))]
    stack = [version(name).encode() for name in ("duckdb", "numpy", "pymc", "scipy")]
    return f"{tarelift.__version__}+{_digest(*code, *stack)}"


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]
