"""Each preset under its name in the settings."""

from tarelift.estimates.presets import (
    causal_impact,
    geolift,
    growthbook,
    ohdsi,
    posthog,
    statsig,
    tea_tasting,
)

PRESETS = {
    "statsig": statsig.PRESET,
    "growthbook": growthbook.PRESET,
    "tea_tasting": tea_tasting.PRESET,
    "geolift": geolift.PRESET,
    "ohdsi": ohdsi.PRESET,
    "posthog": posthog.PRESET,
    "causal_impact": causal_impact.PRESET,
}
