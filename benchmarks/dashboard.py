"""The dashboard over a very large fleet, in Chromium: `python -m benchmarks.dashboard`.

An embedded server takes in `--peers` peers: 100 bluffers, and the rest with one scored claim. Each
figure is the median of `--rounds` tries, from the reader's action until the right thing is drawn.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from tests.services.programs import program
from tests.support.dashboard import QUIET, bluffs, scored
from tests.support.server import serve

BATCH, BLUFFERS = 4000, 100

_IS_DRAWN = "(selector) => document.querySelector(selector)"


def steps(page: Page, url: str, last: str) -> dict[str, tuple[Callable[[], object], str]]:
    """Each action, and the selector of what it must draw."""
    search = page.locator(".search input")

    def first(peer_id: str) -> str:
        return f".grid[aria-busy=false] .rows > :first-child[data-peer={peer_id}]"

    return {
        "Open the fleet": (lambda: page.goto(url), first("zealot-000")),
        "Next page": (lambda: page.click("[data-turn=next]"), first("agent-000000")),
        "Sort by gap": (lambda: page.click("[data-sort=gap]"), first("zealot-000")),
        "Search for the start of an id": (lambda: search.fill(f"{last}*"), first(last)),
        "Search for those to discount": (lambda: search.fill("discount"), first("zealot-000")),
        "Search for part of one id": (lambda: search.fill(last[3:]), first(last)),
        "Open a peer": (lambda: page.click(".rows .row"), ".peer .summary"),
        "Open Teams": (lambda: page.click(".tab-teams"), ".period"),
        "Open Domains": (lambda: page.click(".tab-domains"), ".page .card .gap-bar"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    names = [f"agent-{n:06}" for n in range(given.peers - BLUFFERS)]
    events = [event for name in names for event in scored(name, 0.9, [True])]
    events += [event for n in range(BLUFFERS) for event in bluffs(f"zealot-{n:03}")]
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server:
        for start in range(0, len(events), BATCH):
            if rejected := server.post(events[start : start + BATCH])["rejected"]:
                raise SystemExit(f"The server refused an event: {rejected[0]['message']}")
        taken = defaultdict(list)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
            for _ in range(given.rounds):
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                page.set_default_timeout(300_000)
                for name, (act, drawn) in steps(page, server.url, names[-1]).items():
                    began = time.perf_counter()
                    act()
                    page.wait_for_function(_IS_DRAWN, arg=drawn)
                    taken[name].append(time.perf_counter() - began)
                page.close()
    for name, seconds in taken.items():
        print(f"{name}: {1000 * median(seconds):,.0f} ms")


if __name__ == "__main__":
    main()
