import pytest

from tarelift import InputError
from tarelift.runners.dbt.folder import PublishFolder
from tarelift.settings import parse_settings


def publish(path, text, tables=("a", "b"), fails=False):
    folder = PublishFolder(str(path))
    folder.prepare(tables)
    with folder.next_run() as run:
        for table in tables:
            (run / f"{table}.parquet").write_text(text)
        if fails:
            raise OSError("The disk is full")


def contents(path):
    return {entry.name: entry.read_text() for entry in path.iterdir() if not entry.is_dir()}


def test_the_users_files_stay_and_an_open_file_goes_on_reading_its_run(tmp_path):
    (tmp_path / "mine.parquet").write_text("mine")
    (tmp_path / "broken").symlink_to("nowhere")
    (tmp_path / ".tarelift/run_notes").mkdir(parents=True)
    publish(tmp_path, "first")
    with (tmp_path / "a.parquet").open() as reader:
        for text in ("second", "third", "fourth"):
            publish(tmp_path, text, tables=("a", "c"))
        assert reader.read() == "first"
    (tmp_path / "broken").unlink()
    assert contents(tmp_path) == {"mine.parquet": "mine", "a.parquet": "fourth", "c.parquet": "fourth"}
    kept = [contents(run).get("a.parquet") for run in sorted(tmp_path.glob(".tarelift/run_*"))]
    assert kept == ["third", "fourth", None]


def test_a_failure_while_writing_changes_nothing(tmp_path):
    publish(tmp_path, "first")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(OSError, match="full"):
        publish(tmp_path, "second", fails=True)
    assert sorted(tmp_path.rglob("*")) == before
    assert contents(tmp_path) == {"a.parquet": "first", "b.parquet": "first"}


def test_the_folder_can_be_moved(tmp_path):
    publish(tmp_path / "old", "first")
    (tmp_path / "old").rename(tmp_path / "new")
    assert (tmp_path / "new/a.parquet").read_text() == "first"


@pytest.mark.parametrize("name", ["report.html", "tarelift.duckdb", "a.parquet", ".tarelift/current"])
def test_a_users_file_of_one_of_our_names_is_refused_and_kept(tmp_path, name):
    (tmp_path / ".tarelift").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"would replace .*{name}"):
        publish(tmp_path, "first")
    assert (tmp_path / name).read_text() == "mine"


def test_remote_storage_is_refused():
    with pytest.raises(InputError, match="folder on this machine"):
        parse_settings({"publish_dir": "s3://bucket/results"})
