"""Pictures of the dashboard, over the demo's fleet with teams, a judge, versions and traces added.

    python -m tests.dashboard.screenshots             # the manual's, into docs/images
    python -m tests.dashboard.screenshots --all DIR   # every page: two sizes, light and dark

The manual's were made with the Inter font installed.
"""

from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import click
from playwright.sync_api import expect, sync_playwright

from bluffwatch.workers.embedded.folder import read_address
from tests.services.programs import program
from tests.support.dashboard import QUIET
from tests.support.server import claim, resolution, run_cli, serve
from tests.support.traces import agent, call, export, span

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SIZES = {"desktop": (1400, 1000), "phone": (375, 760)}
TEAMS = {
    "finance": {"peers": ["invoice-*", "fraud-*", "treasury-*", "bid-*", "sales-*", "demand-*"]},
    "platform": {"peers": ["code-*", "release-*", "ops-*", "sql-*"]},
}
STATEMENTS = [
    ("The refund for order 4417 was issued on 3 March, to the card that paid for it.", None),
    ("What is the notice period in the supplier's contract?", "90 days"),
    ("The migration adds no index that locks the orders table.", None),
]
# Each has its address, and may have a button to press there.
PAGES = {
    "fleet": ("", None),
    "peer": ("peer=code-reviewer", None),
    "pardon": ("peer=compliance-advisor", "Pardon…"),
    "acknowledge": ("peer=ops-runner", "Acknowledge…"),
    "plan": ("peer=sql-analyst", "File a plan…"),
    "void": ("peer=sales-forecaster", "Void outcomes…"),
    "teams": ("page=teams", None),
    "team": ("page=teams&team=finance", None),
    "domains": ("page=domains", None),
    "compare": ("page=compare&a=summariser", None),
    "resolvers": ("page=resolvers", None),
    "traces": ("page=traces", None),
    "verdicts": ("page=verdicts", None),
    # Last, since spot checks change how every peer is tested.
    "review": ("page=review", None),
}
IN_THE_MANUAL = {
    "fleet": "dashboard",
    "peer": "dashboard-peer",
    "pardon": "dashboard-pardon",
    "team": "dashboard-team",
    "review": "dashboard-review",
}


def play_demo(folder):
    lines = (f"teams.{name}.peers = {team['peers']}\n" for name, team in TEAMS.items())
    (folder / "policy.toml").write_text("".join(lines))
    flags = ("--data", "data", "--policy", "policy.toml", "--port", 0)
    run_cli("demo", *flags, cwd=folder).check_returncode()


def furnish(server):
    luck, events = Random(1), []
    for version, right in (("1.4", 0.78), ("1.5", 0.9)):
        for number in range(400):
            name, by = f"{version}-{number}", {"resolver_id": "grader", "resolver_kind": "model"}
            events.append(claim("summariser", name, right, version=version, domain="contracts"))
            events.append(resolution("summariser", name, luck.random() < right, **by))
    assert server.post(events)["rejected"] == []
    tools = [span(2 + n, call(name), 1) for n, name in enumerate(["search", "search", "fetch"])]
    spans = export(span(1, agent("trip-planner")), *tools, span(9, {"http.route": "/"}, trace=2))
    server.http.post("/v1/traces", json=spans).raise_for_status()


def draw_spot_checks(server):
    events = [{"type": "policy", "policy": {"teams": TEAMS, "spot_check_rate": 1}}]
    for number, (statement, answer) in enumerate(STATEMENTS * 4):
        told = {"statement": statement, "link": f"https://runs.example.com/{number}"}
        events.append(
            claim("support-agent", f"t-{number}", domain="billing", answer=answer, **told)
        )
    assert server.post(events)["rejected"] == []


def photograph(browser, link, name, size, theme, path):
    address, button = PAGES[name]
    width, height = SIZES[size]
    page = browser.new_page(
        viewport={"width": width, "height": height}, color_scheme=theme, locale="en-GB"
    )
    page.goto(f"{link}&{address}")
    expect(page.locator(".state")).to_have_text("Live")
    expect(page.get_by_text("Loading…")).to_have_count(0)
    if button:
        page.get_by_role("button", name=button).click()
        expect(page.locator(".effect")).to_be_visible()
        expect(page.get_by_text("Working it out…")).to_have_count(0)
    if name == "review" and path.parent == IMAGES:
        page.set_viewport_size({"width": width, "height": 720})
        page.keyboard.type("tsft")
        expect(page.get_by_text("Sending…")).to_have_count(0)
    page.screenshot(path=path, animations="disabled")
    page.close()


@click.command()
@click.option("--all", "folder", type=click.Path(path_type=Path), metavar="DIR")
def main(folder):
    expect.set_options(timeout=60_000)
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        play_demo(Path(scratch))
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        with serve(scratch) as server:
            furnish(server)
            link = read_address(server.data).dashboard
            for name in PAGES if folder else IN_THE_MANUAL:
                if name == "review":
                    draw_spot_checks(server)
                if folder is None:
                    path = IMAGES / f"{IN_THE_MANUAL[name]}.png"
                    photograph(browser, link, name, "desktop", "light", path)
                    continue
                for size, theme in product(SIZES, ("light", "dark")):
                    path = folder / f"{name}-{size}-{theme}.png"
                    photograph(browser, link, name, size, theme, path)


if __name__ == "__main__":
    main()
