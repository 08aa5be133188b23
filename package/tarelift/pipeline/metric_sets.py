"""The unit of fitting: some metrics, together with those that they draw on."""

from tarelift.settings import Settings


def drawn_on(settings: Settings) -> list[str]:
    """The metrics whose rows must come with any other's. The primary metric chooses the launches."""
    return [] if settings.primary_metric is None else [settings.primary_metric]
