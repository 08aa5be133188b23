"""A simulation study: raw and adjusted estimates against a known truth, over any grid of scenarios."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from tarelift.bias.adjust import fit_bias
from tarelift.bias.batches import Tests
from tarelift.errors import InputError
from tarelift.pipeline.selection import bias_model
from tarelift.settings import Settings, parse_settings

if TYPE_CHECKING:
    import pandas as pd


def simulation_study(
    bias_mean: ArrayLike = (0, 1),
    bias_sd: ArrayLike = (0, 1),
    effect: ArrayLike = 2,
    noise_sd: ArrayLike = 1,
    n_placebos: ArrayLike = 19,
    *,
    replicates: int = 1000,
    seed: int = 0,
    **settings: Any,
) -> "pd.DataFrame":
    """Simulate one experiment and its placebos `replicates` times in every scenario.

    The first five arguments are each a value or a list, and are crossed. `noise_sd` is every test's
    standard error. `settings` are those of `analyze`, such as `priors`, `bias_model` or `interval_level`.

    Returns the five grid columns, `approach` (raw or adjusted), `measure` (mae, bias or coverage), and the
    measure's `mean` over the replicates with its `std_error`.
    """
    import pandas as pd

    parsed = parse_settings(settings)
    names = "bias_mean", "bias_sd", "effect", "noise_sd", "n_placebos"
    axes = (np.ravel(values).tolist() for values in (bias_mean, bias_sd, effect, noise_sd, n_placebos))
    if replicates < 2:
        raise InputError("Give `replicates` of 2 or more.")
    rows = []
    for values in product(*axes):
        scenario = dict(zip(names, values, strict=True))
        # Every scenario gets the same draws, so its result doesn't depend on the rest of the grid.
        measures = _replicate(np.random.default_rng(seed), replicates, parsed, **scenario)
        rows += [(*values, *key, x.mean(), x.std(ddof=1) / replicates**0.5) for key, x in measures.items()]
    return pd.DataFrame(rows, columns=[*names, "approach", "measure", "mean", "std_error"])


def _replicate(
    rng: np.random.Generator,
    replicates: int,
    settings: Settings,
    bias_mean: float,
    bias_sd: float,
    effect: float,
    noise_sd: float,
    n_placebos: int,
) -> dict[tuple[str, str], np.ndarray]:
    """Each approach's measures, one value a replicate."""
    if not np.isfinite([bias_mean, bias_sd, effect, noise_sd, n_placebos]).all():
        raise InputError("Make every value of the grid finite.")
    if bias_sd < 0 or noise_sd <= 0 or n_placebos < 0 or n_placebos % 1:
        raise InputError("Give `bias_sd` of 0 or more, `noise_sd` above 0, and a count as `n_placebos`.")

    def simulate(group: np.ndarray, truth: float) -> Tests:
        estimate = rng.normal(truth + bias_mean, np.hypot(noise_sd, bias_sd), len(group))
        return Tests.plain(estimate, np.full(len(group), float(noise_sd)), group)

    groups, level = np.arange(replicates), settings.interval_level
    experiments, placebos = simulate(groups, effect), simulate(np.repeat(groups, int(n_placebos)), 0)
    model = bias_model(settings)
    if model.name == "binomial":
        raise InputError("The study simulates estimates, not counts. Choose another `bias_model`.")
    fit = fit_bias(
        experiments, placebos, replicates, model, level, np.ones(replicates), (0, replicates), holds_out=False
    )
    adjusted = fit.experiments
    raw, margin = experiments.estimate, ndtri((1 + level) / 2) * noise_sd
    approaches = {
        "raw": (raw, raw - margin, raw + margin),
        "adjusted": tuple(adjusted[f"adjusted_{end}"] for end in ("mean", "lower", "upper")),
    }
    measures = {}
    for approach, (mean, lower, upper) in approaches.items():
        measures[approach, "mae"] = np.abs(mean - effect)
        measures[approach, "bias"] = mean - effect
        measures[approach, "coverage"] = (lower <= effect) & (effect <= upper)
    return measures
