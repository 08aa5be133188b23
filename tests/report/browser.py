"""Open a report in headless Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import require

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@contextmanager
def chromium():
    path = shutil.which("chromium")
    require(path, "chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET.split())


@contextmanager
def opened(browser, path, width):
    page, faults = browser.new_page(viewport={"width": width, "height": 900}, offline=True), []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    page.goto(path.as_uri())
    settle(page)
    yield page
    page.close()
    assert not faults


def settle(page):
    page.wait_for_selector("#section[aria-busy=false]")
