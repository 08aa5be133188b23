"""Priors spelled as in PyMC, and what quadrature needs from those that it can take."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tarelift.arrays import Floats
from tarelift.bias import pymc_priors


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
    "HalfFlat": _ScaleFamily((), lambda x: 0 * x, lambda: (0, math.inf)),
}
_LOCATION_FAMILIES = {"Normal": ("mu", "sigma"), "Flat": ()}
_DEFAULTS = {"mu": 0.0, "sigma": 1.0, "lower": 0.0}


@dataclass(frozen=True)
class Prior:
    """One that is not `is_exact` needs PyMC."""

    dist: str
    parameters: tuple[tuple[str, float], ...]
    is_exact: bool = True

    @property
    def is_flat(self) -> bool:
        return self.dist in ("Flat", "HalfFlat")

    def spelled(self) -> dict[str, Any]:
        return {"dist": self.dist, **dict(self.parameters)}

    def mean_and_precision(self) -> tuple[float, float]:
        """Of a `Normal` or `Flat` prior."""
        given = dict(self.parameters)
        return (given["mu"], given["sigma"] ** -2) if given else (0.0, 0.0)

    def atoms(self) -> tuple[Floats, float]:
        """A proper prior for a location, as equally likely normals: their means and their one sd."""
        if not self.is_exact:
            return pymc_priors.quantiles(self.dist, self.parameters), 0.0
        location, precision = self.mean_and_precision()
        return np.array([location]), precision**-0.5

    def log_density(self, x: Floats) -> Floats:
        if not self.is_exact:
            return pymc_priors.log_density(self.dist, self.parameters, x)
        return _SCALE_FAMILIES[self.dist].log_density(x, *dict(self.parameters).values())

    def support(self) -> tuple[float, float]:
        """Where nearly all the mass of an exact scale prior lies."""
        return _SCALE_FAMILIES[self.dist].support(*dict(self.parameters).values())


HALF_FLAT = Prior("HalfFlat", ())


def parse_prior(given: Any, is_scale: bool) -> Prior:
    """Check `{dist: Normal, mu: 0, sigma: 2}` and the like. Only an unusual prior loads PyMC."""
    families = {name: f.parameters for name, f in _SCALE_FAMILIES.items()} if is_scale else _LOCATION_FAMILIES
    if not isinstance(given, dict) or "dist" not in given:
        raise ValueError("Spell a prior as in PyMC, such as {dist: Normal, mu: 0, sigma: 2}")
    dist = str(given["dist"])
    values = {str(name): _number(name, value) for name, value in given.items() if name != "dist"}
    if dist not in families or values.keys() - set(families[dist]):
        parameters = tuple(sorted(values.items()))
        pymc_priors.check(dist, parameters, is_scale)
        return Prior(dist, parameters, is_exact=False)
    for name in families[dist]:
        if name not in values and name not in _DEFAULTS:
            raise ValueError(f"Give {dist} its `{name}`")
        value = values.setdefault(name, _DEFAULTS.get(name, 0.0))
        floor = values["lower"] if name == "upper" else 0
        if name != "mu" and (value < 0 if name == "lower" else value <= floor):
            raise ValueError(f"Make `{name}` above {floor:g}")
    return Prior(dist, tuple((name, values[name]) for name in families[dist]))


def _number(name: str, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise ValueError(f"Make `{name}` a finite number")
