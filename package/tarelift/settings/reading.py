"""Settings that say where the inputs are and how to read them."""

from tarelift.settings.base import Section


class Columns(Section):
    """For each input: Tarelift's column name, then the user's."""

    experiments: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    placebos: dict[str, str] = {}  # noqa: RUF012


class ReadingSettings(Section):
    experiments: str | None = None
    placebos: str | None = None
    columns: Columns = Columns()
