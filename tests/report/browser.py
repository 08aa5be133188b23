"""Open a report in headless Chromium, and read a page in any browser."""

import json
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.report.firefox import wait_for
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
def watched_page(browser, width=1280, **options):
    """Fails if the page logs an error, or asks for anything but a local file."""
    page, faults = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options), []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))

    def download(selector):
        with page.expect_download() as started:
            page.click(selector)
        return started.value.path()

    page.download = download
    yield page
    page.close()
    assert not faults


def settle(page):
    """Waits until the view that the address names is drawn."""
    wait_for(lambda: page.evaluate("new Promise((done) => setTimeout(() => done(true)))"))
    wait_for(lambda: page.evaluate("document.querySelector('main').ariaBusy") == "false")
    return page


def go(page, address):
    page.evaluate(f"location.hash = {json.dumps(address)}")
    return settle(page)


def texts(page, selector):
    return page.evaluate(
        f"[...document.querySelectorAll({json.dumps(selector)})].map((own) => own.textContent)"
    )


def first_cells(page, listing="effects"):
    return texts(page, f"[data-listing={listing}][data-needs=''] tbody tr:first-child td:first-child")
