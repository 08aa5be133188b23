"""Priors that only PyMC knows. PyMC is imported when one of them is first used."""

import inspect
from collections.abc import Callable
from functools import cache
from threading import RLock
from typing import Any

import numpy as np

from tarelift.arrays import Floats
from tarelift.errors import suggest

Parameters = tuple[tuple[str, float], ...]

# PyTensor's compiler and compiled functions serve one thread at a time.
PYMC_LOCK = RLock()


def distribution(dist: str, parameters: Parameters) -> Any:
    import pymc as pm

    return getattr(pm, dist).dist(**dict(parameters))


def check(dist: str, parameters: Parameters, is_scale: bool) -> None:
    """Raise a `ValueError` that says what to change, unless PyMC can use this prior."""
    from pymc.distributions import continuous

    if dist not in continuous.__all__:
        raise ValueError(
            f"`{dist}` is not a continuous PyMC distribution. {suggest(dist, continuous.__all__)}"
        )
    signature = inspect.signature(getattr(continuous, dist).dist).parameters
    names = [name for name in signature if name not in ("args", "kwargs")]
    for name, _ in parameters:
        if name not in names:
            raise ValueError(f"`{name}` is not a parameter of {dist}. {suggest(name, names)}")
    if dist in ("Flat", "HalfFlat"):
        raise ValueError("Use HalfFlat for `bias_sd`, and Flat for the others")
    try:
        points = quantiles(dist, parameters)
        is_valid = np.isfinite(log_density(dist, parameters, np.median(points, keepdims=True))).all()
    except (TypeError, ValueError) as error:
        raise ValueError(f"PyMC can't make this {dist}: {str(error).splitlines()[0]}") from None
    if not is_valid:
        raise ValueError(f"These parameters are outside the range of {dist}")
    if is_scale and points[0] < 0:
        raise ValueError("Choose a prior that can't be negative, such as HalfNormal or Exponential")


@cache
def quantiles(dist: str, parameters: Parameters) -> Floats:
    """400 equally likely values."""
    import pymc as pm

    with PYMC_LOCK:
        draws = pm.draw(getattr(pm, dist).dist(**dict(parameters), size=100_000), random_seed=0)
    return np.quantile(draws, (np.arange(400) + 0.5) / 400)


def log_density(dist: str, parameters: Parameters, x: Floats) -> Floats:
    with PYMC_LOCK:
        return _compiled_log_density(dist, parameters)(x.ravel()).reshape(x.shape)


@cache
def _compiled_log_density(dist: str, parameters: Parameters) -> Callable[[Floats], Floats]:
    import pymc as pm
    import pytensor

    x = pytensor.tensor.vector()
    return pytensor.function([x], pm.logp(distribution(dist, parameters), x))
