"""Run the manual's examples, and follow its links.

A page's `python` blocks run in order, in one namespace, in a scratch folder. Its `sql` blocks run against
the demo's database. `<!-- not run -->` on the line before a block leaves it out.
"""

import re
import shutil
from textwrap import dedent

import duckdb
import pytest

from tarelift.findings import FINDINGS
from tarelift.settings import Settings
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"(<!-- not run -->\n)?^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def examples(page, language):
    """Each is padded to start on its own line of the page, where a traceback will then point."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(3)) + dedent(block[3])
        for block in _BLOCK.finditer(text)
        if block[2] == language and not block[1]
    ]


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if examples(page, language)], ids=lambda page: page.name
    )


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page, "python"):
        exec(compile(example, page, "exec"), namespace)


@pages_with("sql")
def test_sql_examples_run(page, demo_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect(shutil.copy(demo_run.database, tmp_path)) as con:
        for example in examples(page, "sql"):
            con.execute(example).fetchall()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = _BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_settings_page_names_every_setting():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []


def test_the_outputs_page_names_every_finding():
    page = (ROOT / "docs/outputs.md").read_text(encoding="utf-8")
    assert [code for code in FINDINGS if f"`{code}`" not in page] == []
