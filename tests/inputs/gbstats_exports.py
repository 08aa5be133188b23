"""Write results of GrowthBook's own engine as its download button would. Run where gbstats is installed.

`python gbstats_exports.py FOLDER` writes a file for each experiment, and beside the folder `truth.csv`, with
what the engine says of the same users under a plain t-test.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from gbstats.gbstats import process_single_metric
from gbstats.models.settings import AnalysisSettingsForStatsEngine, MetricSettingsForStatsEngine

ARMS = ["Old", "New", "Newer"]
PRIOR = {"prior_proper": True, "prior_stddev": 0.3}
SEQUENTIAL = {"stats_engine": "frequentist", "sequential_testing_enabled": True}
# For each experiment: the analysis's options, then the metrics'.
OPTIONS = {
    "bayesian": ({}, {}),
    "frequentist": ({"stats_engine": "frequentist"}, {}),
    "odd level": ({"stats_engine": "frequentist", "alpha": 0.13}, {}),
    "sequential": (SEQUENTIAL, {}),
    "tuned": (SEQUENTIAL | {"sequential_tuning_parameter": 700}, {}),
    "prior": ({}, PRIOR),
    "tight prior": ({}, PRIOR | {"prior_stddev": 0.04}),
    "hopeful prior": ({}, PRIOR | {"prior_stddev": 0.05, "prior_mean": 0.02}),
    "absolute": ({"stats_engine": "frequentist", "difference_type": "absolute"}, {}),
    "scaled": ({"difference_type": "scaled"}, {}),
}
METRICS = {
    "mean": {"statistic_type": "mean"},
    "binomial": {"statistic_type": "mean", "main_metric_type": "binomial"},
    "ratio": {"statistic_type": "ratio", "denominator_metric_type": "count"},
    "cuped": {"statistic_type": "mean_ra", "covariate_metric_type": "count"},
    "quantile": {"statistic_type": "quantile_unit", "quantile_value": 0.9},
}


def users(rng, n):
    before = rng.gamma(4, 2, n)
    return pd.DataFrame(
        {
            "variation": rng.choice(ARMS, n),
            "country": rng.choice(["US", "DE", ""], n, p=[0.6, 0.3, 0.1]),
            "before": before,
            "visits": 1 + rng.poisson(before),
            "spend": before + rng.gamma(2, 1.5, n),
            "is_buyer": rng.random(n) < 0.2,
        }
    ).eval("visits = visits * (1 + 3 * (country == 'DE'))")


def sums(own, metric):
    """As GrowthBook's SQL gives them. The quantile is among buyers."""
    main, n = (own.is_buyer * 1.0 if metric == "binomial" else own.spend), len(own)
    bought = own.spend[own.is_buyer]
    margin = 1.96 * np.sqrt(0.09 / len(bought))
    found = {"users": n, "count": n, "main_sum": main.sum(), "main_sum_squares": main @ main}
    for name, other in {"denominator": own.visits, "covariate": own.before}.items():
        found |= {f"{name}_sum": other.sum(), f"{name}_sum_squares": other @ other}
        found[f"main_{name}_sum_product"] = main @ other
    names = "quantile_lower", "quantile", "quantile_upper"
    found |= dict(zip(names, bought.quantile([0.9 - margin, 0.9, 0.9 + margin]), strict=True))
    return found | {"quantile_n": len(bought), "quantile_nstar": len(bought)}


def results(people, metric, options=None, of_metric=None, by=None):
    parts = people.groupby([people[by] if by else np.full(len(people), "All"), "variation"])
    rows = [{"dimension": part, "variation": arm, **sums(own, metric)} for (part, arm), own in parts]
    analysis = AnalysisSettingsForStatsEngine(ARMS, ARMS, [1 / 3] * 3, **(options or {}))
    of_metric = {"main_metric_type": "count"} | METRICS[metric] | (of_metric or {})
    settings = MetricSettingsForStatsEngine(id=metric, name=metric, **of_metric)
    for part in process_single_metric(rows, settings, [analysis]).analyses[0].dimensions:
        for name, arm in zip(ARMS, part.variations, strict=True):
            yield part.dimension, name, arm


def exported(people, metrics, *options, by=None):
    rows = []
    for metric in metrics:
        for part, name, arm in results(people, metric, *options, by=by):
            lower, upper = getattr(arm, "ci", (None, None))
            rows.append(
                ({by: part} if by else {})
                | {"metric": metric, "variation": name, "riskOfChoosing": 0, "users": arm.users}
                | {
                    "totalValue": arm.value,
                    "perUserValue": arm.cr,
                    "perUserValueStdDev": arm.stats.stddev or None,
                }
                | {"chanceToBeatControl": getattr(arm, "chanceToWin", None)}
                | {"percentChange": getattr(arm, "expected", None) or None}
                | {"percentChangePValue": getattr(arm, "pValue", None)}
                | {"percentChangeCILower": lower or None, "percentChangeCIUpper": upper or None}
            )
    return pd.DataFrame(rows)


def main(folder):
    rng, truth = np.random.default_rng(0), []

    def write(name, people, metrics, *options, by=None):
        exported(people, metrics, *options, by=by).to_csv(
            folder / f"{name}{f'-{by}' if by else ''}.csv", index=False
        )
        for metric in metrics:
            for _, variant, arm in list(results(people, metric, {"stats_engine": "frequentist"}))[1:]:
                truth.append((name, metric, variant, arm.uplift.mean, arm.uplift.stddev))

    for name, options in OPTIONS.items():
        write(name, users(rng, 9000), METRICS, *options)
    write("split", users(rng, 30_000), METRICS, by="country")
    for number in range(100):
        exported(users(rng, 1500), ["cuped"]).to_csv(folder / f"null {number}.csv", index=False)
    names = ["experiment_id", "metric", "variant", "true_estimate", "true_error"]
    pd.DataFrame(truth, columns=names).to_csv(folder.with_name("truth.csv"), index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
