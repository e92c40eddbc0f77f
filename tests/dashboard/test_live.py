"""The dashboard in Chromium, against a real server."""

import pytest
from playwright.sync_api import expect

from bluffwatch.workers.embedded.folder import read_address
from tests.support.dashboard import (
    AWKWARD_IDS,
    MARKUP,
    bluffs,
    card,
    hostile_events,
    names,
    row,
    scored,
    tile,
)
from tests.support.server import create_token, serve


@pytest.fixture
def server(tmp_path):
    with serve(tmp_path) as server:
        yield server


def test_it_follows_the_fleet_and_says_when_it_cannot(page, server):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.url)
    feed, state = page.locator(".feed .verdict"), page.locator(".state")
    expect(page.get_by_text("No peers yet")).to_be_visible()

    server.post([*bluffs("bob"), *scored("ann", 0.75, [True, True, True, False] * 10)])
    expect(row(page, "bob")).to_contain_text("Accused")
    expect(row(page, "ann")).to_contain_text("Calibrated")
    expect(feed).to_contain_text(["bob"])

    # A refresh leaves the reader's place alone.
    row(page, "ann").click()
    card(page, "Reliability").get_by_text("Show as a table").click()
    server.post(scored("ann", 0.75, [True], prefix="later"))
    expect(card(page, "Reliability").get_by_role("cell", name="41", exact=True)).to_be_visible()
    expect(card(page, "Reliability").locator("summary")).to_be_focused()
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Pause").click()
    server.post([{"type": "pardon", "peer_id": "bob"}])
    expect(row(page, "bob")).not_to_contain_text("Accused")
    expect(page.get_by_role("button", name="Resume (1 new)")).to_be_visible()
    expect(feed).to_have_count(1)
    page.get_by_role("button", name="Resume").click()
    expect(feed.first).to_contain_text("Resolved")

    server.kill()
    expect(state).to_have_text("Disconnected")
    expect(page.get_by_role("alert")).to_contain_text("may be wrong now")
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")

    server.start()
    server.post(bluffs("cy"))
    expect(state).to_have_text("Live")
    expect(page.get_by_role("alert")).to_be_empty()
    expect(feed.get_by_role("link")).to_have_text(["cy", "bob", "bob"])
    assert all(each.startswith(f"{server.url}/") for each in requests)


def test_agents_text_stays_text(page, server):
    assert server.post(hostile_events())["rejected"] == []
    page.goto(server.url)
    expect(row(page, r"safe\u202egnp.exe")).to_be_visible()
    for peer_id in reversed(AWKWARD_IDS):
        page.get_by_role("link", name="Fleet").click()
        row(page, peer_id).click()
        expect(page.locator(".peer h1")).to_have_text(peer_id)
        expect(card(page, "Coverage")).to_be_visible()
        assert page.locator(".peer").evaluate("(each) => each.scrollWidth <= each.clientWidth")
    for title in ("Domains", "Capabilities", "Evidence journal", "Claims at fault", "History"):
        expect(card(page, title)).to_contain_text(MARKUP)
    expect(page.locator(".feed")).to_contain_text(MARKUP)
    expect(page.locator("img, [onload], [onerror]")).to_have_count(0)

    page.goto(f"{server.url}/#peer=nobody")
    expect(page.locator(".peer")).to_contain_text("No event has named this peer.")


def test_the_link_signs_in_and_leaves_no_token_in_the_address(page, server):
    told = {"type": "claim", "peer_id": "ann", "scope": "external", "statement": "private words"}
    server.post([told | {"claim_id": f"c{n}", "confidence": 0.9, "version": n} for n in (1, 2)])
    page.goto(f"{server.url}/#peer=ann")
    journal = page.get_by_role("region", name="Evidence journal")
    expect(journal).to_contain_text("c2")
    expect(journal).not_to_contain_text("private words")
    expect(page.get_by_role("region", name="Decisions")).to_contain_text("Approved: 0 of 2")
    expect(page.get_by_role("group", name="Figures by version").locator("tbody tr")).to_have_count(
        2
    )

    page.goto(f"{read_address(server.data).dashboard}&peer=ann")
    expect(journal).to_contain_text("private words")
    assert page.url == f"{server.url}/#peer=ann"


def test_it_asks_for_a_token_that_can_read_the_fleet(page, tmp_path):
    agent, reader = create_token(tmp_path, "agent", "bob"), create_token(tmp_path, "reader")
    with serve(tmp_path, token=create_token(tmp_path, "operator")) as server:
        server.post(bluffs("bob"))
        response = page.goto(server.url)
        assert "require-trusted-types-for" in response.headers["content-security-policy"]
        field = page.get_by_label("Token", exact=True)
        expect(field).to_be_focused()
        expect(tile(page, "accused")).to_have_text("–")
        for refused in ("mistyped", agent):
            field.fill(refused)
            field.press("Enter")
            expect(page.get_by_role("dialog")).to_contain_text("That token was refused")
        field.fill(f" {reader} ")
        field.press("Enter")
        expect(row(page, "bob")).to_contain_text("Accused")

        page.reload()
        expect(row(page, "bob")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        expect(field).to_be_visible()
        expect(names(page)).to_have_count(0)


def test_a_cluster_with_no_state_is_unavailable_and_not_empty(page, cluster, tmp_path):
    with serve(tmp_path, env=cluster.env) as server:
        page.goto(server.url)
        expect(page.locator(".state")).to_have_text("Unavailable")
        expect(page.get_by_role("alert")).to_contain_text("503")
        expect(tile(page, "accused")).to_have_text("–")
        expect(page.get_by_text("No peers yet")).to_have_count(0)
        expect(page.get_by_text("No verdicts")).to_have_count(0)
