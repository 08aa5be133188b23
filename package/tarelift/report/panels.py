"""Each chart of the page, with what it shows and how to read it."""

from dataclasses import dataclass

from tarelift.report import charts
from tarelift.report.answers import checks, launch_rule, launch_totals, placebo_verdicts
from tarelift.report.details import MAX_COMPARED, Detail, Group
from tarelift.report.drawing import Spec
from tarelift.report.outputs import Row
from tarelift.report.wording import amount, arm, chance, count, level_name, named, number, ranged, share


@dataclass(frozen=True)
class Panel:
    """`finding` says what this chart shows, and `guide` how any such chart is read."""

    title: str
    finding: str
    guide: str
    figure: Spec


def group_panels(group: Group, level: float) -> list[Panel]:
    guide, samples = "A placebo's true effect is zero, so placebos that sit off zero show bias.", []
    for rows, noun in ((group.experiments, "experiments"), (group.placebos, "placebos")):
        if rows and len(rows) < rows[0].n:
            samples.append(f"{len(rows)} of {rows[0].n:,} {noun}")
    if samples:
        guide += f" Shows {' and '.join(samples)}: an even spread, and the farthest out."
    if any(row.is_positive_control for row in group.placebos):
        guide += " Positive controls are shown less their known effect."
    finding = placebo_verdicts.finding(group.bias)
    farthest = min(group.placebos, key=lambda row: row.farness)
    if farthest.name and farthest.std_error and len(group.placebos) > 1:
        finding += (
            f" The farthest out is {named(farthest.name)}, by {farthest.distance:,.1f} standard errors."
        )
    panels = [Panel("Placebos beside the experiments", finding, guide, charts.forest(group, level))]
    if any(row.raw_coverage is not None or row.held_out_coverage is not None for row in group.coverage):
        row = min(group.coverage, key=lambda row: abs(row.level - level))
        parts = ((row.raw_coverage, "raw"), (row.held_out_coverage, "adjusted"))
        covered = " and ".join(f"{share(value)} when {stage}" for value, stage in parts if value is not None)
        panels.append(
            Panel(
                "Do intervals hold the truth?",
                f"Of {count(row.n_placebos, 'placebo')}, {level_name(row.level)} intervals cover {covered}.",
                "Under the dashed line, intervals miss too often. Each placebo is adjusted by the others.",
                charts.calibration(group.coverage),
            )
        )
    return panels


def estimates_panels(detail: Detail, is_neutral: bool) -> list[Panel]:
    if not detail.compared:
        return []
    metric, rows, top = detail.summary, detail.compared, detail.compared[0]
    claim = f"{named(arm(top.experiment_id, top.variant))} claimed {amount(top.raw_estimate, metric)}"
    if top.shrunk_mean is None and not top.is_adjusted:
        finding = f"{claim}, and there is nothing to correct it by."
    else:
        finding = f"{claim}. Corrected, it is {ranged(top, 'best')}."
    title = "Each estimate, corrected"
    if metric.n_estimates > MAX_COMPARED:
        extreme = ("highest" if metric.sign > 0 else "lowest") + " estimates" if is_neutral else "best claims"
        title = f"The {len(rows)} {extreme}, corrected"
    guide = (
        f"Lines are {level_name(detail.level)} intervals."
        + " Adjusting removes bias." * any(row.is_adjusted for row in rows)
        + " Shrinking removes luck." * (top.shrunk_mean is not None)
    )
    return [Panel(title, finding, guide, charts.estimates(rows))]


def path_panel(rows: list[Row]) -> Panel:
    first, n_treated = rows[0], sum(row.is_treated for row in rows)
    finding = (
        f"{named(arm(first.experiment_id, first.variant))} was treated for {count(n_treated, 'period')}."
    )
    finding += " The fit before that is poor, so its interval is wider." * bool(first.is_poor_fit)
    guide = "The lines should agree before treatment. In the shaded periods, the gap is the effect."
    return Panel("Observed against counterfactual", finding, guide, charts.path(rows))


def distribution_panels(detail: Detail) -> list[Panel]:
    if not detail.quantiles:
        return []
    metric = detail.summary
    spread = (
        f"True effects average {amount(metric.effect_mean, metric)}, with a standard deviation of "
        f"{amount(metric.effect_sd, metric, '-')}."
    )
    tail, side = (0.95, "highest") if metric.sign > 0 else (0.05, "lowest")
    top = next(row for row in detail.quantiles if round(row.quantile, 2) == tail)
    return [
        Panel(
            "Observed and true effects",
            spread if metric.has_signal else "Noise alone could explain how much the estimates vary.",
            "Noise spreads estimates wider than the effects behind them. Steeper means narrower.",
            charts.distribution(detail),
        ),
        Panel(
            "How SIMEX removes the noise",
            f"The {side} 5% of estimates start at {amount(top.observed, metric)}, and those of true effects "
            f"at {amount(top.effect, metric)}.",
            "Each line is a percentile. Noise is added to see how it moves, and a fit that smooths "
            "over chance is followed back to no noise.",
            charts.simex(detail),
        ),
    ]


def planning_panels(detail: Detail) -> list[Panel]:
    if not detail.policies:
        return []
    metric = detail.summary
    best = next((row for row in detail.plans if row.is_best), None)
    size = (
        "No size of test is expected to pay." if metric.has_signal else "There is too little signal to say."
    )
    if best:
        size = (
            f"Tests with {best.traffic_multiple:.3g} times the usual traffic earn most from fixed traffic. "
            f"Each has a {chance(best.prob_win)} chance of a significant win."
        )
        size += " Smaller ones may earn more still: set test_cost." * (best is detail.plans[0])
    return [
        Panel(
            "How large to make a test",
            size,
            "A larger test gains more, but the same traffic could have run several small ones.",
            charts.plans(detail),
        ),
        Panel(
            "Which launch rule pays",
            launch_rule.rule(metric) + f" {launch_rule.gains(metric)}" * launch_rule.pays(metric),
            "Further right is a looser test: more launches, and more duds.",
            charts.policies(detail),
        ),
    ]


def impact_panels(detail: Detail) -> list[Panel]:
    metric = detail.summary
    panels: list[Panel] = []
    for by, title in (("period", "Impact over time"), ("team", "Impact by team")):
        if metric.n_launches and (rows := charts.impact_rows(detail, by)):
            every = [row for row in detail.impact if getattr(row, by) != "all"]
            guide = f"Bars add up the effects of the {'launches' if metric.is_recorded else 'wins'}."
            if len(every) > len(rows):
                guide += f" Shows the {len(rows)} of {len(every):,} teams with the most."
            finding = _leading_team(every, metric) if panels else launch_totals.totals(metric)
            panels.append(Panel(title, finding, guide, charts.impact(detail, by)))
    return panels


def _leading_team(rows: list[Row], metric: Row) -> str:
    if metric.shrunk_total is None or not metric.has_signal:
        return ""
    top = max(rows, key=lambda row: metric.sign * row.shrunk_total)
    if metric.sign * top.shrunk_total <= 0:
        return "No team likely gained anything."
    return f"{named(top.team)} likely delivered the most: {amount(top.shrunk_total, metric)}."


def pair_panels(detail: Detail) -> list[Panel]:
    if not detail.pairs:
        return []
    name = named(detail.summary.metric)
    finding = f"No metric's effects clearly move with those on {name}."
    for row in detail.pairs:
        if row.effect_correlation_lower > 0 or row.effect_correlation_upper < 0:
            way = "with" if row.effect_correlation > 0 else "against"
            finding = (
                f"True effects on {named(row.other_metric)} move {way} those on {name}: they correlate at "
                f"{number(row.effect_correlation)}."
            )
            break
    guide = "A proxy is as good as the correlation of true effects. That of noise is shared luck."
    return [Panel("Which metrics move together", finding, guide, charts.pairs(detail))]


def backtest_panels(detail: Detail) -> list[Panel]:
    if not detail.backtests:
        return []
    rows = [row for row in detail.backtests if row.verdict]
    worst = min(rows, key=lambda row: (row.verdict == "holds", row.verdict == "near"), default=None)
    guide = "A forecast holds if its interval covers what was realised, which it never saw."
    finding = checks.backtest(worst) if worst else ""
    return [Panel("Forecasts against what happened", finding, guide, charts.backtests(detail))]


def key_figures(metric: Row) -> list[tuple[str, str]]:
    figures = (
        (metric.observed_win_rate, share, "of estimates are significant wins"),
        (metric.share_improving, share, "of experiments truly improve it"),
        (metric.false_win_rate, share, "of wins don't really help"),
        (metric.exaggeration_ratio, "{:.1f}\N{MULTIPLICATION SIGN}".format, "is how far wins overstate"),
        (metric.median_power if metric.has_signal else None, share, "is the typical test's power"),
    )
    return [(wording(value), meaning) for value, wording, meaning in figures if value is not None]
