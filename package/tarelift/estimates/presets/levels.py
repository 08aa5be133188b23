"""Find out how many standard errors an export's interval spans, which none of them states."""

import ibis
from ibis.expr.types import BooleanValue, NumericValue

from tarelift.estimates import formulas
from tarelift.estimates.presets.export import Export, is_near

# As two-sided levels. Those of 80%, 90% and 98% are also one-sided ones of 90%, 95% and 99%.
_USUAL_CRITICAL_VALUES = [formulas.critical_value(level) for level in (0.8, 0.9, 0.95, 0.98, 0.99)]


def is_usual(critical: NumericValue) -> BooleanValue:
    return ibis.or_(*(is_near(critical, usual, 0.001) for usual in _USUAL_CRITICAL_VALUES))


def stated_critical(export: Export, is_one_sided: BooleanValue | None = None) -> NumericValue:
    """NULL where the user states no level."""
    level = export.level
    tail = (1 - level) / (2 if is_one_sided is None else is_one_sided.ifelse(1, 2))
    return export.keep(-formulas.quantile(export.keep(level.between(0.5, 1).ifelse(tail, None))[0]))[0]


def telling(p: NumericValue) -> NumericValue:
    """NULL where rounding, or the limits of floats, would move the score that a p-value implies."""
    is_rounded = p == p.round(6)
    return is_rounded.ifelse(p.between(0.01, 0.9), p.between(1e-10, 0.9999)).ifelse(p, None)


def implied_critical(
    export: Export, estimate: NumericValue, half_width: NumericValue, p: NumericValue
) -> NumericValue:
    """From a normal test and its interval. The test is one-sided if only that gives a usual level."""
    p, reach = export.keep(telling(p), half_width / estimate.abs().nullif(0))
    two_sided, one_sided = export.keep(*(reach * formulas.quantile(tail).abs() for tail in (p / 2, p)))
    is_one_sided = is_usual(one_sided) & ~is_usual(two_sided)
    if export.settings.p_value_alternative != "two_sided":
        return one_sided
    return export.keep(is_one_sided.ifelse(one_sided, two_sided))[0]
