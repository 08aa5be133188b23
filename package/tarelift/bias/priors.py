"""Priors spelled as in PyMC, and what quadrature needs from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tarelift.arrays import Floats
from tarelift.errors import suggest


@dataclass(frozen=True)
class _ScaleFamily:
    """A prior for `bias_sd`: its parameters, log density up to a constant, and range."""

    parameters: tuple[str, ...]
    log_density: Callable[..., Floats]
    support: Callable[..., tuple[float, float]]


_SCALE_FAMILIES = {
    "Exponential": _ScaleFamily(("lam",), lambda x, lam: -lam * x, lambda lam: (0, 25 / lam)),
    "HalfNormal": _ScaleFamily(("sigma",), lambda x, s: -0.5 * (x / s) ** 2, lambda s: (0, 8 * s)),
    "HalfCauchy": _ScaleFamily(("beta",), lambda x, b: -np.log1p((x / b) ** 2), lambda b: (0, 1e4 * b)),
    "HalfStudentT": _ScaleFamily(
        ("nu", "sigma"),
        lambda x, nu, s: -(nu + 1) / 2 * np.log1p((x / s) ** 2 / nu),
        lambda nu, s: (0, 1e4 * s),
    ),
    "LogNormal": _ScaleFamily(
        ("mu", "sigma"),
        lambda x, mu, s: -0.5 * ((np.log(x) - mu) / s) ** 2 - np.log(x),
        lambda mu, s: (0, math.exp(mu + 8 * s)),
    ),
    "Uniform": _ScaleFamily(("lower", "upper"), lambda x, lo, hi: 0 * x, lambda lo, hi: (lo, hi)),
}
_LOCATION_FAMILIES = {"Normal": ("mu", "sigma"), "Flat": ()}
_DEFAULTS = {"mu": 0.0, "sigma": 1.0, "lower": 0.0}


@dataclass(frozen=True)
class Prior:
    dist: str
    parameters: tuple[tuple[str, float], ...]

    def spelled(self) -> dict[str, Any]:
        return {"dist": self.dist, **dict(self.parameters)}

    def mean_and_precision(self) -> tuple[float, float]:
        """Of a `Normal` or `Flat` prior."""
        given = dict(self.parameters)
        return (given["mu"], given["sigma"] ** -2) if given else (0.0, 0.0)

    def log_density(self, x: Floats) -> Floats:
        return _SCALE_FAMILIES[self.dist].log_density(x, *dict(self.parameters).values())

    def support(self) -> tuple[float, float]:
        """Where nearly all the mass of a scale prior lies."""
        return _SCALE_FAMILIES[self.dist].support(*dict(self.parameters).values())


def parse_prior(given: Any, is_scale: bool) -> Prior:
    """Check `{dist: Normal, mu: 0, sigma: 2}` and the like."""
    families = {name: f.parameters for name, f in _SCALE_FAMILIES.items()} if is_scale else _LOCATION_FAMILIES
    if not isinstance(given, dict) or "dist" not in given:
        raise ValueError("Spell a prior as in PyMC, such as {dist: Normal, mu: 0, sigma: 2}")
    dist = str(given["dist"])
    if dist not in families:
        raise ValueError(f"`{dist}` is not one of {', '.join(families)}. {suggest(dist, families)}")
    names = families[dist]
    for key in given.keys() - {"dist", *names}:
        raise ValueError(f"`{key}` is not a parameter of {dist}. {suggest(str(key), names)}")
    values = {}
    for name in names:
        if name not in given and name not in _DEFAULTS:
            raise ValueError(f"Give {dist} its `{name}`")
        values[name] = float((_DEFAULTS | given)[name])
        floor = values.get("lower", 0) if name not in ("mu", "lower") else -math.inf
        if not floor < values[name] < math.inf or (name == "lower" and values[name] < 0):
            raise ValueError(f"Make `{name}` finite and above {max(floor, 0):g}")
    return Prior(dist, tuple(values.items()))
