from contextlib import ExitStack

import pytest

import tarelift
from tarelift import demo
from tests.report.browser import chromium, settle, watched_page


@pytest.fixture(scope="session")
def demo_result():
    data = demo.simulate()
    return tarelift.analyze(data.experiments, data.placebos, **demo.SETTINGS)


@pytest.fixture(scope="session")
def demo_report(demo_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    tarelift.write_report(demo_run.database, path)
    return path


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report in Chromium, from its path or from an analysis."""

    def opened(report, address="", width=1280, **options):
        if hasattr(report, "write_report"):
            report.write_report(tmp_path / "report.html")
            report = tmp_path / "report.html"
        page = pages.enter_context(watched_page(browser, width, **options))
        page.goto(report.as_uri() + address)
        return settle(page)

    with ExitStack() as pages:
        yield opened
