"""What a metric's fit depends on. A metric is fitted again only when its fingerprint changes."""

import hashlib
import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

import tarelift
from tarelift.pipeline.metric_sets import Links, drawn_on
from tarelift.schema import EXPERIMENTS, PLACEBOS
from tarelift.settings import Settings
from tarelift.settings.joint import JointSettings
from tarelift.settings.nightly import NightlySettings
from tarelift.sql import identifier

LAYOUTS = {"experiments": EXPERIMENTS, "placebos": PLACEBOS}

# These say where the inputs are and how the night runs, and `metrics` is laid over the rest. Every other
# setting counts, so a new one can never leave a stale fit.
_NOT_OF_THE_FIT = {*LAYOUTS, "units", "panel", "columns", "metrics", *NightlySettings.model_fields}
_OF_SEVERAL = ("primary_metric", *JointSettings.model_fields)


@dataclass(frozen=True)
class Fingerprint:
    """The hashes can be compared only under one `hash_scheme`. `launches_hash` covers what chooses the
    metric's launches, and is empty unless that is the primary metric. `related_hash` covers the metrics
    that it draws on, and which variants it decides."""

    metric: str
    n_experiments: int
    n_placebos: int
    experiments_hash: str
    placebos_hash: str
    hash_scheme: str
    settings: str
    library_version: str
    launches_hash: str
    related_hash: str


def columns_of(role: str) -> str:
    return ", ".join(map(identifier, LAYOUTS[role].names))


def take_fingerprints(
    con: DuckDBPyConnection, used: str, settings: Settings, links: dict[str, Links]
) -> dict[str, Fingerprint]:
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
        metric: (experiments, placebos, _as_text(settings.for_metric(metric), *_OF_SEVERAL))
        for metric, _, _, _, experiments, placebos in found
    }
    fingerprints, primary = {}, settings.primary_metric
    for metric, n_experiments, n_placebos, lacks_launches, experiments, placebos in found:
        own, others = links.get(metric, Links()), drawn_on(metric, links, settings, follows_primary=False)
        follows = lacks_launches and primary not in (None, metric)
        launches = _digest(str([inputs.get(primary)]).encode()) if follows else ""
        read = [(name, inputs.get(name)) for name in sorted(others)]
        fingerprints[metric] = Fingerprint(
            metric,
            n_experiments,
            n_placebos,
            experiments,
            placebos,
            scheme,
            _in_force(settings.for_metric(metric), metric, own, others, lacks_launches),
            library,
            launches,
            _related_hash(
                con, read, [own, *(links.get(x, Links()) for x in settings.guardrails if own.decides)]
            ),
        )
    return fingerprints


def _related_hash(con: DuckDBPyConnection, read: list[Any], links: list[Links]) -> str:
    """`links` are the metric's own, then those of any guardrails that it decides by."""
    decided: Any = links[0].decided
    if decided is not None:
        total = "sum(hash(hash(experiment_id, variant, is_clear)))"
        decided = con.from_arrow(decided).aggregate(total).fetchall() if len(decided) else []
    return _digest(str((read, decided, [(x.neighbours, x.twins) for x in links])).encode())


def _in_force(settings: Settings, metric: str, links: Links, others: set[str], lacks_launches: bool) -> str:
    """Of the settings about several metrics, only those that bear on this one."""
    read = {metric, *others}
    known = {
        first: kept
        for first, given in settings.noise_correlations.items()
        if (kept := {second: value for second, value in given.items() if read >= {first, second}})
    }
    guardrails = {name: harm for name, harm in settings.guardrails.items() if links.decides or name == metric}
    unused = [] if links.decides else ["guardrail_chance"]
    if not lacks_launches and links.decided is not None and not len(links.decided):
        unused.append("primary_metric")
    return _as_text(
        settings.model_copy(update={"noise_correlations": known, "guardrails": guardrails}), *unused
    )


def _as_text(settings: Settings, *unused: str) -> str:
    given = settings.model_dump(mode="json", exclude=_NOT_OF_THE_FIT | {*unused}, exclude_defaults=True)
    return json.dumps(given, sort_keys=True)


def _library_version() -> str:
    """The release, then a digest of its code and of what it computes with: either can change alone."""
    code = [path.read_bytes() for path in sorted(Path(tarelift.__file__).parent.rglob("*.py"))]
    stack = [version(name).encode() for name in ("duckdb", "numpy", "pymc", "scipy")]
    return f"{tarelift.__version__}+{_digest(*code, *stack)}"


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]
