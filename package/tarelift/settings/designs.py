"""Settings of estimates and placebos made from panels and unit rows."""

from tarelift.settings.base import Section


class DesignSettings(Section):
    pass
