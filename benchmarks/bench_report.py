"""The size of the largest report, and how long Chromium takes to open it beside the demo's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser

from benchmarks.measure import Result, best_of, dbt_run
from tarelift import write_report
from tests.report.browser import chromium
from tests.report.databases import copy_demo, enlarge

_DRAWN = """
window.drawn = new Promise((done) => {
  const check = () => document.querySelector("main")?.ariaBusy === "false" && done(performance.now());
  new MutationObserver(check).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
});
"""


def seconds_to_open(browser: Browser, path: Path, address: str) -> float:
    """By the page's own clock, from the request until the view is drawn with its charts."""
    with browser.new_page(offline=True) as page:
        page.add_init_script(_DRAWN)
        page.goto(path.as_uri() + address)
        return page.evaluate("drawn") / 1000


def run() -> Iterator[Result]:
    with TemporaryDirectory() as scratch, chromium() as browser:
        folder = Path(scratch)
        dbt_run(folder)
        with copy_demo(folder / "bench.duckdb", folder / "large.duckdb") as con:
            enlarge(con, n_experiments=100_000, n_metrics=301)
        demo, large = folder / "bench.html", folder / "large.html"
        writing = [
            best_of(1, partial(write_report, page.with_suffix(".duckdb"), page)) for page in (demo, large)
        ]
        yield Result("The demo's report", "MB", demo.stat().st_size / 1e6)
        yield Result("The largest report", "MB", large.stat().st_size / 1e6, at_most=10)
        yield Result("The largest report", "time to write over the demo's", writing[1] / writing[0])
        visits = [
            (demo, ""),
            (large, ""),
            (large, "#experiments"),
            (large, "#experiment?experiment_id=ab_001"),
        ]
        rounds = [[seconds_to_open(browser, *visit) for visit in visits] for _ in range(5)]
        usual, *others = map(min, zip(*rounds, strict=True))
    for view, seconds in zip(("the opening", "all experiments", "one experiment"), others, strict=True):
        yield Result(
            "The largest report",
            f"time to open at {view} over the demo's opening",
            seconds / usual,
            at_most=3,
        )
