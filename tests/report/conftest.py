from contextlib import ExitStack

import pytest

import tarelift
from tarelift import demo
from tests.report.browser import chromium, opened


@pytest.fixture(scope="session")
def demo_result():
    data = demo.simulate()
    return tarelift.analyze(data.experiments, data.placebos, **demo.SETTINGS)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if the page logs an error or asks the network for anything."""
    with ExitStack() as pages:
        yield lambda path, width=1280: pages.enter_context(opened(browser, path, width))
