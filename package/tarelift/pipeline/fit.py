"""Every fitted table from the two estimate tables: bias, then the distribution, then decisions."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import ThreadpoolController

from tarelift.effects.distribution import EffectDistribution
from tarelift.pipeline.adjustment import adjust
from tarelift.pipeline.decision_columns import decisions_table
from tarelift.pipeline.effect_columns import effects_table
from tarelift.pipeline.guardrail_rows import Guardrails
from tarelift.pipeline.indexing import index_estimates
from tarelift.pipeline.launch_rows import find_launches
from tarelift.pipeline.metric_fit import describe_metric
from tarelift.pipeline.metric_sets import Links
from tarelift.pipeline.related import Kin, Related
from tarelift.pipeline.sample_ratios import sample_ratio_findings
from tarelift.pipeline.segment_columns import segments_table
from tarelift.schema import TEXT
from tarelift.settings import Settings
from tarelift.tables.conversion import stack
from tarelift.tables.findings_table import backtest_findings, finding_rows, with_moves
from tarelift.tables.layouts import SCHEMAS


@dataclass(frozen=True)
class Fit:
    """`tables` follows `SCHEMAS`."""

    tables: dict[str, pa.Table]
    distributions: dict[str, EffectDistribution]
    kin: dict[str, Kin]
    traces: dict[tuple[str, str], Any]


# A threaded BLAS is slower on matrices this small, and its sums would depend on the thread count.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def fit_metrics(
    experiments: pa.Table,
    placebos: pa.Table,
    settings: Settings,
    links: dict[str, Links],
    wanted: Collection[str] | None = None,
) -> Fit:
    """Fit the `wanted` metrics, or all. The rows must include those of the metrics that they draw on, and
    no other metric changes their results. `links` come from `link_metrics`.

    The tables follow `EXPERIMENTS` and `PLACEBOS`, but may lack blank columns. Every row must be usable.
    """
    estimates = index_estimates(experiments, placebos, settings)
    adjustment, names = adjust(estimates), estimates.metrics
    is_launched, is_hypothetical = find_launches(adjustment)
    unwanted = set() if wanted is None else set(names) - set(wanted)
    related = Related(adjustment, links, is_launched)
    guardrails = Guardrails(adjustment, related)
    fits, kin = {}, {}
    present = np.unique(estimates.experiments.metric).tolist()
    for metric in related.in_turn([metric for metric in present if names[metric] not in unwanted]):
        fits[metric] = describe_metric(adjustment, related, guardrails, metric, bool(is_hypothetical[metric]))
        if found := related.kin(metric):
            kin[names[metric]] = found
    shrunk = (part for fit in fits.values() for part in fit.shrunk)
    tables = {"effects": effects_table(adjustment, shrunk, is_launched), **adjustment.tables}
    tables["segment_effects"] = segments_table(adjustment, tables["effects"], fits)
    tables["decisions"] = decisions_table(related, guardrails, tables["effects"], fits)
    for name in SCHEMAS.keys() - tables.keys():
        runs = [{"metric": names[m], **fit.runs[name]} for m, fit in fits.items() if name in fit.runs]
        tables[name] = stack(runs, SCHEMAS[name])
    subjects = pa.table(
        {"metric": pa.array([names[m] for m, fit in fits.items() for _ in fit.findings], TEXT)}
    )
    sizes = np.array([size for fit in fits.values() for size in fit.findings.values()], dtype=float)
    findings = with_moves(
        finding_rows([code for fit in fits.values() for code in fit.findings], subjects, sizes)
    )
    order = [(name, "ascending") for name in ("metric", "code")]
    tables["findings"] = pa.concat_tables(
        [
            findings,
            tables["findings"],
            sample_ratio_findings(estimates),
            backtest_findings(tables["backtests"]),
        ]
    ).sort_by(order)
    if unwanted:
        for name, table in tables.items():
            tables[name] = table.filter(~pc.field("metric").isin(unwanted))
    distributions = {names[m]: fit.distribution for m, fit in fits.items() if fit.distribution}
    return Fit({name: tables[name] for name in SCHEMAS}, distributions, kin, adjustment.traces)
