"""Settings that concern several metrics at once."""

from itertools import product
from typing import Annotated

from pydantic import Field, field_validator

from tarelift.settings.base import Level, Section

Correlations = dict[str, dict[str, Annotated[float, Field(ge=-1, le=1)]]]


class JointSettings(Section):
    joint_metrics: bool = True
    noise_correlations: Correlations = Field(default_factory=dict)
    guardrails: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    guardrail_chance: Level = 0.8

    @field_validator("noise_correlations")
    @classmethod
    def _give_each_pair_once(cls, given: Correlations) -> Correlations:
        for metric, others in given.items():
            for other, value in others.items():
                if other == metric or given.get(other, {}).get(metric, value) != value:
                    raise ValueError(
                        f"Give `{metric}` and `{other}` one correlation, as two different metrics"
                    )
        pairs = _by_pair(given)
        for ((a, b), x), c in product(pairs.items(), given):
            y, z = pairs.get((a, c)), pairs.get((b, c))
            if y is not None and z is not None and x * x + y * y + z * z - 2 * x * y * z > 1.01:
                raise ValueError(
                    f"The correlations of `{a}`, `{b}` and `{c}` can't all hold. Check their signs"
                )
        return given

    @property
    def known_noise(self) -> dict[tuple[str, str], float]:
        return _by_pair(self.noise_correlations)


def _by_pair(given: Correlations) -> dict[tuple[str, str], float]:
    """In both orders."""
    pairs = {(a, b): value for a, others in given.items() for b, value in others.items()}
    return pairs | {(b, a): value for (a, b), value in pairs.items()}
