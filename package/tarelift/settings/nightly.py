"""Settings of the nightly run."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from tarelift.settings.base import Section


def _check_local(folder: str) -> str:
    if "://" in folder:
        raise ValueError("Give a folder on this machine, and copy it to remote storage after the run")
    return folder


def _check_schema(name: str) -> str:
    # Postgres cuts a longer name short, and says nothing.
    if not re.fullmatch(r"\w[\w -]*", name) or len(name.encode()) > 63:
        raise ValueError(
            "Give a schema's name alone, of up to 63 letters, digits, spaces, - and _. The URL in the "
            "environment variable TARELIFT_WAREHOUSE names the database"
        )
    return name


class NightlySettings(Section):
    publish_dir: Annotated[str, AfterValidator(_check_local)] | None = None
    write_to: Annotated[str, AfterValidator(_check_schema)] | None = None
    metrics_without_placebos: list[str] = Field(default_factory=list)
    # None is one for each core, up to four.
    workers: int | None = Field(default=None, ge=1, le=256)
