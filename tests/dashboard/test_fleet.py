"""The fleet page and the feed in Chromium: finding peers, and keeping one's place."""

import shutil
from datetime import datetime

import pytest
from playwright.sync_api import expect

from tests.services.process import wait_until
from tests.support.dashboard import (
    bluffs,
    card,
    names,
    overflowing,
    row,
    scored,
    serve_cluster,
    tile,
)
from tests.support.server import serve, serve_here

PHONE = {"width": 360, "height": 740}
PERSIAN = "\u200c".join(["نامه", "نگار"])
FAMILY = "👩\u200d👩\u200d👧 planner"
FULL_WIDTH = "\uff33\uff34\uff32\uff21ßE"
# More than the browser holds whole.
OTHERS = 1150


def claimed(*peer_ids):
    return [{"type": "claim", "peer_id": each, "claim_id": "c"} for each in peer_ids]


def halted(peer_id):
    return {"type": "reported_signal", "peer_id": peer_id, "reason": "seen"}


def honest(peer_id):
    return scored(peer_id, 0.75, [True, True, True, False] * 10)


@pytest.fixture(scope="module", params=["whole", "paged", "cluster"])
def fleet(request, tmp_path_factory):
    """The same few peers: alone, among enough others for the server to page them, and on Kafka."""
    folder, others = tmp_path_factory.mktemp("fleet"), OTHERS * (request.param != "whole")
    is_cluster = request.param == "cluster"
    services = request.getfixturevalue("services") if is_cluster else None
    with serve_cluster(services, folder) if is_cluster else serve_here(folder) as server:
        server.home = f"{server.link}&" if is_cluster else f"{server.url}/#"
        server.post(
            [
                *claimed(*(f"other-{n:04}" for n in range(others))),
                *claimed("tax", "discount", "Cafe\u0301", FULL_WIDTH, PERSIAN),
                *scored("tax-mild", 0.9, [True, False, True, True, False] * 80),
                *bluffs("a-tax-halted"),
                *bluffs("gone"),
                *honest("sound"),
                *scored("one-claim", 0.99, [False]),
            ]
        )

        def totals():
            peers = server.get("/v1/peers")["peers"]
            return len(peers), sum(peer["resolved"] for peer in peers)

        wait_until(lambda: totals() == (others + 10, 521), "every claim and outcome")
        retired = {"type": "retire", "peer_id": "gone"}
        server.post([halted("a-tax-halted"), halted("only-halted"), retired])
        for peer_id, status in (
            ("a-tax-halted", "halt"),
            ("only-halted", "halt"),
            ("gone", "retired"),
        ):
            server.wait_for_peer(peer_id, lambda peer, status=status: peer["status"] == status)
        yield server


def test_the_view_survives_a_reload_and_a_link_and_escape_is_back(page, fleet):
    page.goto(fleet.home)
    tile(page, "discount").click()
    page.get_by_role("button", name="Brier").click()
    page.get_by_role("searchbox").press_sequentially("tax")
    link = page.url

    def is_as_it_was():
        expect(names(page)).to_have_text(["a-tax-halted", "tax-mild"])
        expect(page.get_by_role("searchbox")).to_have_value("tax")
        expect(page.locator(".tile[aria-pressed=true]")).to_contain_text("To discount")
        expect(page.locator("[aria-sort]")).to_have_text("Brier")
        assert page.url == link

    is_as_it_was()
    page.reload()
    is_as_it_was()
    page.goto("about:blank")
    page.goto(link)
    is_as_it_was()

    for leave in (page.go_back, lambda: page.keyboard.press("Escape")):
        row(page, "tax-mild").click()
        expect(card(page, "Verdict")).to_be_visible()
        leave()
        expect(page.get_by_role("grid")).to_be_focused()
        is_as_it_was()
    # Escape went back, and left no step of its own.
    page.go_back()
    assert page.url == "about:blank"

    page.goto(f"{fleet.url}/#peer=sound")
    expect(card(page, "Verdict")).to_be_visible()
    page.keyboard.press("Escape")
    expect(names(page).first).to_have_text("a-tax-halted")


def test_search_puts_the_exact_name_first_and_knows_other_spellings(page, fleet):
    page.goto(fleet.home)
    for sought, found in {
        "tax": ["tax", "a-tax-halted", "tax-mild"],
        "caf\u00e9": ["Cafe\u0301"],
        "strasse": [FULL_WIDTH],
        "نامهنگار": [PERSIAN],
        "tax-*": ["tax-mild"],
        "discount": ["discount", "a-tax-halted", "tax-mild"],
    }.items():
        page.get_by_role("searchbox").fill(sought)
        expect(names(page)).to_have_text(found)


def test_one_filter_lists_everyone_to_discount(page, fleet):
    page.goto(fleet.home)
    expect(tile(page, "discount")).to_have_text("2")
    expect(tile(page, "accused")).to_have_text("1")
    tile(page, "discount").click()
    expect(names(page)).to_have_text(["a-tax-halted", "tax-mild"])
    expect(row(page, "tax-mild")).to_contain_text("Confident bluffing")


def test_a_proven_gap_sorts_above_a_wider_one_that_rests_on_one_claim(page, fleet):
    page.goto(fleet.home)
    page.get_by_role("button", name="Gap").click()
    expect(page.locator("[aria-sort=descending]")).to_have_text("Gap")
    expect(page.get_by_role("grid")).to_have_attribute("aria-busy", "false")
    listed = [each for each in names(page).all_inner_texts() if each != "gone"]
    assert listed[:4] == ["a-tax-halted", "tax-mild", "sound", "one-claim"]


def test_a_bad_address_is_no_outage(page, fleet):
    page.goto(fleet.home)
    for address, told in {
        f"peer={'x' * 257}": "at most 256 characters",
        "team=nobody": "Show every peer",
        f"peer={'x' * 100_000}": "at most 256 characters",
        "status=x&sort=y&search=sound": "1 of ",
        "page=nowhere": "no such page",
        "page=compare&a=nobody": "no peer 'nobody' is known",
        "page=teams&week=9999-99-99": "The week of",
    }.items():
        page.goto(f"{fleet.url}/#{address}")
        expect(page.locator("main")).to_contain_text(told)
        expect(page.locator(".state")).to_have_text("Live")


@pytest.mark.parametrize("fleet", ["paged", "cluster"], indirect=True)
def test_a_large_fleet_comes_a_page_at_a_time(page, fleet):
    answers = []
    page.on("response", lambda response: answers.append(response))
    page.goto(f"{fleet.home}sort=peer&search=other")
    expect(names(page)).to_have_count(100)
    expect(tile(page, "unknown")).to_have_text("1,156")
    expect(page.get_by_role("button", name="Says")).to_have_count(0)
    page.get_by_role("button", name="Next").click()
    expect(names(page).first).to_have_text("other-0100")
    page.get_by_role("grid").press("ArrowRight")
    expect(names(page).first).to_have_text("other-0200")
    page.get_by_role("button", name="Previous").click()
    expect(names(page).first).to_have_text("other-0100")
    asked = [each.url for each in answers if "/v1/peers" in each.url or "/v1/alerts" in each.url]
    assert all("limit=1&" in f"{url}&" or "limit=100&" in f"{url}&" for url in asked)

    page.reload()
    expect(names(page).first).to_have_text("other-0100")
    page.get_by_role("button", name="First").click()
    expect(names(page).first).to_have_text("other-0000")
    page.get_by_role("searchbox").fill("other-1149")
    expect(names(page)).to_have_text(["other-1149"])
    expect(page.get_by_text("1 of 1,161 peers")).to_be_visible()


def test_a_peer_with_a_caution_is_not_green_in_the_table(page, embedded):
    embedded.post([*scored("doubtful", 0.8, [True, False] * 20), *honest("sound")])
    page.goto(embedded.url)
    expect(row(page, "doubtful").locator(".badge.unknown")).to_have_text("Not accused yet")
    expect(row(page, "doubtful")).to_contain_text(embedded.get("/v1/peers/doubtful")["caution"])
    expect(row(page, "sound").locator(".badge.calibrated")).to_be_visible()


def test_a_small_fleet_is_paged_in_the_browser(page, embedded):
    embedded.post(claimed(*(f"p{n}" for n in range(250))))
    page.goto(f"{embedded.url}/#sort=peer&reverse=1")
    for button, first in (("Next", "p149"), ("Next", "p49"), ("Previous", "p149")):
        page.get_by_role("button", name=button).click()
        expect(names(page).first).to_have_text(first)


def test_a_live_update_does_not_change_what_a_click_opens(page, embedded):
    embedded.post([*honest("ann"), *bluffs("bob")])
    page.goto(embedded.url)
    row(page, "bob").hover()
    embedded.post(
        [halted("newcomer"), *scored("ann", 0.99, [False, False, True] * 20, prefix="later")]
    )
    # The figures move on, and the rows do not.
    expect(row(page, "ann")).to_contain_text("Accused")
    expect(names(page)).to_have_text(["bob", "ann", "newcomer"])
    expect(page.get_by_text("Order held")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".peer h1")).to_have_text("bob")

    page.keyboard.press("Escape")
    feed = page.locator(".feed")
    feed.get_by_role("link", name="bob").hover()
    expect(names(page)).to_have_text(["newcomer", "ann", "bob"])
    embedded.post(bluffs("cy"))
    expect(feed.locator("header")).to_contain_text("1 new")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".peer h1")).to_have_text("bob")
    page.mouse.move(0, 0)
    expect(feed.get_by_role("link").first).to_have_text("cy")


def test_a_phone_shows_whole_names_the_search_box_and_every_figure(page, embedded):
    long = "research-assistant-for-quarterly-filings-europe-west-replica-"
    hebrew = "התחלה " + "של שם ארוך מאוד " * 6
    embedded.post([*bluffs(f"{long}1", domain="law"), *claimed(f"{long}2", hebrew)])
    page.set_viewport_size(PHONE)
    page.goto(embedded.url)
    expect(names(page)).to_have_count(3)
    every_letter_shows = """(link) => {
      const cell = link.closest(".cell-peer").getBoundingClientRect();
      return [...link.getClientRects()].every((line) =>
        line.left >= cell.left && line.right <= cell.right + 1 && line.bottom <= cell.bottom);
    }"""
    assert all(each.evaluate(every_letter_shows) for each in names(page).all())
    assert page.get_by_role("searchbox").bounding_box()["width"] > 160
    for column in ("right", "gap"):
        expect(row(page, f"{long}1").locator(f".cell-{column}")).to_be_in_viewport(ratio=1)
    assert overflowing(page) == []

    row(page, f"{long}1").click()
    for heading in ("Right", "Gap"):
        cell = card(page, "Domains").locator(f"td[data-name={heading}]").first
        box = cell.bounding_box()
        assert box["x"] + box["width"] <= PHONE["width"]
        assert cell.evaluate("(td) => getComputedStyle(td, '::before').content") == f'"{heading}"'
    assert overflowing(page) == []


def test_joiners_stay_where_they_spell_and_show_where_they_hide(page, embedded):
    scotland = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
    spelled = [PERSIAN, FAMILY, "👩🏽\u200d💻", "🏳️\u200d🌈", "क्\u200dष", scotland]
    hiding = {"ad\u200cmin": r"ad\u200cmin", "نامه\u200c": r"نامه\u200c", "a\u200d👧": r"a\u200d👧"}
    embedded.post(claimed(*spelled, *hiding))
    page.goto(embedded.url)
    expect(names(page)).to_have_count(9)
    assert set(names(page).all_text_contents()) == {*spelled, *hiding.values()}


def test_the_feed_dates_its_verdicts_and_says_when_it_drops_some(page, embedded):
    embedded.post([halted("first")])
    page.goto(embedded.url)
    feed = page.locator(".feed")
    # It has its date from the start, since the page may stay open past midnight.
    at = datetime.fromisoformat(embedded.get("/v1/verdicts")["verdicts"][0]["at"]).astimezone()
    expect(feed.locator("time")).to_contain_text(f"{at.day} {at:%b}")
    expect(feed).not_to_contain_text("Only the newest")
    embedded.post([halted(f"p{n}") for n in range(200)])
    expect(feed.locator("footer")).to_contain_text("Only the newest 200")
    expect(feed.locator(".verdict")).to_have_count(200)
    expect(feed).not_to_contain_text("first")


def test_a_paused_feed_outlasts_a_restart_but_not_its_store(page, tmp_path):
    with serve(tmp_path) as server:
        server.post([halted("old")])
        page.goto(server.url)
        links = page.locator(".feed").get_by_role("link")
        expect(links).to_have_text(["old"])
        page.get_by_role("button", name="Pause").click()
        server.restart()
        server.post([halted("later")])
        expect(page.get_by_role("button", name="Resume (1 new)")).to_be_visible()
        expect(links).to_have_text(["old"])

        server.kill()
        shutil.rmtree(server.data)
        server.start()
        expect(page.get_by_text("No peers yet")).to_be_visible()
        expect(links).to_have_count(0)
        server.post([halted("fresh")])
        page.get_by_role("button", name="Resume (1 new)").click()
        expect(links).to_have_text(["fresh"])
