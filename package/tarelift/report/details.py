"""The rows behind each metric's charts and tables, cut down in SQL to what can be shown."""

from dataclasses import dataclass

from tarelift.errors import InputError
from tarelift.report.outputs import Outputs, Row

SIMEX_QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
MAX_PLACEBOS, MAX_EXPERIMENTS, MAX_COMPARED, MAX_TEAMS, MAX_PATHS = 60, 20, 10, 12, 6

_CHOSEN = "metric in (select unnest($metrics::text[]))"

# Ranks spread evenly from the lowest estimate to the highest, so that the sample keeps the group's shape.
_SAMPLE = """
with ranked as (
    select
        tests.*,
        row_number() over (peers order by estimate, name, std_error) - 1 as place,
        count(*) over peers as n
    from ({tests}) as tests
    semi join drawn_groups using (metric, placebo_group)
    window peers as (partition by metric, placebo_group)
)
from ranked
where n <= $most or place = 0 or place * ($most - 1) // (n - 1) > (place - 1) * ($most - 1) // (n - 1)
order by place
"""
_PLACEBOS = """
select metric, placebo_group, placebo_id as name, estimate - true_effect as estimate, std_error,
    true_effect != 0 as is_positive_control
from placebo_estimates
"""
_EXPERIMENTS = """
select metric, placebo_group, experiment_id as name, variant, estimate, std_error from experiment_estimates
where segment is null
"""

# Finding each metric's cut-off first spares a sort of every row.
_TOP_EFFECTS = """
with keyed as not materialized (
    select effects.*, modelled_as = 'log ratio' as is_lift, {key} as key
    from judged_effects as effects join metrics using (metric) where {chosen}
),
cutoffs as (
    select metric, max(key, $most)[-1] as cutoff from keyed group by all
),
kept as (
    from keyed join cutoffs using (metric) where key >= cutoff
    qualify row_number() over (partition by metric order by key desc, experiment_id, variant) <= $most
)
select kept.*, (metric, experiment_id, variant) in (
    select (metric, experiment_id, variant) from experiment_estimates where is_launched is not null
) as is_recorded
from kept
order by key desc, experiment_id, variant
"""

# The panels that claim the most, or the one that is asked for.
_PATHS = """
with drawn as (
    select metric, experiment_id, variant, list_contains(list(code), 'poor_fit') as is_poor_fit
    from (select distinct metric, experiment_id, variant from panel_paths)
    join effects using (metric, experiment_id, variant)
    left join findings using (metric, experiment_id, variant)
    where {chosen} and experiment_id = coalesce($only, experiment_id)
    group by metric, experiment_id, variant, raw_estimate
    qualify $most >= row_number() over (
        partition by metric order by abs(raw_estimate) desc, experiment_id, variant
    )
)
from panel_paths join drawn using (metric, experiment_id, variant)
order by experiment_id, variant, period_number
"""
_DRAWN_COVERAGE = "from calibration semi join drawn_groups using (metric, placebo_group) order by level"
_COVERAGE = """
select metric, level,
    weighted_avg(raw_coverage, n_placebos) as raw_coverage,
    weighted_avg(held_out_coverage, n_placebos) as held_out_coverage
from calibration where {chosen} group by all order by level
"""


@dataclass(frozen=True)
class Group:
    """A placebo group that is drawn. `placebos` and `experiments` are samples of `n`, in each row."""

    bias: Row
    placebos: list[Row]
    experiments: list[Row]
    coverage: list[Row]


@dataclass(frozen=True)
class Detail:
    """One metric. `summary` is its row of the overview, and `coverage` pools all of its groups."""

    summary: Row
    level: float
    groups: list[Group]
    coverage: list[Row]
    compared: list[Row]
    quantiles: list[Row]
    curves: list[Row]
    policies: list[Row]
    impact: list[Row]
    paths: list[Row]


def read_details(
    outputs: Outputs, summaries: list[Row], level: float, n_groups: int, only_group: str | None = None
) -> list[Detail]:
    """Follows `read_overview`. Each metric brings the `n_groups` placebo groups that rank first."""
    metrics = [summary.metric for summary in summaries]

    def read(table: str, where: str = "true", order: str = "all") -> dict[str, list[Row]]:
        query = f"from {table} where {_CHOSEN} and {where} order by {order}"
        return outputs.by_metric(query, metrics=metrics)

    parts: tuple[dict[str, list], ...] = (
        _read_groups(outputs, metrics, n_groups, only_group),
        outputs.by_metric(_COVERAGE.format(chosen=_CHOSEN), metrics=metrics),
        _top_effects(outputs, metrics, "if(higher_is_better, raw_estimate, -raw_estimate)", MAX_COMPARED),
        read("effect_quantiles", order="quantile"),
        read("simex_curves", f"round(quantile, 2) in {SIMEX_QUANTILES}", "quantile, noise_multiple"),
        read("launch_policies", order="alpha"),
        read("impact", "(team = 'all') != (period = 'all')", "period, n_launches desc, team"),
        read_paths(outputs, metrics, min(n_groups, MAX_PATHS)),
    )
    return [Detail(row, level, *(part.get(row.metric, []) for part in parts)) for row in summaries]


def read_paths(
    outputs: Outputs, metrics: list[str], most: int, only: str | None = None
) -> dict[str, list[Row]]:
    """Each metric's rows of `panel_paths`, for at `most` so many experiments."""
    return outputs.by_metric(_PATHS.format(chosen=_CHOSEN), metrics=metrics, most=most, only=only)


def list_effects(outputs: Outputs, metrics: list[str], most: int) -> dict[str, list[Row]]:
    """Each metric's largest likely effects, good or bad."""
    return _top_effects(outputs, metrics, "abs(coalesce(shrunk_mean, adjusted_mean, raw_estimate))", most)


def find_effects(outputs: Outputs, metric: str, ids: list[str]) -> list[Row]:
    """Follows `read_overview`. The rows of the given experiments, in that order."""
    rows = outputs.rows(
        "from judged_effects where metric = $metric and list_contains($ids::text[], experiment_id) "
        "order by list_position($ids::text[], experiment_id), variant",
        metric=metric,
        ids=ids,
    )
    if absent := set(ids) - {row.experiment_id for row in rows}:
        raise InputError(f"`{metric}` has no experiment `{min(absent)}`.")
    return rows


def list_groups(outputs: Outputs, metrics: list[str], most: int) -> dict[str, list[Row]]:
    """Each metric's placebo groups, the most biased first."""
    return outputs.by_metric(
        f"from judged_groups where {_CHOSEN} "
        "qualify row_number() over (partition by metric order by rank) <= $most order by rank",
        metrics=metrics,
        most=most,
    )


def _top_effects(outputs: Outputs, metrics: list[str], key: str, most: int) -> dict[str, list[Row]]:
    return outputs.by_metric(_TOP_EFFECTS.format(key=key, chosen=_CHOSEN), metrics=metrics, most=most)


def _read_groups(outputs: Outputs, metrics: list[str], most: int, only: str | None) -> dict[str, list[Group]]:
    outputs.rows(
        f"create or replace temp table drawn_groups as from judged_groups where {_CHOSEN} "
        "and n_placebos > 0 and placebo_group = coalesce($only, placebo_group) "
        "qualify row_number() over (partition by metric order by rank) <= $most",
        metrics=metrics,
        most=most,
        only=only,
    )
    parts = (
        outputs.by_metric(_SAMPLE.format(tests=_PLACEBOS), most=MAX_PLACEBOS),
        outputs.by_metric(_SAMPLE.format(tests=_EXPERIMENTS), most=MAX_EXPERIMENTS),
        outputs.by_metric(_DRAWN_COVERAGE),
    )
    groups: dict[str, list[Group]] = {}
    for bias in outputs.rows("from drawn_groups order by rank"):
        metric, name = bias.metric, bias.placebo_group
        rows = ([row for row in part[metric] if row.placebo_group == name] for part in parts)
        groups.setdefault(metric, []).append(Group(bias, *rows))
    return groups
