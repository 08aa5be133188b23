"""Lifts that stay sound where a mean is within its noise of zero.

There the delta method's error of the log ratio grows without bound, so that a collapse looks like no evidence
at all (the Hauck-Donner effect). The error is then taken from a test of the difference. Means that are five
errors from zero are left exactly as they are.
"""

import ibis
from ibis.expr.types import BooleanValue, NumericValue

from tarelift.estimates import formulas
from tarelift.estimates.formulas import Arm, Effect, Steps, blend, ramp
from tarelift.settings.reading import EffectScale

# No prior pulls back an estimate that is this many errors from zero, so a narrower error would gain nothing.
_DECISIVE = 12
# A mean is only slightly negative within this many of its errors, and this share of the other arm's mean.
_SLIGHT_ERRORS, _SLIGHT_SHARE = 3, 0.25


def compare_means(steps: Steps, control: Arm, treatment: Arm, scale: EffectScale) -> Effect:
    """As `formulas.compare`, mended near zero."""
    if scale == "difference":
        return formulas.compare(control, treatment, scale)
    old, old_noise, new, new_noise = steps.keep(*control[:2], *treatment[:2])
    old_error, new_error = formulas.root(old_noise), formulas.root(new_noise)
    is_positive = _may_be_positive(old, old_error, new) & _may_be_positive(new, new_error, old)
    # Raising both arms alike keeps their difference, and so its sign.
    shift = ibis.greatest(_shortfall(old, old_error), _shortfall(new, new_error))
    (shift,) = steps.keep(is_positive.ifelse(shift, 0))
    old, new = old + shift, new + shift
    lift, error, is_ratio = steps.keep(*formulas.compare(Arm(old, old_noise), Arm(new, new_noise), "lift"))
    ratio = is_ratio.ifelse(1 + lift, None).nullif(0)
    log_ratio, log_error = steps.keep(formulas.log(ratio), error / ratio)
    slope = (lift.abs() > 1e-6).ifelse(log_ratio / lift, 1)
    tested = capped_error(log_ratio, log_error, slope * formulas.root(old_noise + new_noise) / old)
    error = (log_error > 0.2).ifelse(ratio * blend(log_error, tested, ramp(log_error, 0.2, 0.4)), error)
    effect = Effect(lift, steps.keep(error)[0], is_ratio)
    return effect if scale == "lift" else formulas.as_log_ratio(effect)


def mend_stated(steps: Steps, stated: Effect) -> Effect:
    """A stated lift hides its arms, so only a change of over sevenfold is touched.

    The test sets the change against twice the noise of the smaller arm, since the larger may be noisier.
    """
    lift, error, is_ratio = steps.keep(*stated)
    is_positive = (
        is_ratio & _may_be_positive(1 + lift, error, ibis.literal(1.0)) & (lift < 0) & (error < 0.25)
    )
    (lift,) = steps.keep(lift + is_positive.ifelse(_shortfall(1 + lift, error), 0))
    ratio = 1 + lift
    log_ratio, log_error = steps.keep(formulas.log(ratio), error / ratio.nullif(0))
    score = (ibis.greatest(ratio, 1 / ratio) - 1) / (2 * log_error)
    tested = capped_error(log_ratio, log_error, log_ratio.abs() / score)
    mended = ratio * blend(log_error, tested, ramp(log_ratio.abs(), 2, 3))
    error = (is_ratio & (log_ratio.abs() > 2) & (error > 0)).ifelse(mended, error)
    return Effect(lift, steps.keep(error)[0], is_ratio)


def capped_error(estimate: NumericValue, delta: NumericValue, tested: NumericValue) -> NumericValue:
    """The error that a test implies, but no further below the delta method's than makes it decisive."""
    return ibis.greatest(tested, ibis.least(delta, estimate.abs() / _DECISIVE))


def _may_be_positive(mean: NumericValue, error: NumericValue, other: NumericValue) -> BooleanValue:
    return (mean > -_SLIGHT_ERRORS * error) & (mean > -_SLIGHT_SHARE * other) & (mean + other > 0)


def _shortfall(mean: NumericValue, error: NumericValue) -> NumericValue:
    """What lifts a mean of under half its error onto a hyperbola that joins smoothly and stays positive."""
    return (mean < error / 2).ifelse(error**2 / 4 / (error - mean) - mean, 0)
