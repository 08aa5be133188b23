"""Settings of the nightly run."""

from tarelift.settings.base import Section


class NightlySettings(Section):
    pass
