"""Fit every placebo group and adjust the experiments that it serves."""

from dataclasses import dataclass

import numpy as np

from tarelift.arrays import Floats, Ints, blocks
from tarelift.bias.batches import Membership, Tests, equal_sized
from tarelift.bias.mixture import Mixtures
from tarelift.bias.normal import BiasPosterior, data_scale, fit_normal
from tarelift.bias.priors import Prior
from tarelift.bias.summaries import Columns, remove_bias, summarise_bias, summarise_effects

_FEW_PLACEBOS = 3
_GROUP_COLUMNS = (
    *("bias_mean", "bias_mean_lower", "bias_mean_upper", "bias_sd", "bias_sd_lower", "bias_sd_upper"),
    *("expected_abs_bias", "placebo_mean", "mean_variance", "bias_variance", "bias_variance_sd"),
)


@dataclass(frozen=True)
class Model:
    """The user's priors. None stands for the default."""

    bias_mean: Prior | None = None
    bias_sd: Prior | None = None
    effect: Prior | None = None

    @property
    def stands_alone(self) -> bool:
        """Whether the bias priors can adjust an experiment that has no placebos."""
        given = [prior for prior in (self.bias_mean, self.bias_sd) if prior]
        return bool(given) and all(prior.dist != "Flat" for prior in given)


@dataclass(frozen=True)
class BiasFit:
    """Columns by group and by experiment. NaN is a number that can't be given; `status` says why."""

    groups: Columns
    experiments: Columns
    status: np.ndarray
    model: np.ndarray
    n_placebos: Ints


def fit_bias(
    experiments: Tests, placebos: Tests, n_groups: int, model: Model, level: float, sign: Floats
) -> BiasFit:
    """`sign` holds, for each experiment, 1 where higher is better and -1 where lower is."""
    members, served = Membership(placebos.group, n_groups), Membership(experiments.group, n_groups)
    status, size = _triage(placebos, members, model)
    groups = {name: np.full(n_groups, np.nan) for name in _GROUP_COLUMNS}
    adjusted: Columns = {}

    def store(rows: Ints, flat: Mixtures, effect_prior: Prior | None) -> None:
        for name, values in summarise_effects(flat, effect_prior, level, sign[rows]).items():
            if name not in adjusted:
                adjusted[name] = np.full(len(sign), np.nan)
            adjusted[name][rows] = values

    is_fitted = (size > 0) | model.stands_alone
    rows = np.flatnonzero(~is_fitted[experiments.group] & (experiments.std_error > 0))
    store(
        rows,
        Mixtures(
            np.ones((len(rows), 1)), experiments.estimate[rows, None], experiments.std_error[rows, None]
        ),
        None,
    )

    for batch, n in equal_sized(np.flatnonzero(is_fitted), size[is_fitted]):
        own = members.first(batch, n)
        estimate, std_error = placebos.estimate[own], placebos.std_error[own]
        rows, position = served.rows(batch)
        unit = data_scale(estimate, std_error) if n else np.full(len(batch), _vanishing_unit(model))
        posterior = fit_normal(estimate, std_error, unit, model.bias_mean, model.bias_sd, bool(model.effect))
        for part in blocks(len(rows), posterior.weight.shape[1]):
            some = rows[part]
            flat = remove_bias(
                posterior, position[part], experiments.estimate[some], experiments.std_error[some]
            )
            store(some, flat, model.effect)
        for name, values in summarise_bias(posterior, level).items():
            groups[name][batch] = values
        is_alone = served.count[batch] == 1
        if model.effect and model.effect.dist != "Flat" and is_alone.any():
            only = served.first(batch[is_alone], 1)
            joint = _with_experiment(
                estimate[is_alone], std_error[is_alone], unit[is_alone], experiments, only, model
            )
            for name, values in summarise_bias(joint, level).items():
                if name.startswith(("bias_mean", "bias_sd", "expected")):
                    groups[name][batch[is_alone]] = values
    return BiasFit(groups, adjusted, status, np.array([None, "normal"])[is_fitted.astype(int)], members.count)


def _triage(placebos: Tests, members: Membership, model: Model) -> tuple[np.ndarray, Ints]:
    """Each group's status, and how many of its placebos to fit."""
    count = members.count
    first = np.zeros(len(count), dtype=np.int64)
    first[count > 0] = members.first(np.flatnonzero(count), 1)[:, 0]

    def any_in_group(is_so: np.ndarray) -> np.ndarray:
        return np.bincount(placebos.group, is_so, len(count)) > 0

    # Copies of one result hold no more information than it does.
    is_copied = (count > 1) & ~any_in_group(placebos.estimate != placebos.estimate[first[placebos.group]])
    has_scale = any_in_group((placebos.estimate != 0) | (placebos.std_error > 0))
    status = np.full(len(count), "ok", dtype=object)
    status[count < _FEW_PLACEBOS] = "few placebos"
    status[is_copied] = "identical placebos, counted once"
    status[~has_scale] = "priors only: no placebos" if model.stands_alone else "not adjusted: no placebos"
    return status, np.where(has_scale, np.where(is_copied, 1, count), 0)


def _vanishing_unit(model: Model) -> float:
    """Without placebos nothing can scale a default prior, so a parameter with no prior is held at zero."""
    if model.bias_sd:
        return 1e-10 * model.bias_sd.support()[1]
    assert model.bias_mean
    precision = model.bias_mean.mean_and_precision()[1]
    return 1e-9 * precision**-0.5


def _with_experiment(
    estimate: Floats, std_error: Floats, unit: Floats, experiments: Tests, only: Ints, model: Model
) -> BiasPosterior:
    """Under an effect prior, a group's only experiment is one more, noisier, reading of its bias."""
    assert model.effect
    location, precision = model.effect.mean_and_precision()
    return fit_normal(
        np.hstack([estimate, experiments.estimate[only] - location]),
        np.hstack([std_error, np.sqrt(experiments.std_error[only] ** 2 + 1 / precision)]),
        unit,
        model.bias_mean,
        model.bias_sd,
    )
