"""Make GrowthBook's arms say what its results do, less any prior and any sequential widening.

Neither can be taken as it is, and the export doesn't say which options were on:

    CUPED        the means are unadjusted, beside adjusted deviations and an adjusted lift
    a quantile   the deviation belongs to a count that is not exported, so only the interval gives the error
    a prior      the lift and the interval's squared width are both shrunk, by one weight
    sequential   the interval is wider, by a factor that the number of users sets

Each leaves its own mark on the two comparisons: of the lifts, and of the interval with the arms' error.
"""

from typing import NamedTuple

import ibis
from ibis.expr.types import BooleanValue, NumericValue

from tarelift.estimates import formulas
from tarelift.estimates.controls import COMPARISON
from tarelift.estimates.faults import Fault
from tarelift.estimates.presets.export import TEST_IDS, Export, finite, is_near
from tarelift.estimates.presets.levels import implied_critical, is_usual, stated_critical, telling

RESULTS = (
    *("percentChange", "percentChangeCILower", "percentChangeCIUpper"),
    *("percentChangePValue", "chanceToBeatControl"),
)
# GrowthBook's defaults: the level, a proper prior's variance, and the sequential test's tuning parameter.
_LEVEL, _PRIOR_VARIANCE, _TUNING = 0.95, 0.3**2, 5000
_CRITICAL = formulas.critical_value(_LEVEL)


class ExportedArm(NamedTuple):
    """`weight` is what one user adds to the mean's denominator."""

    n: NumericValue
    mean: NumericValue
    sd: NumericValue
    is_binary: BooleanValue
    weight: NumericValue = ibis.literal(1.0)


class _Lift(NamedTuple):
    """The arms' own lift with its error, and the platform's with its interval's half-width."""

    of_arms: NumericValue
    error: NumericValue
    stated: NumericValue
    half_width: NumericValue
    is_same: BooleanValue


def reconciled(
    export: Export, arm: ExportedArm, is_baseline: BooleanValue
) -> tuple[ExportedArm, list[Fault]]:
    keys = ["source", *COMPARISON]
    n0, mean0, sd0 = export.keep(*(export.across("max", part, keys, is_baseline) for part in arm[:3]))
    size = mean0.abs().nullif(0)
    noise, baseline_noise = export.keep(arm.sd**2 / arm.n.nullif(0), sd0**2 / n0.nullif(0))
    of_baseline = baseline_noise * (arm.mean / size) ** 2
    known = _KnownWidths(export, arm.n, n0)
    of_arms, error, difference_error = export.keep(
        (arm.mean - mean0) / size,
        formulas.root(noise + of_baseline).nullif(0) / size,
        formulas.root(noise + baseline_noise).nullif(0),
    )
    lift = _as_lift(export, of_arms, error, mean0, difference_error, known)
    estimate, factor, faults = _choose(export, lift, arm.is_binary, known)
    # Arms may need different factors. The baseline takes the least, and each of the others makes up the rest.
    least, is_rescaled = export.keep(
        export.across("min", factor, keys), export.across("any", factor != 1, keys)
    )
    least, factor = least.fill_null(1), ibis.coalesce(factor, least, 1)
    noise = factor**2 * noise + (factor**2 - least**2) * of_baseline.fill_null(0)
    # A ratio's total is its numerator's. A quantile's has nothing to do with it.
    weight = export["totalValue"] / (arm.n * arm.mean).nullif(0)
    mean, sd, weight = export.keep(
        (estimate != lift.of_arms).ifelse(mean0 + estimate * size, arm.mean),
        (is_rescaled & (arm.n > 0)).ifelse(formulas.root(noise * arm.n), arm.sd),
        ibis.ifelse(is_rescaled, 1, (weight > 0).ifelse(weight, None)),
    )
    return ExportedArm(arm.n, mean, sd, arm.is_binary, weight), faults


class _KnownWidths:
    """The critical values that an interval is likely to have."""

    def __init__(self, export: Export, n: NumericValue, baseline_n: NumericValue) -> None:
        level = export.level.fill_null(_LEVEL)
        alpha = level.between(0.5, 0.9999).ifelse(1 - level, 1 - _LEVEL)
        self._tail = -2 * alpha.ln()
        tuned = (n + baseline_n).nullif(0) * (self._tail + (1 + self._tail).ln()) / _TUNING
        self.fixed, self.sequential, self._df = export.keep(
            stated_critical(export).fill_null(_CRITICAL),
            self._of_sequence(formulas.log(1 + tuned)),
            ibis.greatest(ibis.least(n, baseline_n) - 1, 1),
        )

    def include(self, critical: NumericValue) -> BooleanValue:
        """Student's exceeds the normal one by about (1 + z²) / 4 df."""
        slack = 0.01 + (1 + self.fixed**2) / (3 * self._df)
        is_fixed = (critical / self.fixed - 1).between(-0.01, slack).fill_null(False)
        return is_fixed | is_usual(critical) | is_near(critical, self.sequential, 0.001)

    def sequential_by(self, p: NumericValue, lift: _Lift) -> NumericValue:
        """Under any tuning, since (half-width / lift)² = (spent - 2 log alpha) / (spent - 2 log p)."""
        reach, evidence = (lift.half_width / lift.stated.nullif(0)) ** 2, -2 * formulas.log(p.nullif(1))
        return self._of_sequence((self._tail - reach * evidence) / (reach - 1).nullif(0))

    def _of_sequence(self, spent: NumericValue) -> NumericValue:
        """Waudby-Smith and others' confidence sequence as gbstats has it, where spent = log(1 + N rho²)."""
        return formulas.root((spent > 0).ifelse((spent + self._tail) / (1 - (-spent).exp()), None))


def _as_lift(
    export: Export,
    of_arms: NumericValue,
    error: NumericValue,
    baseline: NumericValue,
    difference_error: NumericValue,
    known: _KnownWidths,
) -> _Lift:
    """Despite their names, the columns hold the kind of difference that was on the screen."""
    lower, upper = (finite(export[name]) for name in RESULTS[1:3])
    stated = export["percentChange"].fill_null((lower + upper) / 2)
    stated, half_width = export.keep(
        stated, ibis.coalesce((upper - lower) / 2, stated - lower, upper - stated).nullif(0)
    )
    relative = stated * baseline.sign()
    is_same, spans_lift, spans_difference = export.keep(
        (relative - of_arms).abs() <= 0.01 * ibis.least(error, half_width / 2),
        half_width / error,
        half_width / difference_error,
    )
    is_shrunk = is_near(relative, (spans_lift / _CRITICAL) ** 2 * of_arms, 0.001)
    is_absolute = known.include(spans_difference) & ~known.include(spans_lift) & ~is_shrunk
    (is_absolute,) = export.keep(~is_same & (is_absolute | is_near(stated, of_arms * baseline.abs(), 1e-6)))
    stated, half_width = export.keep(
        is_absolute.ifelse(stated / baseline.abs(), relative),
        is_absolute.ifelse(spans_difference * error, half_width),
    )
    is_same |= (stated - of_arms).abs() <= 0.01 * ibis.least(error, half_width / 2)
    # A scaled impact is in a unit that the export doesn't show, but has the arms' own score.
    score = of_arms * baseline.abs() / difference_error
    is_scaled = (~is_same & is_near(stated / half_width * known.fixed, score, 0.001)).fill_null(False)
    return _Lift(
        of_arms,
        error,
        *export.keep(
            is_scaled.ifelse(of_arms, stated),
            is_scaled.ifelse(known.fixed * error, half_width),
            is_same | is_scaled,
        ),
    )


def _choose(
    export: Export, lift: _Lift, is_binary: BooleanValue, known: _KnownWidths
) -> tuple[NumericValue, NumericValue, list[Fault]]:
    """The lift, the factor by which its error exceeds the arms', and what remains in doubt."""
    of_arms, error, stated, half_width, is_same = lift
    is_frequentist = export["percentChangePValue"].notnull()
    is_mean = is_near(export["totalValue"], export["users"] * export["perUserValue"], 1e-6)
    critical, is_sound = _critical_value(export, lift, is_mean, known)
    (factor,) = export.keep(half_width / critical / error)
    is_sound |= is_near(factor, 1.0, 0.001)
    # A Bayesian interval's level doesn't follow the setting for p-values.
    score = formulas.quantile(telling(export["chanceToBeatControl"])).abs().nullif(0)
    (posterior_sd,) = export.keep(
        is_frequentist.ifelse(None, (stated.abs() / score).nullif(0).fill_null(half_width / _CRITICAL))
    )
    weight, default_weight = export.keep((posterior_sd / error) ** 2, 1 - posterior_sd**2 / _PRIOR_VARIANCE)
    # People type a prior's mean, so it is round. One that CUPED's adjustment only seems to imply is not.
    (pull,) = export.keep((weight < 1).ifelse((stated - weight * of_arms) / (1 - weight), None))
    is_shrunk = (pull.abs() < 0.02 * of_arms.abs()) | (
        ((pull - pull.round(3)).abs() < 1e-9) & (pull.abs() < 1)
    )
    is_plain = (
        half_width.isnull()
        | error.isnull()
        | is_binary
        | (is_same & (is_sound | is_mean))
        | (is_shrunk & ((stated - of_arms).abs() > 1e-6 * error))
    )
    is_shrunk_quantile = (
        (default_weight > 0) & is_near(stated, default_weight * of_arms, 1e-6) & (of_arms != 0)
    )
    given, lower, upper = (finite(export[name]) for name in RESULTS[:3])
    is_off_centre = (2 * given - lower - upper).abs() > (upper - lower) / 10
    readings = (
        (is_plain, of_arms, ibis.ifelse(half_width.isnull(), None, 1.0), None),
        (is_off_centre, of_arms, 1.0, _OFF_CENTRE),
        (is_shrunk_quantile, of_arms, formulas.root(weight / default_weight), _INTERVAL_USED),
        (is_same, of_arms, factor, _INTERVAL_USED),
        (is_near(weight, default_weight, 1e-6), stated / weight, 1.0, None),
        # With several arms, CUPED's slope is each pair's, and the baseline's deviation only the last pair's.
        (is_near(factor, 1.0, 0.05), stated, factor, None),
        (is_sound, stated, 1.0, None),
        (weight.between(0.25, 1), stated / weight, 1.0, _PRIOR_ASSUMED),
        (factor.between(0.5, 2), stated, factor, _RESULT_USED),
        (ibis.literal(True), of_arms, 1.0, _IRRECONCILABLE),
    )
    (reading,) = export.keep(ibis.cases(*((own[0], at) for at, own in enumerate(readings))))
    estimate, factor = export.keep(
        *(reading.cases(*((at, own[part]) for at, own in enumerate(readings))) for part in (1, 2))
    )
    faults = [Fault(reading == at, *own[3]) for at, own in enumerate(readings) if own[3]]
    is_unchecked = half_width.isnull() & ((stated - of_arms).abs() > error / 10) & ~is_binary
    return estimate, factor, [*faults, Fault(is_unchecked, *_ARMS_USED)]


def _critical_value(
    export: Export, lift: _Lift, is_mean: BooleanValue, known: _KnownWidths
) -> list[ibis.Column]:
    """The interval's, and whether it confirms the arms' error."""
    p, (spans,) = export["percentChangePValue"], export.keep(lift.half_width / lift.error)
    tested = implied_critical(export, lift.stated, lift.half_width, p)
    (is_sound,) = export.keep(
        known.include(spans)
        | is_near(tested, spans, 0.01)
        | (p.notnull() & is_mean & spans.between(1, 6)).fill_null(False)
    )
    test = ["source", "variant", *TEST_IDS, "segment", "snapshot"]
    of_other_metrics = export.across("median", spans, test, is_sound)
    (is_fixed,) = export.keep(known.include(tested))
    is_sequential = (tested.notnull() & ~is_fixed) | ((p == 1) & (lift.stated != 0))
    critical = ibis.coalesce(
        (is_fixed | is_near(tested, of_other_metrics, 0.01)).ifelse(tested, None),
        is_sequential.ifelse(known.sequential_by(p, lift), None),
        of_other_metrics,
        is_sequential.ifelse(known.sequential, known.fixed),
    )
    return [export.keep(critical)[0], is_sound]


_DISAGREE = "GrowthBook's interval and its arms disagree"
_INTERVAL_USED = (
    f"{_DISAGREE} on the error",
    "The interval was used, which is right for a quantile. If its level is not 95%, set `tarelift_ci_level`. "
    "Sequential testing makes its error approximate.",
    "warning",
)
_PRIOR_ASSUMED = (
    f"{_DISAGREE}, as under both CUPED and a prior",
    "A prior with a mean of zero was undone. If yours has another, export the results without it.",
    "warning",
)
_RESULT_USED = (
    f"{_DISAGREE} on the lift and its error",
    "GrowthBook's lift and interval were used. If a prior shrank them, export the results without it.",
    "warning",
)
_ARMS_USED = (
    "GrowthBook's lift differs from that of its arms, and has no interval",
    "The arms were used. Under CUPED they understate the error, so export the interval too.",
    "warning",
)
_IRRECONCILABLE = (
    f"{_DISAGREE} beyond repair",
    "Export relative differences, without a prior and without sequential testing.",
    "error",
)
_OFF_CENTRE = (
    "percentChange is not the middle of its interval",
    "Give the three as GrowthBook wrote them, in one unit.",
    "error",
)
