"""The rows behind the charts, cut down in SQL to what can be drawn. Each reader follows `read_overview`."""

from dataclasses import dataclass
from itertools import groupby

from tarelift.errors import InputError
from tarelift.report.outputs import Outputs, Row

SIMEX_QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
MAX_PLACEBOS, MAX_EXPERIMENTS, MAX_FARTHEST, MAX_COMPARED, MAX_TEAMS = 60, 20, 5, 10, 12

_CHOSEN = "metric in (select unnest($metrics::text[]))"

# Ranks spread evenly from the lowest estimate to the highest keep the group's shape. The placebos that are
# farthest out, in standard errors, join them.
_SAMPLE = f"""
with ranked as (
    select
        tests.*,
        row_number() over (peers order by estimate, name, std_error) - 1 as place,
        row_number() over (peers order by is_outlier desc, distance desc, estimate, name) as farness,
        count(*) over peers as n
    from ({{tests}}) as tests
    semi join drawn_groups using (metric, placebo_group)
    window peers as (partition by metric, placebo_group)
)
from ranked
where n <= $most or place = 0 or place * ($most - 1) // (n - 1) > (place - 1) * ($most - 1) // (n - 1)
    or (distance is not null and farness <= if(is_outlier, $most, {MAX_FARTHEST}))
order by place
"""
_PLACEBOS = """
select metric, placebo_group, placebo_id as name, estimate - true_effect as estimate, std_error,
    true_effect != 0 as is_positive_control, is_outlier,
    abs(placebo_checks.estimate - true_effect) / coalesce(nullif(std_error, 0), 1) as distance
from placebo_checks
"""
_EXPERIMENTS = """
select metric, placebo_group, experiment_id as name, variant, raw_estimate as estimate,
    raw_std_error as std_error, false as is_outlier, null as distance
from effects where not is_holdout
"""

# Finding each metric's cut-off first spares a sort of every row.
_BEST_CLAIMS = f"""
with keyed as not materialized (
    select *, sign * raw_estimate as claim from judged_effects where {_CHOSEN} and not is_holdout
),
cutoffs as (
    select metric, max(claim, {MAX_COMPARED})[-1] as cutoff from keyed group by all
)
from keyed join cutoffs using (metric) where claim >= cutoff
qualify row_number() over (partition by metric order by claim desc, experiment_id, variant) <= {MAX_COMPARED}
order by claim desc, experiment_id, variant
"""

# The panels of the first metrics that claim the most, or the one that is asked for.
_PATHS = """
with drawn as (
    select metric, experiment_id, variant, list_contains(list(code), 'poor_fit') as is_poor_fit,
        row_number() over (order by metric_rank, abs(raw_estimate) desc, experiment_id, variant) as path_rank
    from (select distinct metric, experiment_id, variant from panel_paths)
    join judged_effects using (metric, experiment_id, variant)
    left join (select metric, experiment_id, variant, code from findings)
        using (metric, experiment_id, variant)
    where metric = coalesce($metric, metric) and experiment_id = coalesce($experiment, experiment_id)
    group by metric, experiment_id, variant, metric_rank, raw_estimate
)
from panel_paths join drawn using (metric, experiment_id, variant)
where path_rank <= $most order by path_rank, period_number
"""
_POOLED_COVERAGE = """
select level,
    weighted_avg(raw_coverage, n_placebos) as raw_coverage,
    weighted_avg(held_out_coverage, n_placebos) as held_out_coverage
from calibration where metric = $metric group by all order by level
"""


@dataclass(frozen=True)
class Group:
    """A placebo group. `placebos` and `experiments` are samples of `n`, in each row."""

    bias: Row
    placebos: list[Row]
    experiments: list[Row]
    coverage: list[Row]


@dataclass(frozen=True)
class Detail:
    """One metric. `summary` is its row of the overview."""

    summary: Row
    level: float
    compared: list[Row]
    quantiles: list[Row]
    curves: list[Row]
    policies: list[Row]
    plans: list[Row]
    impact: list[Row]
    pairs: list[Row]
    backtests: list[Row]


def read_details(outputs: Outputs, summaries: list[Row], level: float) -> list[Detail]:
    metrics = [summary.metric for summary in summaries]

    def read(table: str, order: str, where: str = "true") -> dict[str, list[Row]]:
        return outputs.by_metric(
            f"from {table} where {_CHOSEN} and {where} order by {order}", metrics=metrics
        )

    parts = (
        outputs.by_metric(_BEST_CLAIMS, metrics=metrics),
        read("effect_quantiles", "quantile"),
        read("simex_curves", "quantile, noise_multiple", f"round(quantile, 2) in {SIMEX_QUANTILES}"),
        read("launch_policies", "alpha"),
        read("plans", "traffic_multiple"),
        read("impact", "period, n_launches desc, team", "(team = 'all') != (period = 'all')"),
        read("metric_pairs", "abs(effect_correlation) desc, other_metric", "effect_correlation is not null"),
        read("judged_backtests", "check_name, holdout_id", "predicted_total is not null"),
    )
    return [Detail(row, level, *(part.get(row.metric, []) for part in parts)) for row in summaries]


def read_groups(
    outputs: Outputs, most: int, metric: str | None = None, name: str | None = None
) -> list[Group]:
    """The groups with placebos that rank first, of any metric and name unless one is given."""
    outputs.rows(
        "create or replace temp table drawn_groups as from judged_groups where n_placebos > 0 "
        "and metric = coalesce($metric, metric) and placebo_group = coalesce($name, placebo_group) "
        "order by group_rank limit $most",
        metric=metric,
        name=name,
        most=most,
    )
    parts = (
        outputs.rows(_SAMPLE.format(tests=_PLACEBOS), most=MAX_PLACEBOS),
        outputs.rows(_SAMPLE.format(tests=_EXPERIMENTS), most=MAX_EXPERIMENTS),
        outputs.rows("from calibration semi join drawn_groups using (metric, placebo_group) order by level"),
    )
    groups = {
        (bias.metric, bias.placebo_group): Group(bias, [], [], [])
        for bias in outputs.rows("from drawn_groups order by group_rank")
    }
    for field, rows in zip(("placebos", "experiments", "coverage"), parts, strict=True):
        for row in rows:
            getattr(groups[row.metric, row.placebo_group], field).append(row)
    return list(groups.values())


def read_pooled_coverage(outputs: Outputs, metric: str) -> list[Row]:
    return outputs.rows(_POOLED_COVERAGE, metric=metric)


def read_paths(
    outputs: Outputs, most: int, metric: str | None = None, experiment: str | None = None
) -> list[list[Row]]:
    """The rows of `panel_paths` for each of at `most` so many estimates."""
    rows = outputs.rows(_PATHS, most=most, metric=metric, experiment=experiment)
    return [list(path) for _, path in groupby(rows, lambda row: row.path_rank)]


def find_rows(
    outputs: Outputs, query: str, metric: str, ids: list[str], what: str = "experiment"
) -> list[Row]:
    """The query's rows for the given experiments, in that order."""
    rows = outputs.rows(
        f"from ({query}) where metric = $metric and list_contains($ids::text[], experiment_id)",
        metric=metric,
        ids=ids,
    )
    if absent := set(ids) - {row.experiment_id for row in rows}:
        raise InputError(f"`{metric}` has no {what} `{min(absent)}`.")
    return sorted(rows, key=lambda row: (ids.index(row.experiment_id), row.variant))
