"""What single results show, where there is one experiment, a few, or a set of studies."""

from tarelift.report.answers.answer import Answer, Line, address, metric_name, on
from tarelift.report.outputs import Outputs, Row
from tarelift.report.overview import Overview
from tarelift.report.wording import arm, chance, count, listed, named, ranged, sentence

_MOST_LINES = 8

_CLEAR = """
select count(*) filter (direction != 0) as n_clear, count(*) filter (is_adjusted) as n_adjusted,
    count(*) filter (0 not between raw_lower and raw_upper) as n_claims
from judged_effects
"""


def one_experiment(outputs: Outputs, overview: Overview) -> Answer:
    """The first metric's best variant leads, and harm on any metric is named beside it."""
    (first,) = outputs.rows("from judged_effects order by metric_rank, sign * best desc, variant limit 1")
    rows = outputs.rows(
        "from judged_effects order by result != 'harms', metric_rank, sign * best desc, variant"
    )
    has_variants = len({row.variant for row in rows}) > 1
    others = [row for row in rows if row != first]

    def finding(row: Row) -> str:
        who, effect = named(row.variant) if has_variants else "It", ranged(row, "best")
        if not row.direction:
            return f"{who} had no clear effect on {metric_name(row)}: {effect}."
        return f"{who} clearly {'raised' if row.direction > 0 else 'lowered'} {metric_name(row)}: {effect}."

    headline, lines = finding(first), []
    if harms := [row for row in others if row.result == "harms"]:
        who = listed(list(dict.fromkeys(named(row.variant) for row in harms))) if has_variants else "It"
        headline += f" {who} harmed {listed(list(dict.fromkeys(map(metric_name, harms))))}."
    if first.is_running:
        lines.append(Line("It is still running, so this may change."))
    if first.result == "harms":
        good = "higher" if first.sign > 0 else "lower"
        lines.append(
            Line(f"That is harm, since {good} counts as better. higher_is_better sets the direction.")
        )
    if first.best != first.raw_estimate:
        lines.append(Line(f"Before correction, it claimed {ranged(first, 'raw_estimate', 'raw')}."))
    if first.prob_improves is not None:
        move = "an increase" if first.sign > 0 else "a decrease"
        lines.append(Line(f"The chance that the true effect is {move} is {chance(first.prob_improves)}."))
    lines += [Line(finding(row), _address(row)) for row in others[:_MOST_LINES]]
    lines += _rest(len(others))
    more = Line("See the experiment", _address(first))
    return Answer("What did the experiment do?", headline, lines, more, is_alarm=rows[0].result == "harms")


def decision(outputs: Outputs, overview: Overview) -> Answer | None:
    rows = outputs.rows(
        "from decisions where recommendation is not null order by expected_gain desc, variant limit $most",
        most=_MOST_LINES,
    )
    if not rows or not overview.scope.has_primary:
        return None
    chosen = min(rows, key=lambda row: ["launch", "keep running", "do not launch"].index(row.recommendation))
    name = f" {named(chosen.variant)}" * (len(rows) > 1 and chosen.recommendation == "launch")
    lines = [Line(sentence(f"{named(row.variant)}: " * (len(rows) > 1) + row.reason)) for row in rows]
    more = Line("See the decision", _address(chosen))
    return Answer("What is the decision?", f"{chosen.recommendation.capitalize()}{name}.", lines, more)


def studies(outputs: Outputs, overview: Overview) -> Answer:
    (found,), n = outputs.rows(_CLEAR), overview.scope.n_estimates
    headline = f"{found.n_clear:,} of {n:,} estimates {'is' if found.n_clear == 1 else 'are'} clear of zero"
    if found.n_adjusted:
        before = f"{found.n_claims:,} {'was' if found.n_claims == 1 else 'were'}"
        headline = f"With bias removed, {headline}. As given, {before}"
    rows = outputs.rows(
        "from judged_effects order by metric_rank, direction = 0, abs(best) desc, experiment_id, variant "
        "limit $most",
        most=_MOST_LINES,
    )
    lines = [Line(_before_and_after(row, overview), _address(row)) for row in rows] + _rest(n)
    question = f"What do the {'studies' if overview.kind == 'studies' else 'experiments'} show?"
    return Answer(question, f"{headline}.", lines, Line("See every estimate", address("experiments")))


def unshrunk(outputs: Outputs, overview: Overview) -> Answer | None:
    """With too few experiments for totals or rules to say much, each is read on its own."""
    return studies(outputs, overview) if overview.lead.effect_sd is None else None


def _before_and_after(row: Row, overview: Overview) -> str:
    name = named(arm(row.experiment_id, row.variant)) + on(row, overview)
    if row.best == row.raw_estimate:
        return f"{name}: {ranged(row, 'best')}."
    return f"{name}: {ranged(row, 'best')}, from {ranged(row, 'raw_estimate', 'raw')} as given."


def _rest(n: int) -> list[Line]:
    more = count(n - _MOST_LINES, "more estimate is", "more estimates are")
    return [Line(f"{more} in the table.", address("experiments"))] * (n > _MOST_LINES)


def _address(row: Row) -> str:
    return address("experiment", experiment_id=row.experiment_id, variant=row.variant, metric=row.metric)
