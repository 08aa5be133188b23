"""What was wrong with the input, and what else the fits warn of."""

from tarelift.findings import BACKTEST_CODES
from tarelift.report.answers.answer import Answer, Line, address
from tarelift.report.answers.checks import HABITS
from tarelift.report.outputs import Outputs, Row
from tarelift.report.overview import VERDICTS, Overview
from tarelift.report.wording import count, named, shorten

# Far more than an input usually has. Only a reason that quotes its cell could make more.
_MOST_REASONS = 40

_REASONS = """
select input, severity, reason, min(fix) as fix, sum(n_rows)::bigint as n_rows,
    first({'line': line, 'cells': cells} order by source, row_id) as example
from input_issues group by input, severity, reason
order by list_position(['error', 'warning'], severity), sum(n_rows) desc, input, reason
"""
_WARNINGS = """
with found as (
    select code, message, advice,
        case when experiment_id is not null then 'experiment' when placebo_group is not null then 'method'
            else 'metric' end as noun,
        coalesce(experiment_id, nullif(placebo_group, 'all'), metric) as subject
    from findings where severity = 'warning' and code not in $told
)
select code, noun, min(message) as message, min(advice) as advice, min(subject) as first_subject,
    count(distinct subject) as n
from found group by all order by n desc, code, noun
"""
# The warnings that other answers give.
_TOLD = (
    *(*VERDICTS, *HABITS, *BACKTEST_CODES.values()),
    *("few_placebos", "too_few_experiments", "no_signal", "wins_gain_nothing"),
)


def problems(outputs: Outputs, overview: Overview) -> Answer:
    inputs = outputs.rows("from input_summary where n_rows > 0 order by input")
    reasons, warnings = outputs.rows(_REASONS), outputs.rows(_WARNINGS, told=list(_TOLD))
    headline = "No row was set aside, but there are warnings." if reasons or warnings else "Nothing."
    if n_set_aside := sum(tally.n_set_aside for tally in inputs):
        n_rows = sum(tally.n_rows for tally in inputs)
        headline = f"{n_set_aside:,} of {n_rows:,} rows {'was' if n_set_aside == 1 else 'were'} set aside."
    lines = [Line(_reason(row), address("input", reason=row.reason)) for row in reasons[:_MOST_REASONS]]
    if len(reasons) > _MOST_REASONS:
        lines.append(Line(f"There are {len(reasons) - _MOST_REASONS:,} more reasons.", address("input")))
    lines += [Line(_warning(row), address("findings", code=row.code)) for row in warnings]
    lines += [
        Line(
            f"{tally.input.capitalize()}: {tally.n_used:,} of {count(tally.n_rows, 'row')} used"
            + f", {tally.n_superseded:,} replaced by a later snapshot" * bool(tally.n_superseded)
            + "."
        )
        for tally in inputs
    ]
    return Answer("What was wrong with the input?", headline, lines, Line("See the input", address("input")))


def _reason(issue: Row) -> str:
    line, cells = issue.example["line"], issue.example["cells"]
    example = ": ".join(filter(None, [line and f"line {line}", cells and shorten(cells, 80)]))
    example = example and f" ({'as in ' * (issue.n_rows > 1)}{example})"
    rows = f"{count(issue.n_rows, 'row')} of {issue.input}{', still used' * (issue.severity == 'warning')}"
    return f"{rows}: {shorten(issue.reason, 300).rstrip('.')}{example}. {shorten(issue.fix or '', 300)}"


def _warning(found: Row) -> str:
    subject = named(found.first_subject) if found.n == 1 else count(found.n, found.noun)
    return f"A warning on {subject}: {found.message}. {found.advice or ''}"
