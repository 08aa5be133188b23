"""One metric's part of the page: each chart, with what it shows and how to read it."""

from dataclasses import dataclass
from itertools import groupby

from tarelift.report import answers, charts
from tarelift.report.details import MAX_COMPARED, Detail, Group
from tarelift.report.drawing import Spec
from tarelift.report.outputs import Row
from tarelift.report.wording import arm, count, level_name, named, number, share, size


@dataclass(frozen=True)
class Panel:
    """`finding` says what this chart shows, and `guide` how any such chart is read."""

    title: str
    finding: str
    guide: str
    figure: Spec


def group_panels(detail: Detail, group: Group, is_pooled: bool) -> list[Panel]:
    """`is_pooled` asks for the calibration of all the metric's groups, where each one is too small."""
    bias, guide = group.bias, "A placebo's true effect is zero, so placebos that sit off zero show bias."
    for rows, noun in ((group.experiments, "experiments"), (group.placebos, "placebos")):
        if len(rows) < rows[0].n:
            guide += f" Shows {len(rows)} of {rows[0].n:,} {noun}, evenly spread."
    if any(row.is_positive_control for row in group.placebos):
        guide += " Positive controls are shown less their known effect."
    finding = answers.bias_finding(bias)
    panels = [Panel("Placebos beside the experiments", finding, guide, charts.forest(group, detail.level))]
    coverage = detail.coverage if is_pooled else group.coverage
    if any(row.raw_coverage is not None or row.held_out_coverage is not None for row in coverage):
        row = min(coverage, key=lambda row: abs(row.level - detail.level))
        parts = ((row.raw_coverage, "raw"), (row.held_out_coverage, "adjusted"))
        covered = " and ".join(f"{share(value)} when {stage}" for value, stage in parts if value is not None)
        pooled = f"all {count(detail.summary.n_placebos, 'placebo')} of this metric"
        whose = pooled if is_pooled else "these placebos"
        panels.append(
            Panel(
                "Do intervals hold the truth?",
                f"For {whose}, {level_name(row.level)} intervals cover {covered}.",
                "Under the dashed line, intervals miss too often. Each placebo is adjusted by the others.",
                charts.calibration(coverage),
            )
        )
    return panels


def estimates_panel(detail: Detail) -> Panel:
    metric, rows = detail.summary, detail.compared
    top = rows[0]
    best = top.adjusted_mean if top.shrunk_mean is None else top.shrunk_mean
    claim = f"{named(arm(top.experiment_id, top.variant))} claimed {number(top.raw_estimate, metric.is_lift)}"
    if top.shrunk_mean is None and not top.is_adjusted:
        finding = f"{claim}, and there is nothing to correct it by."
    else:
        finding = f"{claim}; the best guess at its true effect is {number(best, metric.is_lift)}."
    is_cut = metric.n_experiments > MAX_COMPARED
    title = f"The {len(rows)} best claims, corrected" if is_cut else "Each claim, corrected"
    guide = (
        f"Lines are {level_name(detail.level)} intervals."
        + " Adjusting removes bias." * top.is_adjusted
        + " Shrinking removes luck." * (top.shrunk_mean is not None)
    )
    return Panel(title, finding, guide, charts.estimates(rows, metric.is_lift))


def path_panels(detail: Detail) -> list[Panel]:
    panels = []
    for key, run in groupby(detail.paths, lambda row: (row.experiment_id, row.variant)):
        rows = list(run)
        finding = (
            f"{named(arm(*key))} was treated for {count(sum(row.is_treated for row in rows), 'period')}."
        )
        finding += " The fit before that is poor, so its interval is wider." * bool(rows[0].is_poor_fit)
        guide = "The lines should agree before treatment. In the shaded periods, the gap is the effect."
        panels.append(Panel("Observed against counterfactual", finding, guide, charts.path(rows)))
    return panels


def distribution_panels(detail: Detail) -> list[Panel]:
    if not detail.quantiles:
        return []
    metric = detail.summary
    spread = (
        f"True effects average {number(metric.effect_mean, metric.is_lift)}, with a standard deviation of "
        f"{size(metric.effect_sd, metric.is_lift)}."
    )
    if not metric.has_signal:
        spread = f"Noise alone could explain how much the estimates vary. {spread}"
    best = 0.95 if metric.higher_is_better else 0.05
    top = next(row for row in detail.quantiles if round(row.quantile, 2) == best)
    return [
        Panel(
            "Observed and true effects",
            spread,
            "Noise spreads estimates wider than the effects behind them. Steeper means narrower.",
            charts.distribution(detail),
        ),
        Panel(
            "How SIMEX removes the noise",
            f"The best 5% of estimates start at {number(top.observed, metric.is_lift)}; "
            f"the best 5% of true effects, at {number(top.effect, metric.is_lift)}.",
            "Each line is a percentile. Noise is added to see how it moves, and a fit that smooths "
            "over chance is followed back to no noise.",
            charts.simex(detail),
        ),
    ]


def policy_panel(detail: Detail) -> list[Panel]:
    if not detail.policies:
        return []
    metric = detail.summary
    details = answers.rule_details(metric)[:1] if answers.has_best_rule(metric) else []
    finding = " ".join([answers.best_rule(metric), *details])
    guide = "Further right is a looser test: more launches, and more duds. Point at a rule for its rates."
    return [Panel("Which launch rule pays", finding, guide, charts.policies(detail))]


def impact_panels(detail: Detail) -> list[Panel]:
    metric = detail.summary
    panels: list[Panel] = []
    for by, title in (("period", "Impact over time"), ("team", "Impact by team")):
        if metric.n_launches and (rows := charts.impact_rows(detail, by)):
            every = [row for row in detail.impact if getattr(row, by) != "all"]
            guide = f"Bars add up the effects of the {'wins' if metric.is_hypothetical else 'launches'}."
            if len(every) > len(rows):
                guide += f" Shows the {len(rows)} of {len(every):,} teams with the most."
            finding = answers.delivered(metric) if not panels else _leading_team(every, metric)
            panels.append(Panel(title, finding, guide, charts.impact(detail, by)))
    return panels


def _leading_team(rows: list[Row], metric: Row) -> str:
    if metric.shrunk_total is None:
        return ""
    top = (max if metric.higher_is_better else min)(rows, key=lambda row: row.shrunk_total)
    return f"{named(top.team)} likely delivered the most: {number(top.shrunk_total, metric.is_lift)}."


def key_figures(metric: Row) -> list[tuple[str, str]]:
    figures = (
        (metric.observed_win_rate, share, "of estimates are significant wins"),
        (metric.share_improving, share, "of experiments truly improve it"),
        (metric.false_win_rate, share, "of wins don't really help"),
        (metric.exaggeration_ratio, "{:.1f}\N{MULTIPLICATION SIGN}".format, "is how far wins overstate"),
        (metric.median_power, share, "is the typical test's power"),
    )
    return [(wording(value), meaning) for value, wording, meaning in figures if value is not None]
