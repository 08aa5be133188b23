"""The tables of placebos, findings and problems in the input."""

from tarelift.report.listings.listing import (
    GROUP_LINK,
    ID,
    METRIC,
    NOTE,
    OWN_NOTE,
    Listing,
    bounds,
    column,
    picture,
    with_interval,
    with_metrics,
    worded,
)
from tarelift.report.overview import VERDICTS, Overview
from tarelift.report.wording import level_name


def groups(level: float) -> Listing:
    mean = with_interval("Average bias", "bias_mean")
    return Listing(
        "bias",
        f"""placebo_group, metric, unit, is_lift, {worded("verdict", VERDICTS)} as finding, bias_mean,
        bias_mean_lower, bias_mean_upper, bias_sd, bias_sd_lower, bias_sd_upper, raw_coverage,
        held_out_coverage, n_placebos, n_served as n_estimates, model, {OWN_NOTE}""",
        "judged_groups as own",
        "group_rank",
        [
            *(column("name", "Method", "placebo_group", link=GROUP_LINK), METRIC),
            *(column("tag", "Finding", "finding"), mean, picture(adjusted=mean)),
            with_interval("Spread of bias", "bias_sd", kind="size"),
            column("share", f"Raw {level_name(level)} covers", "raw_coverage"),
            column("share", "Adjusted covers", "held_out_coverage"),
            column("count", "Placebos", "n_placebos"),
            column("count", "Estimates", "n_estimates"),
            NOTE | {"isBelow": True},
        ],
        {"metric": "Metric", "finding": "Finding"},
    )


def placebos(level: float) -> Listing:
    estimate = with_interval("Estimate", "estimate")
    return Listing(
        "placebo_checks",
        f"""placebo_id, placebo_group, metric, unit, is_lift, estimate, std_error, {bounds(level)},
        nullif(true_effect, 0) as true_effect, held_out_z, held_out_p_value,
        case when is_outlier then 'outlier' when not is_used then 'not used' end as flag""",
        "placebo_checks join judged_groups using (metric, placebo_group)",
        "not is_outlier, metric_rank, held_out_p_value, placebo_group, placebo_id, estimate, std_error",
        [
            column("name", "Placebo", "placebo_id"),
            *(column("name", "Method", "placebo_group", link=GROUP_LINK, isDull=True), METRIC),
            *(estimate, picture(placebo=estimate), column("effect", "Known effect", "true_effect")),
            *(column("plain", "Held-out z", "held_out_z"), column("tag", "Flag", "flag")),
        ],
    )


def inputs() -> Listing:
    titles = {
        "n_rows": "Rows read",
        "n_used": "Used",
        "n_superseded": "Replaced by a later snapshot",
        "n_set_aside": "Set aside",
        "n_warnings": "Warnings",
    }
    columns = [
        column("name", "Input", "input"),
        *(column("count", title, name) for name, title in titles.items()),
    ]
    return Listing("input_summary", "*", "(from input_summary where n_rows > 0)", "input", columns)


def issues() -> Listing:
    """Taking the rows of each reason in turn keeps a rare reason from being crowded out."""
    return Listing(
        "input_issues",
        """input, parse_filename(source) as source, line,
        case when line is null and input in ('experiments', 'placebos') then row_id end as data_row, n_rows,
        coalesce(experiment_id, placebo_id) as id, metric, cells, reason, fix,
        if(severity = 'warning', 'still used', 'set aside') as outcome""",
        """(
            select *, row_number() over (partition by reason order by input, source, row_id) as turn
            from input_issues
        )""",
        "input, source, row_id, reason, id",
        [
            *(column("name", "Source", "source"), column("ordinal", "Line", "line")),
            *(column("count", "Data row", "data_row"), column("count", "Rows", "n_rows", isDull=True)),
            column("name", "Id", "id"),
            column("name", "Metric", "metric", isDull=True),
            *(column("prose", title, title.lower()) for title in ("Cells", "Reason", "Fix")),
            column("tag", "Outcome", "outcome"),
        ],
        {"input": "Input", "reason": "Reason", "outcome": "Outcome"},
        "turn, reason",
        most=10_000,
    )


def findings(overview: Overview) -> Listing:
    of_launches = "('hypothetical_launches', 'no_wins', 'wins_gain_nothing')"
    return Listing(
        "findings",
        "severity, code, metric, placebo_group, experiment_id, variant, message, advice",
        f"""(
            select own.*, metric_rank, row_number() over (partition by code order by metric_rank, own) as turn
            from {with_metrics("findings")} where {overview.kind != "studies"} or code not in {of_launches}
        )""",
        "severity desc, experiment_id is not null, metric_rank, code, placebo_group, experiment_id, variant",
        [
            *(column("tag", "Severity", "severity"), METRIC),
            column("name", "Method", "placebo_group", link=GROUP_LINK),
            ID,
            *(column("prose", "Finding", "message", below="code"), column("prose", "Advice", "advice")),
        ],
        {"metric": "Metric", "severity": "Severity", "code": "Code"},
        "turn, code",
        most=10_000,
    )
