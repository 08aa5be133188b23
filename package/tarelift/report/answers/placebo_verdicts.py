"""What the placebos show, in words that take no side on which direction is good."""

from collections import Counter

from tarelift.report.answers.answer import Answer, Line, address, on
from tarelift.report.outputs import Outputs, Row
from tarelift.report.overview import VERDICTS, Overview
from tarelift.report.wording import amount, count, level_name, listed, named, ranged, share, shorten

_QUESTION = "Which methods are biased?"
_MOST_METHODS, _MOST_OUTLIERS = 12, 3
_FAULTS = ("biased", "overconfident")
_ADD_PLACEBOS = "Add A/A tests, or runs of the same method where nothing changed, to measure bias."

# Each faulty method once, on the first metric if it is faulty there.
_FAULTY = """
select *, count(*) over same - 1 as n_elsewhere
from judged_groups where verdict in ('biased', 'overconfident', 'may_be_biased')
window same as (partition by placebo_group)
qualify row_number() over (same order by group_rank) = 1
order by group_rank
"""
_OUTLIERS = """
select placebo_checks.*, is_lift, unit, count(*) over () as n
from placebo_checks join judged_metrics using (metric) where is_outlier
order by metric_rank, held_out_p_value, abs(estimate - true_effect) desc, placebo_id limit $most
"""
_UNUSED = """
select reason, list(distinct metric order by metric) filter (metric is not null) as metrics, count(*) as n
from input_issues where input = 'placebos' and severity = 'error' group by all order by n desc, reason
"""
_ESTIMATES = """
select count(*) filter (not is_adjusted) as n_unadjusted,
    count(*) filter (0 not between raw_lower and raw_upper) as n_claims,
    count(*) filter (0 not between raw_lower and raw_upper and 0 between adjusted_lower and adjusted_upper)
        as n_overturned
from judged_effects
"""


def bias(outputs: Outputs, overview: Overview) -> Answer:
    scope, unused = overview.scope, outputs.rows(_UNUSED)
    (estimates,) = outputs.rows(_ESTIMATES)
    set_aside = [_set_aside(row) for row in unused[:1]]
    if not scope.n_placebos:
        cause = f"{count(sum(row.n for row in unused), 'placebo')} could not be used"
        headline = f"Unknown: {cause if unused else 'there are no placebos'}, so bias was not measured."
        lines = [Line("Estimates are adjusted by the bias priors alone.")]
        lines = lines * (estimates.n_unadjusted < scope.n_estimates) + (set_aside or [Line(_ADD_PLACEBOS)])
        more = (
            Line("See the rows", address("input"))
            if unused
            else Line("See the findings", address("findings"))
        )
        return Answer(_QUESTION, headline, lines, more, is_alarm=bool(unused))

    own, faulty = (
        outputs.rows("from judged_groups where metric_rank = 1 order by group_rank"),
        outputs.rows(_FAULTY),
    )
    lines = [_faulty_line(group, overview) for group in faulty[:_MOST_METHODS]]
    if len(faulty) > _MOST_METHODS:
        rest = count(len(faulty) - _MOST_METHODS, "more method shows", "more methods show")
        lines.append(Line(f"{rest} some sign of bias. Among so many, some do by chance.", address("bias")))
    sound = [group for group in own if group.verdict not in (*_FAULTS, "may_be_biased")]
    lines += [Line(finding(group, on(group, overview)), _address(group)) for group in sound[:2]]
    outliers = outputs.rows(_OUTLIERS, most=_MOST_OUTLIERS)
    lines += [Line(outlier(row, on(row, overview)), _address(row)) for row in outliers]
    if outliers and outliers[0].n > len(outliers):
        lines.append(Line(f"{outliers[0].n:,} placebos are outliers in all.", address("bias")))
    if estimates.n_overturned and overview.kind == "programme":
        lines.append(
            Line(
                f"{count(estimates.n_claims, 'raw interval excludes', 'raw intervals exclude')} zero. "
                "Once bias is allowed for, "
                f"{count(estimates.n_overturned, 'no longer does', 'no longer do')}."
            )
        )
    if estimates.n_unadjusted:
        unadjusted = count(estimates.n_unadjusted, "estimate has", "estimates have")
        lines.append(Line(f"{unadjusted} no placebos to adjust by.", address("bias", finding="not checked")))
    more = Line("See the placebos", address("bias"))
    return Answer(_QUESTION, _headline(own, faulty, overview), lines + set_aside, more)


def finding(group: Row, where: str = "") -> str:
    """What one group's placebos show."""
    name, placebos = _method(group) + where, count(group.n_placebos, "placebo")
    if group.verdict == "not_checked":
        return f"{name} could not be checked ({group.status})."
    shift = ranged(group, "bias_mean")
    if group.verdict == "too_few":
        return f"{name} has too few distinct placebos to tell. Its bias may be {shift}."
    if group.verdict == "overconfident":
        return (
            f"{name} is overconfident: its {level_name(group.level)} intervals hold the truth for only "
            f"{share(group.raw_coverage)} of {placebos}."
        )
    if group.verdict == "no_sign_of_bias":
        return f"{name} shows no clear bias. The shift in {placebos} is {shift}."
    verb = "reads" if group.verdict == "biased" else "may read"
    return (
        f"{name} {verb} too {'high' if group.bias_mean > 0 else 'low'}: the shift in {placebos} is {shift}."
    )


def outlier(placebo: Row, where: str = "") -> str:
    name = f"The placebo {named(placebo.placebo_id)}" if placebo.placebo_id else "A placebo without an id"
    miss = placebo.estimate - placebo.true_effect
    errors = f", or {abs(miss) / placebo.std_error:,.1f} standard errors" if placebo.std_error else ""
    return f"{name}{where} is an outlier: it is off by {amount(miss, placebo)}{errors}."


def _headline(own: list[Row], faulty: list[Row], overview: Overview) -> str:
    """`own` are the groups of the first metric."""
    n, where = Counter(group.verdict for group in own), on(overview.lead, overview)
    n_unknown, worst = n["not_checked"] + n["too_few"], own[0]
    clear = [group for group in own if group.verdict in _FAULTS]
    if len(clear) == 1:
        return f"{_method(worst)} is {VERDICTS[worst.verdict]}{where}, and the results here correct for that."
    if clear:
        faults = " or ".join(verdict for verdict in _FAULTS if n[verdict])
        return (
            f"{len(clear):,} of {len(own):,} methods are {faults}{where}. The results here correct for that."
        )
    if n["may_be_biased"]:
        return f"{_method(worst)} may be biased{where}."
    if n_unknown == len(own):
        cause = "there are too few placebos to tell" if n["too_few"] else "no placebo measures its bias"
        return f"Unknown{where}: {cause}."
    headline = f"The placebos{where} show no clear bias"
    if n_unknown:
        return f"{headline}, but {n_unknown:,} of {len(own):,} methods could not be checked."
    return headline + ", but those on other metrics do" * any(row.verdict in _FAULTS for row in faulty) + "."


def _faulty_line(group: Row, overview: Overview) -> Line:
    elsewhere = f" It shows signs of bias on {count(group.n_elsewhere, 'more metric')}." * bool(
        group.n_elsewhere
    )
    return Line(finding(group, on(group, overview)) + elsewhere, _address(group))


def _set_aside(unused: Row) -> Line:
    metrics = f" on {listed([named(metric) for metric in unused.metrics])}" if unused.metrics else ""
    text = f"{count(unused.n, 'placebo')}{metrics} {'was' if unused.n == 1 else 'were'} set aside"
    return Line(f"{text}: {shorten(unused.reason)}.", address("input"))


def _method(group: Row) -> str:
    return "The method" if group.placebo_group == "all" else named(group.placebo_group)


def _address(row: Row) -> str:
    return address("group", metric=row.metric, placebo_group=row.placebo_group)
