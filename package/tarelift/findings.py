"""Every verdict that `tarelift__findings` can hold, under its stable code."""

from typing import NamedTuple


class Finding(NamedTuple):
    """Where a `status` column gives a finding, it has the words of `message`."""

    message: str
    advice: str | None = None
    severity: str = "warning"


_ADD_PLACEBOS = "Add A/A tests, or runs of the same method where nothing changed."
_USE_ADJUSTED = "Use the adjusted and shrunk numbers, which allow for it."
_LIKE_DESIGN = "Give it placebos of its own design."
_MORE_DRAWS = "Raise `pymc_draws`, or choose priors that the exact engine takes."

FINDINGS = {
    # Each placebo group that serves an experiment has one of these five.
    "biased": Finding("the placebos are shifted from the truth", _USE_ADJUSTED),
    "overconfident": Finding("raw intervals miss the truth too often", _USE_ADJUSTED),
    "may_be_biased": Finding("the placebos may be shifted from the truth", _ADD_PLACEBOS, "info"),
    "no_sign_of_bias": Finding("the placebos show no clear bias", None, "info"),
    "not_checked": Finding("bias was not measured", _ADD_PLACEBOS),
    # How a group was adjusted.
    "no_placebos": Finding("not adjusted: no placebos", _ADD_PLACEBOS, "info"),
    "placebos_without_scale": Finding(
        "not adjusted: placebos are exact and have no standard error", "Give them standard errors."
    ),
    "sampling_failed": Finding("not adjusted: sampling failed", _MORE_DRAWS),
    "not_converged": Finding("sampling failed to converge", _MORE_DRAWS),
    "priors_only": Finding("priors only: no placebos", _ADD_PLACEBOS, "info"),
    "borrowed": Finding("borrowed from other groups: no placebos", _ADD_PLACEBOS, "info"),
    "identical_placebos": Finding("identical placebos, counted once", "Look for a repeated row."),
    "overlapping_placebos": Finding(
        "placebos overlap in time, so only some are used", "Give windows that share no day."
    ),
    "few_placebos": Finding("few placebos", _ADD_PLACEBOS),
    "too_few_for_flat": Finding("default priors: too few placebos for flat ones", _ADD_PLACEBOS),
    "drifting_placebos": Finding("placebos drift with their date", "Add `date` to `bias_covariates`."),
    "unpaired_placebos": Finding(
        "some placebos could not be paired", "Check `paired_with`, and give standard errors."
    ),
    "insensitive_method": Finding("positive controls barely show their effect", "Check the method."),
    # Single experiments.
    "quieter_placebos": Finding("unlike its placebos: they are much quieter", _LIKE_DESIGN),
    "noisier_placebos": Finding("unlike its placebos: they are much noisier", _LIKE_DESIGN),
    "extrapolated": Finding("unlike its placebos: a covariate is far outside their range", _LIKE_DESIGN),
    "sample_ratio_mismatch": Finding(
        "the arms' sizes don't fit the split",
        "Look for units lost from one arm. If the split was meant, give `planned_share`.",
    ),
    # Corrections to a metric's shrunk numbers.
    "early_stopping": Finding(
        "tests that stopped when they were significant were allowed for",
        "Give earlier looks or `planned_std_error` for a surer correction.",
    ),
    "missing_losers": Finding(
        "tests that didn't win and were never recorded were allowed for", "Add the ones that are missing."
    ),
    "groups_differ": Finding(
        "effects differ by covariate, and were shrunk accordingly", "See `tarelift__effect_groups`.", "info"
    ),
    "related_metrics": Finding(
        "each experiment's other metrics were drawn on", "See `tarelift__metric_pairs`.", "info"
    ),
    "effects_follow_std_error": Finding(
        "the size of effects follows the standard error, and they were shrunk accordingly", None, "info"
    ),
    "errors_grow_with_lift": Finding(
        "standard errors that grow with the estimate were allowed for",
        "If these are relative lifts, set `estimates_are` to lifts.",
        "info",
    ),
    "noisy_std_errors": Finding("noisy standard errors were moderated", "Use more clusters.", "info"),
    "wild_errors": Finding(
        "errors as wild as the placebos' were allowed for", "Look for glitches in `tarelift__placebo_checks`."
    ),
    # Estimates made from a panel or from unit rows.
    "poor_fit": Finding(
        "the counterfactual fits poorly before treatment, so the interval is wider",
        "Look at `tarelift__panel_paths`. Add controls that are like the treated units.",
    ),
    "copied_rows": Finding(
        "exact copies of unit rows were counted once", "Look for a join that repeats rows."
    ),
    "units_in_two_arms": Finding(
        "units that are in several arms were left out", "Check how units were assigned and logged."
    ),
    "repeated_units": Finding("units have several rows, so the error is clustered by unit", None, "info"),
    "dominant_unit": Finding(
        "one unit makes over half of the estimate's variance", "Check that unit, or cap the outcome."
    ),
    # Backtests.
    "backtest_overstated": Finding(
        "gains came out smaller than predicted",
        "Expect less than the shrunk numbers. Look for effects that fade, or bias that no placebo shares.",
    ),
    "backtest_understated": Finding(
        "gains came out larger than predicted",
        "The shrunk numbers may be too cautious. Look for errors stated too large, or a change in the ideas.",
    ),
    "backtest_too_sure": Finding(
        "results fell outside their predicted intervals too often",
        "Take the intervals as too narrow. Add placebos, and look for effects that change with time.",
    ),
    "backtest_unclear": Finding("the total is outside its interval, but not by enough to fail", None, "info"),
    # Metrics.
    "too_few_experiments": Finding("not shrunk: fewer than 5 experiments", "Add earlier experiments."),
    "no_signal": Finding("no signal found", "Noise could explain these estimates. Run larger tests."),
    "no_wins": Finding("no wins", None, "info"),
    "wins_gain_nothing": Finding("wins add up to no gain", "Treat these wins as luck."),
    "only_launches": Finding("only launched experiments: add the rest", "Add those that didn't launch."),
    "simulated_data": Finding("the data are simulated", None, "info"),
    "hypothetical_launches": Finding(
        "hypothetical: no launches recorded", "Add `is_launched`, or set `primary_metric`.", "info"
    ),
}
# By the `verdict` of a backtest that failed, or that held although its total is outside the interval.
BACKTEST_CODES = {
    "overstated": "backtest_overstated",
    "understated": "backtest_understated",
    "too_sure": "backtest_too_sure",
    "holds": "backtest_unclear",
}


def status_of(*codes: str) -> str:
    return "; ".join(FINDINGS[code].message for code in codes) or "ok"
