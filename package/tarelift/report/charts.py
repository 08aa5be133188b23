"""The charts. The page and notebooks draw the same ones."""

from collections.abc import Sequence
from itertools import cycle, groupby
from statistics import median
from statistics import quantiles as percentiles

from tarelift.report.answers.checks import CHECKS
from tarelift.report.details import MAX_TEAMS, Detail, Group
from tarelift.report.drawing import (
    ADJUSTED,
    INK,
    ODD,
    PLACEBO,
    RAW,
    SHADE,
    SHRUNK,
    Intervals,
    Spec,
    Values,
    axis,
    band,
    column,
    effect_axis,
    figure,
    hover,
    label,
    line,
    named_axis,
    points,
    rounded,
    trace,
)
from tarelift.report.filling import fill
from tarelift.report.outputs import Row
from tarelift.report.overview import USUAL_ALPHA, z_score
from tarelift.report.row_charts import CORRECTED, Series, side_by_side, stage_marks
from tarelift.report.wording import arm, count, level_name, number, share

_MOST_PAIRS, _MOST_NAMED = 12, 3


def forest(group: Group, level: float) -> Spec:
    """A group's experiments and placebos as given, over the bias that the placebos show.

    It has a blank for the experiment that is open."""
    bias, z, traces, start = group.bias, z_score(level), [], 0
    gap, odd = 1 + len(group.placebos) // 20, dict[int, Row]()
    kinds = (
        ("Experiment", group.experiments, [arm(row.name, row.variant) for row in group.experiments], RAW),
        ("Placebo", group.placebos, [row.name or "Placebo" for row in group.placebos], PLACEBO),
    )
    for kind, rows, names, colour in kinds:
        middle = column(rows, "estimate")
        lower, upper = (
            [row.std_error and row.estimate + side * z * row.std_error for row in rows] for side in (-1, 1)
        )
        places, size = range(start, start + len(rows)), 6 if len(rows) > 3 else 10
        marks = Intervals(names, middle, lower, upper, bias.is_lift).whiskers("y", colour)
        traces.append(points(kind + "s" * (len(rows) > 1), places, middle, colour, size=size) | marks)
        odd |= {place: row for place, row in zip(places, rows, strict=True) if row.is_outlier}
        start += len(rows) + gap
    outliers = points("Outliers", list(odd), column(odd.values(), "estimate"), ODD, "diamond", 11)
    traces.append(outliers | {"hoverinfo": "skip"})
    notes = [_pointer(place, row) for place, row in odd.items() if row.name and row.farness <= _MOST_NAMED]
    ends = [-1.5 * gap, start - 1]
    if bias.bias_mean is not None:
        outline = [bias.bias_mean_lower] * 2 + [bias.bias_mean_upper] * 2
        traces += [
            band("Average bias", ends + ends[::-1], outline, ADJUSTED)
            | {"legendgroup": "bias", "showlegend": False},
            line("Average bias", ends, [bias.bias_mean] * 2, ADJUSTED, legendgroup="bias", hoverinfo="skip"),
        ]
    if len(group.experiments) > 1:
        own = Series("This experiment", "raw_estimate", "raw", SHRUNK, "square")
        traces.append(stage_marks(own, "y", bias.is_lift) | {"x": [-0.75 * gap]})
    x = axis("Tests, in order of their estimates", showticklabels=False, showgrid=False, zeroline=False)
    y = effect_axis("Estimate", bias, range=_span(group.experiments + group.placebos, z))
    return figure(traces, x | {"range": ends}, y, annotations=notes)


def _pointer(place: int, placebo: Row) -> Spec:
    arrow = {"ax": -30, "ay": 0, "arrowcolor": ODD, "arrowwidth": 1, "standoff": 6}
    return {"x": place, "y": placebo.estimate, "text": label(placebo.name, 24), "xanchor": "right", **arrow}


def _span(tests: list[Row], z: float) -> Values:
    """Zero, every estimate and the usual interval. One very long interval must not flatten the rest."""
    longest = 2 * median(row.std_error or 0 for row in tests)
    ends = [0] + [
        row.estimate + side * z * min(row.std_error or 0, longest) for row in tests for side in (-1, 1)
    ]
    margin = 0.05 * (max(ends) - min(ends)) or 1
    return rounded([min(ends) - margin, max(ends) + margin])


def calibration(coverage: list[Row]) -> Spec:
    """How often intervals hold a placebo's true effect, against how often they should."""
    levels = column(coverage, "level")
    ends = [min(levels), 1]
    traces = [line("Ideal", ends, ends, PLACEBO, "dash", hoverinfo="skip")]
    for name, stage, colour in (("Raw", "raw", RAW), ("Adjusted, held out", "held_out", ADJUSTED)):
        covered = column(coverage, f"{stage}_coverage")
        if any(value is not None for value in covered):
            traces.append(line(name, levels, covered, colour, mode="lines+markers"))
    y = axis("Placebos covered", True, range=[-0.02, 1.03])
    return figure(traces, axis("Level of the interval", True), y)


def estimates(rows: list[Row]) -> Spec:
    """Rows of `judged_effects`, each raw, adjusted and shrunk. A stage that changes nothing is left out."""
    stages = [stage for stage in CORRECTED if any(getattr(row, stage.field) is not None for row in rows)]
    names = [arm(row.experiment_id, row.variant) for row in rows]
    return fill(side_by_side(stages, effect_axis("Effect", rows[0]), rows[0].is_lift), rows, names)


def pairs(detail: Detail) -> Spec:
    """How the true effects, and the noise, of the nearest other metrics correlate with this one's."""
    stages = (
        Series("True effects", "effect_correlation", "effect_correlation", SHRUNK, "diamond"),
        Series("Noise", "noise_correlation", None, PLACEBO, "circle"),
    )
    rows, x = detail.pairs[:_MOST_PAIRS], axis("Correlation", range=[-1.03, 1.03])
    return fill(side_by_side(stages, x, False), rows, column(rows, "other_metric"))


def backtests(detail: Detail) -> Spec:
    """What raw estimates promised and Tarelift predicted, beside what was then measured."""
    stages = (
        Series("Claimed", "claimed_total", None, RAW, "circle"),
        Series("Predicted", "predicted_total", "predicted", SHRUNK, "diamond"),
        Series("Realised", "realised_total", None, ADJUSTED, "square"),
    )
    metric, rows = detail.summary, detail.backtests[:MAX_TEAMS]
    chart = side_by_side(stages, effect_axis("Total", metric), metric.is_lift) | {"row_height": 44}
    return fill(chart, rows, [row.holdout_id or CHECKS[row.check_name] for row in rows])


def plans(detail: Detail) -> Spec:
    """What a test of each size would gain, by itself and for the traffic that it takes."""
    rows, metric = detail.plans, detail.summary
    sizes = column(rows, "traffic_multiple")
    traces = [
        line(name, sizes, column(rows, field), colour, mode="lines+markers")
        for name, field, colour in (
            ("One test", "expected_gain", ADJUSTED),
            ("For a usual test's traffic", "gain_per_traffic", SHRUNK),
        )
    ]
    best = [row for row in rows if row.is_best]
    traces.append(
        points("Best", column(best, "traffic_multiple"), column(best, "gain_per_traffic"), RAW, size=12)
    )
    ticks = {
        "tickvals": sizes[::4],
        "ticktext": [f"{size:.2g}\N{MULTIPLICATION SIGN}" for size in sizes[::4]],
    }
    x = axis("Traffic, as a multiple of the usual", type="log", **ticks)
    return figure(traces, x, effect_axis("Gain", metric, rangemode="tozero"))


def distribution(detail: Detail) -> Spec:
    """The cumulative distributions of the estimates and of the true effects."""
    rows, is_adjusted = detail.quantiles, any(row.is_adjusted for row in detail.compared)
    quantiles = column(rows, "quantile")
    outline = column(rows, "effect_lower") + column(rows, "effect_upper")[::-1]
    traces = [
        line("Observed", column(rows, "observed"), quantiles, ADJUSTED if is_adjusted else RAW),
        line("True", column(rows, "effect"), quantiles, SHRUNK),
        band(f"{level_name(detail.level)} band", outline, quantiles + quantiles[::-1], SHRUNK),
    ]
    return _cumulative(traces, detail.summary)


def methods(detail: Detail, fits: dict[str, Values], truth: Sequence[float] | None) -> Spec:
    """`fits` holds each method's quantiles of the true effects."""
    quantiles = column(detail.quantiles, "quantile")
    traces = [line("Observed", column(detail.quantiles, "observed"), quantiles, PLACEBO)]
    traces += [
        line(method, effects, quantiles, colour)
        for (method, effects), colour in zip(fits.items(), cycle((SHRUNK, ADJUSTED, RAW, ODD)))
    ]
    if truth is not None:
        traces.append(line("Truth", percentiles(map(float, truth), n=100), quantiles, INK, "dash"))
    return _cumulative(traces, detail.summary)


def _cumulative(traces: list[Spec], metric: Row) -> Spec:
    return figure(traces, effect_axis("Effect", metric), axis("Experiments at or below", True, range=[0, 1]))


def path(rows: list[Row]) -> Spec:
    """One experiment's rows of `panel_paths`. Treated periods are shaded."""
    periods, places, shades = column(rows, "period"), range(len(rows)), []
    for is_treated, run in groupby(places, lambda place: rows[place].is_treated):
        first, *_, last = 2 * list(run)
        shade = {"type": "rect", "x0": first - 0.5, "x1": last + 0.5, "yref": "paper", "y0": 0, "y1": 1}
        shades += [shade | {"fillcolor": SHADE, "layer": "below", "line": {"width": 0}}] * is_treated
    traces = []
    for name, colour, dash in (("Observed", RAW, "solid"), ("Counterfactual", ADJUSTED, "dash")):
        values = column(rows, name.lower())
        texts = (f"{label(period)}<br>{value:,.6g}" for period, value in zip(periods, values, strict=True))
        traces.append(line(name, places, values, colour, dash, **hover(texts)))
    return figure(traces, named_axis(periods, 6), axis("Outcome per treated unit"), shapes=shades)


def simex(detail: Detail) -> Spec:
    """Each percentile as noise is added, and its extrapolation to none."""
    traces, notes = [], []
    for order, (quantile, run) in enumerate(groupby(detail.curves, lambda row: row.quantile)):
        rows, percentile = list(run), f"{quantile * 100:.0f}th"
        above = [row for row in rows if row.noise_multiple >= 1]
        below = [row for row in rows if row.noise_multiple <= 1]
        parts = (
            ("Simulated", above, "simulated", ADJUSTED, "solid", 1),
            ("Fitted", above, "fitted", SHRUNK, "solid", 0.25),
            ("Extrapolated", below, "fitted", SHRUNK, "dot", 1),
        )
        for name, part, key, colour, dash, opacity in parts:
            curve = line(
                name, column(part, "noise_multiple"), column(part, key), colour, dash, opacity=opacity
            )
            traces.append(curve | {"legendgroup": name, "showlegend": order == 0, "hovertext": percentile})
        end = {"x": rows[-1].noise_multiple, "y": rows[-1].simulated}
        notes.append({**end, "text": percentile, "showarrow": False, "xanchor": "left", "font": {"size": 11}})
    ticks = {"tickvals": [0, 0.5, 1, 1.5, 2], "ticktext": ["0<br>true", "0.5", "1<br>observed", "1.5", "2"]}
    x = axis("Multiple of the noise", zeroline=False, range=[-0.03, 2.25], **ticks)
    return figure(traces, x, effect_axis("Effect", detail.summary), annotations=notes)


def policies(detail: Detail) -> Spec:
    """The gain from launching at each significance level, under that of the posterior rule."""
    is_lift = detail.summary.is_lift
    tests = [row for row in detail.policies if row.alpha is not None]
    (usual,) = (row for row in tests if row.alpha == USUAL_ALPHA)
    (posterior,) = (row for row in detail.policies if row.rule == "posterior")
    alphas = column(tests, "alpha")

    def described(rows: list[Row]) -> Spec:
        return hover(
            f"Gain {number(row.expected_gain, is_lift)}<br>Launches {label(share(row.launch_rate))}"
            f"<br>Of those, {label(share(row.false_launch_rate))} don't help"
            for row in rows
        )

    def gains(name: str, rows: list[Row], colour: str, dash: str = "solid") -> Spec:
        return line(name, alphas, column(rows, "expected_gain"), colour, dash) | described(rows)

    traces = [
        gains("Launch on p-value", tests, ADJUSTED) | {"mode": "lines+markers"},
        gains("On shrunk estimate", [posterior] * len(tests), SHRUNK, "dash"),
        points("Usual test", [usual.alpha], [usual.expected_gain], RAW, size=12) | described([usual]),
    ]
    x = axis("One-sided alpha", type="log", tickvals=[0.001, 0.005, USUAL_ALPHA, 0.1, 0.5])
    return figure(traces, x, effect_axis("Gain of a test", detail.summary, rangemode="tozero"))


def impact_rows(detail: Detail, by: str) -> list[Row]:
    """The totals of each `period`, or of each `team` with the most launches."""
    rows = [row for row in detail.impact if getattr(row, by) != "all"]
    return rows[:MAX_TEAMS] if by == "team" else rows


def impact(detail: Detail, by: str) -> Spec:
    """What launches claimed, beside what they likely delivered."""
    rows, is_lift = impact_rows(detail, by), detail.summary.is_lift
    titles = [f"{getattr(row, by)}, {count(row.n_launches, 'launch', 'launches')}" for row in rows]
    claimed, none = column(rows, "claimed_total"), [None] * len(rows)

    def bars(name: str, values: Values, colour: str) -> Spec:
        return trace("bar", name, range(len(rows)), values, marker={"color": colour})

    traces = [bars("Claimed", claimed, RAW) | Intervals(titles, claimed, none, none, is_lift).hover()]
    if detail.summary.shrunk_total is not None:
        total, lower, upper = (column(rows, f"shrunk_total{end}") for end in ("", "_lower", "_upper"))
        marks = Intervals(titles, total, lower, upper, is_lift).whiskers("y", INK)
        traces.append(bars("Likely delivered", total, SHRUNK) | marks)
    x = named_axis(column(rows, by), MAX_TEAMS)
    return figure(traces, x, effect_axis("Total", detail.summary), bargap=0.3)
