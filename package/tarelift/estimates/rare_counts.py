"""Effects from counts, of which some may be few or zero.

Wald's error moves with the estimate, and vanishes or explodes at a count of zero. Few counts are therefore
compared on the arcsine scale, where noise does not depend on the rate:

    score = 2 (asin sqrt(treatment rate) - asin sqrt(control rate)) / sqrt(1 / treatment n + 1 / control n)

A small log ratio is this score times its error at the pooled rate. It then has mean zero where there is no
effect, however unequal the arms, and its weight in a fit does not depend on which arm was lucky.
"""

from typing import NamedTuple

import ibis
from ibis.expr.types import NumericValue

from tarelift.estimates import formulas
from tarelift.estimates.formulas import Effect, Steps, blend, ramp
from tarelift.estimates.near_zero import capped_error
from tarelift.settings.reading import EffectScale

# Wald's formulas take over as the smallest of the four counts of outcomes goes from one to the other.
_FEW, _MANY = 20, 50


class _Score(NamedTuple):
    """`old` and `new` are the padded rates, `null_error` is that of a difference at the `pooled` rate, and
    `is_clear` goes from 0 to 1 as the score leaves the range of chance."""

    value: NumericValue
    old: NumericValue
    new: NumericValue
    pooled: NumericValue
    null_error: NumericValue
    is_clear: NumericValue


def compare_counts(
    steps: Steps, n0: NumericValue, y0: NumericValue, n1: NumericValue, y1: NumericValue, scale: EffectScale
) -> Effect:
    """From the control's size and conversions, then the treatment's. NULL where they are no counts."""
    is_sound = y0.between(0, n0) & y1.between(0, n1) & (n0 >= 1) & (n1 >= 1) & (n0 + n1 < float("inf"))
    # Half an event stands in where neither arm has one, or neither has a failure.
    pooled, many = steps.keep(
        is_sound.ifelse(ibis.greatest(ibis.least(y0 + y1, n0 + n1 - 0.5), 0.5) / (n0 + n1), None),
        ramp(ibis.least(y0, n0 - y0, y1, n1 - y1), _FEW, _MANY),
    )
    old, new = steps.keep(
        *(is_sound.ifelse(_padded(*arm, pooled, n0 + n1), None) for arm in ((n0, y0), (n1, y1)))
    )
    value, null_error = steps.keep(
        2 * (new.sqrt().asin() - old.sqrt().asin()) / formulas.root(1 / n0 + 1 / n1),
        formulas.root(pooled * (1 - pooled) * (1 / n0 + 1 / n1)),
    )
    score = _Score(value, old, new, pooled, null_error, ramp(value.abs(), 3, 6))
    wald = formulas.compare(formulas.arm_from_counts(n0, y0), formulas.arm_from_counts(n1, y1), scale)
    if scale == "difference":
        few = wald.estimate, _difference_error(score, wald.estimate, n0, n1)
    else:
        # What a low count gets beyond a quarter is for the test's sake, and would understate a large ratio.
        before, after = (
            (y > 0).ifelse(ibis.least(rate, (y + 1 / 4) / n), rate)
            for rate, n, y in ((old, n0, y0), (new, n1, y1))
        )
        log_ratio, error = _log_ratio(steps, score, formulas.log(after / before), n0, n1)
        few = (log_ratio.exp() - 1, log_ratio.exp() * error) if scale == "lift" else (log_ratio, error)
    ends = steps.keep(*few, *wald[:2])
    estimate, error = ((many > 0).ifelse(blend(ends[i], ends[i + 2], many), ends[i]) for i in (0, 1))
    return Effect(estimate, error, ibis.literal(scale == "lift"))


def _padded(
    n: NumericValue, conversions: NumericValue, pooled: NumericValue, total: NumericValue
) -> NumericValue:
    events = _pad(conversions, n * pooled, n / total)
    return (conversions + events) / (n + events + _pad(n - conversions, n * (1 - pooled), n / total))


def _pad(count: NumericValue, expected: NumericValue, share: NumericValue) -> NumericValue:
    """A quarter takes the bias out of a count's square root. An eighth more, shared by the arms' sizes,
    favours neither and steadies its variance.

    A count far below what is expected gets up to a half, so that it turns significant about where the exact
    mid-p test does. Less is needed where hardly an event is expected. The slopes were chosen by enumerating
    all outcomes without an effect, for the least drift at under 3% of false wins.
    """
    return ibis.least(ibis.greatest(1 / 4 + share / 8, expected / 5 - count / 3), 0.5, expected / 4)


def _difference_error(
    score: _Score, difference: NumericValue, n0: NumericValue, n1: NumericValue
) -> NumericValue:
    """The pooled error, widened where a small arm's long tail would pass for significance."""
    size, old, new = score.value.abs(), score.old, score.new
    widened = ibis.greatest(score.null_error, difference.abs() / size.nullif(0))
    unpooled = formulas.root(old * (1 - old) / n0 + new * (1 - new) / n1)
    return blend(blend(score.null_error, widened, ramp(size, 1, 1.8)), unpooled, score.is_clear)


def _log_ratio(
    steps: Steps, score: _Score, of_rates: NumericValue, n0: NumericValue, n1: NumericValue
) -> tuple[NumericValue, NumericValue]:
    """The score measures only small log ratios, so large or clear ones move to the one `of_rates`."""
    old, new, error = score.old, score.new, score.null_error / score.pooled
    small, large = steps.keep(score.value * error, of_rates)
    # Where a small arm is the higher, the score overstates the ratio, and must give way sooner.
    is_large = (small.abs() > large.abs()).ifelse(ramp(small.abs(), 1, 2), ramp(small.abs(), 1, 4))
    (estimate,) = steps.keep(blend(small, large, ibis.greatest(is_large, score.is_clear)))
    delta = formulas.root((1 - old) / old / n0 + (1 - new) / new / n1)
    tested = (score.value.abs() > 1e-6).ifelse(estimate / score.value, error)
    return estimate, capped_error(estimate, delta, tested)
