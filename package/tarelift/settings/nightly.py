"""Settings of the nightly run."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tarelift.settings.base import Section


def _check_local(folder: str) -> str:
    if "://" in folder:
        raise ValueError("Give a folder on this machine, and copy it to remote storage after the run")
    return folder


class NightlySettings(Section):
    publish_dir: Annotated[str, AfterValidator(_check_local)] | None = None
    metrics_without_placebos: list[str] = Field(default_factory=list)
    # None is one for each core, up to four.
    workers: int | None = Field(default=None, ge=1, le=256)
