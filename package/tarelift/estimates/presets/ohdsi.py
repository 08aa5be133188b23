"""The table `cm_result` of OHDSI's CohortMethod, uncalibrated, with its control outcomes as placebos.

`true_effect_size` marks those. It is a column of `cm_target_comparator_outcome`, which may be joined on,
or be one more file of the same input.
"""

from collections.abc import Mapping

import ibis

from tarelift.estimates import formulas
from tarelift.estimates.presets.export import Columns, Export, Preset, exported
from tarelift.io.cells import CellReader


def _labels(cells: CellReader, headers: Mapping[str, str]) -> Columns:
    """Controls speak for the outcomes of their own cohorts, analysis and database, as OHDSI calibrates."""
    target, comparator, outcome, analysis = (
        cells.text(cells.require(f"{name}_id", "The preset ohdsi needs it."))
        for name in ("target", "comparator", "outcome", "analysis")
    )
    header = cells.find("database_id")
    place = (" in " + cells.text(header)).fill_null("") if header else ""
    cohorts, variant = target + " against " + comparator, "analysis " + analysis
    question = cohorts + ", outcome " + outcome
    return {
        "experiment_id": analysis.notnull().ifelse(question + place, None),
        "variant": variant,
        "placebo_group": cohorts + place + ", " + variant,
        exported("question"): question,
        exported("is_listing"): analysis.isnull(),
    }


def _convert(export: Export) -> Columns:
    export.refuse_scale("difference", "lift or log_ratio")
    rows, log_ratio, error = export.rows, export["log_rr"], export["se_log_rr"]
    truth, is_wanted = export.keep(
        *(
            export[name].fill_null(
                export.across("max", export[name], [export["question"]], export["is_listing"])
            )
            if name in export
            else export[name]
            for name in ("true_effect_size", "outcome_of_interest")
        )
    )
    is_placebo = truth.notnull() if export.role == "experiments" else ibis.literal(True)
    for applies, problem in (
        (export["is_listing"] & log_ratio.isnull(), "row lists an outcome, and holds no result"),
        (log_ratio.isnull() | error.isnull(), "the outcome model gave no estimate"),
        ((is_wanted == 0) & ~is_placebo, "outcome is neither of interest nor a control"),
        ((is_wanted == 1) & truth.isnull() & is_placebo, "outcome is of interest, and no control"),
    ):
        export.flag(applies, problem, "None is needed.", "info")
    export.flag(
        truth <= 0, "true_effect_size is not positive", "Give it as a ratio: 1 for a negative control."
    )
    columns: Columns = {}
    if "true_effect_size" in export:
        is_lift = export.settings.effect_scale == "lift"
        columns["true_effect"] = truth - 1 if is_lift else formulas.log(truth)
        columns["is_placebo"] = is_placebo | (
            rows.is_placebo.fill_null(False) if "is_placebo" in rows else False
        )
    elif export.role == "experiments" and "is_placebo" not in rows and export.settings.placebos is None:
        export.flag(
            log_ratio.notnull(),
            "nothing says whether the outcome is a negative control",
            "It was taken for one of interest. Give `cm_target_comparator_outcome` as a further file.",
            "warning",
        )
    ratio = log_ratio.exp()
    return columns | {"estimate": ratio - 1, "std_error": ratio * error, "is_ratio": ibis.literal(True)}


PRESET = Preset(
    ("log_rr", "se_log_rr"),
    _convert,
    extras=("true_effect_size", "outcome_of_interest"),
    labels=_labels,
    holds_placebos=True,
)
