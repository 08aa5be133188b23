"""Every setting, its default and its check. A dbt var is a setting's name after `tarelift_`."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import Field, ValidationError

from tarelift.errors import InputError, refuse_url_with_secret, suggest
from tarelift.settings.base import Level
from tarelift.settings.bias import BiasSettings
from tarelift.settings.designs import DesignSettings
from tarelift.settings.effects import EffectSettings
from tarelift.settings.joint import JointSettings
from tarelift.settings.nightly import NightlySettings
from tarelift.settings.reading import ReadingSettings


class MetricSettings(BiasSettings, EffectSettings):
    """Settings that one metric may override."""


class Settings(MetricSettings, JointSettings, ReadingSettings, DesignSettings, NightlySettings):
    interval_level: Level = 0.9
    metrics: dict[str, MetricSettings] = Field(default_factory=dict)
    primary_metric: str | None = None
    is_simulated: bool = False

    def for_metric(self, metric: str) -> "Settings":
        """These settings with the metric's own laid over them, priors one by one."""
        overrides = self.metrics.get(metric)
        if overrides is None:
            return self
        update = {name: getattr(overrides, name) for name in overrides.model_fields_set}
        update["priors"] = self.priors.model_copy(update={name: p for name, p in overrides.priors if p})
        return self.model_copy(update=update)

    @property
    def named_metrics(self) -> list[tuple[str, str]]:
        """Each setting that names a metric, and the name."""
        named = {
            "metrics": [*self.metrics],
            "primary_metric": [] if self.primary_metric is None else [self.primary_metric],
            "guardrails": [*self.guardrails],
            "noise_correlations": [metric for metric, _ in self.known_noise],
        }
        return [(setting, name) for setting, names in named.items() for name in names]

    def check_metrics(self, present: Collection[str]) -> None:
        """Refuse settings for a metric that the input lacks: they would be ignored in silence."""
        for setting, name in self.named_metrics:
            if name not in present:
                raise InputError(
                    f"The setting `{setting}` names `{name}`, but no experiment has that metric. "
                    + suggest(name, present)
                )
        for metric in self.metrics:
            for name in sorted({*self.for_metric(metric).effect_covariates} - {*self.effect_covariates}):
                raise InputError(
                    f"The `effect_covariates` of `{metric}` name `{name}`, which the general setting lacks. "
                    f"Add it there. {suggest(name, self.effect_covariates)}"
                )


def parse_settings(given: Mapping[str, Any], prefix: str = "") -> Settings:
    """Check settings as the user typed them. `prefix` is what their names start with."""
    known = [prefix + name for name in Settings.model_fields]
    for name in given:
        if name not in known:
            raise InputError(f"`{name}` is not a setting. {suggest(name, known)}")
        refuse_url_with_secret(name, given[name])
    try:
        return Settings.model_validate(
            {name.removeprefix(prefix): value for name, value in given.items() if value is not None}
        )
    except ValidationError as error:
        first = error.errors()[0]
        where = prefix + ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"The setting `{where}` is {first['input']!r}. {cause.rstrip('.')}") from None
