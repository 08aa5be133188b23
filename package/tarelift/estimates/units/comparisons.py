"""From the moments of unit rows to compared arms and their placebos."""

from itertools import compress

import ibis
import numpy as np
import pandas as pd
import pyarrow as pa

from tarelift.estimates.ledger import COPY, TEST, USED, Issue, Ledger, as_rows, details, missing
from tarelift.estimates.units.cuped import ARM, adjusted_arms, centred_sums, residuals
from tarelift.estimates.units.noise_correlations import noise_correlations
from tarelift.estimates.units.splits import N_BUCKETS, split_scores
from tarelift.schema import PRE_PERIOD, control_names
from tarelift.settings import Settings

_POOLED, _SPLITS = PRE_PERIOD, "aa_splits: "
# An arm this many standard errors from its control beforehand was not assigned as the others were.
_UNBALANCED_SCORE = 4
# Sound assignment passes each test of a metric's pre-period placebos, for a shift and for a spread, 98% of
# the time.
_SHIFTED_SCORE, _SPREAD_SCORE = 2.33, 2.05
# Among fewer units than this, one may well make half of the variance.
_MANY_UNITS = 50

_TOO_SMALL = Issue(
    "arm has fewer than 2 usable rows", "Give one row for each unit, not a summary of the arm."
)
_NO_CONTROL = Issue(
    "experiment has no single usable control arm", "Name the control arm in the setting `control_variant`."
)
_NO_TREATMENT = Issue("experiment has no usable arm but its control", "Add the other arms' rows.")
_NO_PRE = Issue(
    "pre-period value is missing or not a finite number",
    "None is needed: the experiment's mean stands in for it.",
    severity="warning",
)
_UNBALANCED = Issue(
    "arm differed from its control before the experiment, so only its own placebo serves it",
    "Check how units were assigned and logged.",
    severity="warning",
)
_REPEATS = Issue(
    "units repeat, so the standard error is clustered by unit",
    "None is needed, if each row is an event such as a session.",
    severity="warning",
)
_CROSSED = Issue("unit is in more than one arm", "Give each unit one arm, and an id that no other unit has.")


def compare_arms(moments: pa.Table, settings: Settings) -> pa.Table:
    """Rows in the layout `ROWS`, from the result of `summarise_units` for whole experiments."""
    ledger = Ledger(moments.to_pandas())
    cleaned = ledger.cells.groupby(TEST)[["n_copies", "n_crossed"]].sum()
    _set_aside(ledger, settings)
    if ledger.cells.empty:
        return as_rows(ledger.tallies)
    ledger.note(ledger.cells["n"], USED)
    ledger.note(ledger.cells["n_repeats"], _REPEATS)
    buckets = centred_sums(ledger.cells)
    ledger.cells = arms = adjusted_arms(buckets).join(cleaned, on=TEST)
    ledger.note((arms["n"] - arms["n_pre"]) * arms["has_pre"], _NO_PRE)

    # The two kinds never share a group: splits can't show assignment bias, and would dilute it.
    kind = settings.unit_design.placebos
    arms["uses_pre"] = arms["has_pre"] & (kind in ("auto", "pre_period"))
    arms["uses_splits"] = arms["test"].isin(buckets["test"][buckets["may_split"]])
    control = arms[arms["is_control"]].set_index("test").add_prefix("control_")
    ledger.cells = pairs = arms[~arms["is_control"]].join(control, on="test")
    before = _pre_period_placebos(pairs[pairs["uses_pre"]])
    splits = _split_placebos(buckets, arms, settings.unit_design.n_splits)
    ledger.note(pairs["n"] * pairs.index.isin(before.index[before["placebo_group"] != _POOLED]), _UNBALANCED)

    splits_group = (_SPLITS + pairs["experiment_id"]).where(pairs["test"].isin(splits.pop("test")))
    experiments = pairs[[*ARM, "control_mean", "control_noise", "control_n"]].assign(
        role="experiments",
        placebo_group=before["placebo_group"]
        .reindex(pairs.index)
        .astype(object)
        .where(pairs["uses_pre"], splits_group),
        splits_group=splits_group,
        treatment_mean=pairs["mean"],
        treatment_noise=pairs["noise"] + (settings.effect_scale != "difference") * _noise_of_lift(pairs),
        treatment_n=pairs["n"],
        planned_share=pairs["planned_share"].fillna(settings.unit_design.planned_share or np.nan),
        is_counts=_is_rate(pairs, "") & _is_rate(pairs, "control_") & ~pairs["has_pre"],
        design_details=_findings(pairs),
        noise_correlations=noise_correlations(buckets, arms, pairs, settings.effect_scale != "difference"),
    )
    return as_rows([*map(_steadied, (experiments, before, splits)), *ledger.tallies])


def choose_placebos(rows: ibis.Table) -> ibis.Table:
    """A/A splits take the place of a metric's pre-period placebos, unless those show bias.

    A few noisy placebos can't rule bias out, so adjusting by them would cost sound tests much of their power.
    """
    is_pooled = rows.placebo_group == _POOLED
    score = (rows.treatment_mean - rows.control_mean) / (rows.treatment_noise + rows.control_noise).nullif(
        0
    ).sqrt()
    rows = rows.mutate(score=ibis.ifelse(is_pooled & (rows.role == "placebos"), score, None))
    parts = rows.score.count().nullif(0), rows.score.mean(), (rows.score**2).mean()
    n, shift, spread = (part.over(group_by=rows.metric) for part in parts)
    # A chi-square's cube root is nearly normal (Wilson and Hilferty 1931).
    is_spread = spread ** (1 / 3) > 1 - 2 / (9 * n) + _SPREAD_SCORE * (2 / (9 * n)).sqrt()
    is_sound = ~(is_spread | (shift.abs() * n.sqrt() > _SHIFTED_SCORE))
    group = ((rows.placebo_group == _POOLED) & is_sound).ifelse(rows.splits_group, rows.placebo_group)
    return rows.mutate(placebo_group=group).drop("score")


def _set_aside(ledger: Ledger, settings: Settings) -> None:
    """Leave the cells that can be compared, with `is_control`."""
    for key in ARM:
        ledger.set_aside(ledger.cells[key].isna(), missing(key), "n_rows")
    for count, issue in (("n_copies", COPY), ("n_crossed", _CROSSED)):
        ledger.note(ledger.cells[count], issue)
        ledger.cells = ledger.cells.assign(n_rows=ledger.cells["n_rows"] - ledger.cells[count])
    ledger.drop_missing_outcomes()
    ledger.set_aside(ledger.cells.groupby(ARM)["n_units"].transform("sum") < 2, _TOO_SMALL)

    variant = ledger.cells["variant"].str.lower()
    is_named, is_coded = (variant.isin(names) for names in control_names(settings.control_variant))
    has_named = is_named.groupby([ledger.cells[key] for key in TEST]).transform("any").astype(bool)
    ledger.cells = ledger.cells.assign(is_control=is_named | (is_coded & ~has_named))
    controls = ledger.cells.assign(variant=ledger.cells["variant"].where(ledger.cells["is_control"]))
    ledger.set_aside(controls.groupby(TEST)["variant"].transform("nunique") != 1, _NO_CONTROL)
    ledger.set_aside(ledger.cells.groupby(TEST)["is_control"].transform("all").astype(bool), _NO_TREATMENT)


def _noise_of_lift(pairs: pd.DataFrame) -> pd.Series:
    """What the error that CUPED's means share adds to the variance of `mean - ratio * control_mean`."""
    ratio = (pairs["mean"] / pairs["control_mean"]).where(pairs["control_mean"] != 0, 1)
    covariance = pairs["shared_covariance"] - ratio * pairs["control_shared_covariance"]
    return ((1 - ratio) ** 2 * pairs["shared_noise"] + 2 * (1 - ratio) * covariance).clip(-pairs["noise"])


def _is_rate(pairs: pd.DataFrame, arm: str) -> pd.Series:
    """Only values of 0 and 1 have the largest variance that their range and mean allow."""
    mean, n = pairs[arm + "mean"], pairs[arm + "n"]
    is_widest = np.isclose(pairs[arm + "yy"] / n, mean * (1 - mean), rtol=1e-9, atol=1e-15)
    return (pairs[arm + "low"] >= 0) & (pairs[arm + "high"] <= 1) & is_widest


def _findings(pairs: pd.DataFrame) -> list[str]:
    furthest = [
        (pairs[arm + end] - pairs["y_centre"] - pairs[arm + "y"] / pairs[arm + "n"]) ** 2
        / pairs[arm + "n"] ** 2
        for arm in ("", "control_")
        for end in ("low", "high")
    ]
    whole = sum(
        (pairs[arm + "yy"] + pairs[arm + "y_rounding"]) / pairs[arm + "n"] ** 2 for arm in ("", "control_")
    )
    is_found = {
        "copied_rows": pairs["n_copies"] > 0,
        "units_in_two_arms": pairs["n_crossed"] > 0,
        "repeated_units": pairs["n_repeats"] + pairs["control_n_repeats"] > 0,
        "dominant_unit": (2 * np.max(furthest, axis=0) > whole)
        & (np.minimum(pairs["n"], pairs["control_n"]) >= _MANY_UNITS),
    }
    return [details(compress(is_found, flags)) for flags in zip(*is_found.values(), strict=True)]


def _pre_period_placebos(pairs: pd.DataFrame) -> pd.DataFrame:
    """The part of the arms' difference before the experiment that would survive CUPED."""
    gap = pairs["leak"] * (pairs["x"] / pairs["n"] - pairs["control_x"] / pairs["control_n"])
    weight = pairs["leak"] ** 2
    control_noise = weight * pairs["control_xx"].clip(0) / pairs["control_n"] / (pairs["control_n"] - 1)
    noise = weight * pairs["xx"].clip(0) / pairs["n"] / (pairs["n"] - 1)
    name = pairs["experiment_id"] + ": " + pairs["variant"]
    is_unbalanced = gap**2 > _UNBALANCED_SCORE**2 * (control_noise + noise)
    return pairs[TEST].assign(
        role="placebos",
        placebo_group=(f"{_POOLED}: " + name).where(is_unbalanced, _POOLED),
        placebo_id=name + " before",
        control_mean=pairs["control_mean"],
        control_noise=control_noise,
        treatment_mean=pairs["control_mean"] + gap,
        treatment_noise=noise,
    )


def _split_placebos(buckets: pd.DataFrame, arms: pd.DataFrame, n_splits: int) -> pd.DataFrame:
    """Halves of the control arm, rescaled to the size of the experiment's own comparison."""
    control = arms[arms["is_control"] & arms["uses_splits"] & (arms["noise"] > 0)]
    sums = residuals(buckets, control)
    n, total = np.zeros((2, len(control), N_BUCKETS))
    cell = control.index.get_indexer(sums["arm"]), sums["bucket"].to_numpy(int)
    n[cell], total[cell] = sums["n"], sums["residual"]
    scores = split_scores(n, total, n_splits)
    # With units in few buckets, the splits would repeat one another.
    row, split = np.nonzero(np.isfinite(scores) & ((n > 0).sum(axis=1) > n_splits)[:, None])
    treated_noise = arms[~arms["is_control"]].groupby("test")["noise"].mean()
    tests = control.join(treated_noise.rename("other"), on="test").iloc[row].reset_index(drop=True)
    scale = np.sqrt((tests["noise"] + tests["other"]) / tests["variance"])
    return tests[[*TEST, "test"]].assign(
        role="placebos",
        placebo_group=_SPLITS + tests["experiment_id"],
        placebo_id=tests["experiment_id"] + ": split " + (split + 1).astype(str),
        control_mean=tests["mean"] - scores[row, split] * scale / 2,
        control_noise=tests["noise"],
        treatment_mean=tests["mean"] + scores[row, split] * scale / 2,
        treatment_noise=tests["other"],
    )


def _steadied(rows: pd.DataFrame) -> pd.DataFrame:
    """Round to about 1e-8 of a standard error. An engine's sums vary in their last bits with its threads."""

    def rounded(values: pd.Series, size: pd.Series) -> np.ndarray:
        exponent = np.frexp(size.to_numpy(float))[1] - 26
        return np.ldexp(np.round(np.ldexp(values.to_numpy(float), -exponent)), exponent)

    noise = rows["control_noise"] + rows["treatment_noise"]
    return rows.assign(
        **{name: rounded(rows[name], np.sqrt(noise)) for name in ("control_mean", "treatment_mean")},
        **{name: rounded(rows[name], noise) for name in ("control_noise", "treatment_noise")},
    )
