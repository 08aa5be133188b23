"""The folder that BI tools read. One rename switches all of its files from one run to the next.

    tarelift.duckdb, report.html, tarelift__*.parquet  ->  .tarelift/current/<the same name>
    .tarelift/current                                  ->  run_<time>

A run's files are never changed, so whoever has one open goes on reading it.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from tarelift.errors import InputError

DATABASE, REPORT = "tarelift.duckdb", "report.html"
_CURRENT = Path(".tarelift/current")


def parquet_name(table: str) -> str:
    return f"{table}.parquet"


class PublishFolder:
    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser().absolute()
        self._current = self.path / _CURRENT
        self._runs = self._current.parent

    def prepare(self, tables: Iterable[str]) -> None:
        """Refuse a folder that can't be used, or where publishing would replace a file that isn't ours."""
        entries = [self.path / name for name in (DATABASE, REPORT, *map(parquet_name, tables))]
        taken = [entry for entry in entries if os.path.lexists(entry) and not _is_ours(entry)]
        if self._current.exists() and not self._current.is_symlink():
            taken.append(self._current)
        if taken:
            raise InputError(
                f"Publishing would replace {taken[0]}, which is not Tarelift's link. "
                "Move it, or give `tarelift_publish_dir` another folder."
            )
        try:
            self._runs.mkdir(parents=True, exist_ok=True)
            self._link_to("current").unlink()
        except OSError as error:
            raise InputError(
                f"Can't publish to {self.path}: {error.strerror}. "
                "`tarelift_publish_dir` needs a folder that is writable and allows symbolic links."
            ) from None

    @contextmanager
    def next_run(self) -> Iterator[Path]:
        """An empty folder to fill. Its files become the published ones if the block ends without an error."""
        last = self._current.resolve().name
        run = self._runs / f"run_{datetime.now(UTC):%Y%m%dT%H%M%S_%f}"
        run.mkdir()
        try:
            yield run
            for file in run.iterdir():
                # Or a power cut could leave the new link pointing at files that never reached the disk.
                with file.open("rb+") as opened:
                    os.fsync(opened.fileno())
        except BaseException:
            shutil.rmtree(run)
            raise
        for file in run.iterdir():
            if not _is_ours(self.path / file.name):
                (self.path / file.name).symlink_to(_CURRENT / file.name)
        self._link_to(run.name).replace(self._current)
        self._tidy(kept={run.name, last})

    def _link_to(self, name: str) -> Path:
        link = self._runs / "next"
        link.unlink(missing_ok=True)
        link.symlink_to(name, target_is_directory=True)
        return link

    def _tidy(self, kept: set[str]) -> None:
        """The last run stays, for readers that have found its folder and not yet opened every file."""
        for run in self._runs.glob("run_????????T??????_??????"):
            if run.name not in kept:
                # Windows keeps a file that a reader has open. A later run removes it.
                shutil.rmtree(run, ignore_errors=True)
        for entry in self.path.iterdir():
            if _is_ours(entry) and not entry.exists():
                entry.unlink()


def _is_ours(entry: Path) -> bool:
    return entry.is_symlink() and entry.readlink() == _CURRENT / entry.name
