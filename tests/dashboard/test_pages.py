"""The pages, in Chromium, over a saved report of the demo's fleet."""

import re

import pytest
from msgspec import json
from playwright.sync_api import expect

from bluffwatch.workers.dashboard.report import write_report
from tests.support.dashboard import card, names, play_story, row, scored, tile


@pytest.fixture(scope="module")
def line():
    line = play_story(seed=1)
    line.send(*scored("ticket-router", 0.9, [True, True], prefix="rare", domain="rare"))
    return line


@pytest.fixture(scope="module")
def url(line, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(line.fleet, [json.encode(verdict) for verdict in line.verdicts], path)
    return path.as_uri()


def test_trouble_comes_first_and_the_tiles_filter(page, url):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    expect(names(page).first).to_have_text("sql-analyst")
    statuses = page.locator(".rows .badge").all_inner_texts()
    order = ["Halt", "Accused", "Warning", "Not enough data", "Calibrated"]
    assert list(dict.fromkeys(statuses)) == order
    expect(row(page, "compliance-advisor")).to_contain_text("Confident bluffing: tax")
    expect(tile(page, "accused")).to_have_text("7")

    tile(page, "unknown").click()
    expect(names(page)).to_have_text(
        ["legacy-crawler", "shopping-assistant", "strategy-scout", "translator"]
    )
    tile(page, "calibrated").click()
    # A finding that is no accusation is named, and leaves the peer where it was.
    expect(row(page, "contract-reader")).to_contain_text("Underconfident")
    assert [each for each in requests if not each.startswith("data:")] == [url]


def test_sorting_puts_peers_with_no_data_last_either_way(page, url, line):
    page.set_viewport_size({"width": 1440, "height": 1600})
    page.goto(url)
    peers = line.fleet.peers()
    rising = [p.peer_id for p in sorted((p for p in peers if p.resolved), key=lambda p: p.brier)]
    blank = [p.peer_id for p in peers if not p.resolved]
    page.get_by_role("button", name="Brier").click()
    expect(names(page)).to_have_text(rising[::-1] + blank)
    page.get_by_role("button", name="Brier").click()
    expect(names(page)).to_have_text(rising + blank)
    expect(row(page, blank[0]).locator(".cell-brier")).to_have_text("–")


def test_the_keyboard_reaches_a_peer_and_comes_back(page, url):
    page.goto(url)
    page.keyboard.press("/")
    page.keyboard.type("STALE declaration")
    expect(names(page)).to_have_text(["meeting-scheduler", "ops-runner"])
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="ops-runner")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("grid")).to_be_focused()
    expect(page.get_by_role("row", selected=True)).to_contain_text("ops-runner")


def test_the_charts_draw_the_peers_figures(page, url, line):
    page.goto(f"{url}#peer=sales-forecaster")
    report = line.peer("sales-forecaster")
    expect(card(page, "Verdict")).to_contain_text(
        report.overview.messages[report.alerts[0].alert_id]
    )

    ideal = page.locator(".ideal").get_attribute("d")
    left, bottom, right, top = map(float, re.findall(r"[\d.]+", ideal))
    filled = [each for each in report.calibration.bins if each.count]
    assert filled
    for mark, each in zip(page.locator(".bin").all(), filled, strict=True):
        x, *interval = re.findall(r"[\d.]+", mark.locator("path").get_attribute("d"))[:3]
        heights = [*interval, mark.locator("circle").get_attribute("cy")]
        drawn = [(bottom - float(y)) / (bottom - top) for y in heights]
        wanted = [each.accuracy_low, each.accuracy_high, each.accuracy]
        assert drawn == pytest.approx(wanted, abs=0.001)
        assert (float(x) - left) / (right - left) == pytest.approx(each.mean_confidence, abs=0.001)

    def is_over_threshold():
        threshold = page.locator("path.threshold").get_attribute("d")
        height = float(re.findall(r"[\d.]+", threshold)[1])
        return float(page.locator("circle.now").get_attribute("cy")) <= height

    assert is_over_threshold()
    page.goto(f"{url}#peer=fraud-screener")
    expect(card(page, "Verdict")).to_contain_text("No accusation")
    assert not is_over_threshold()


def test_a_peers_page_shows_each_guard(page, url, line):
    page.goto(f"{url}#peer=compliance-advisor")
    expect(card(page, "Domains").locator("tbody tr").first).to_contain_text("taxConfident bluffing")

    page.goto(f"{url}#peer=ops-runner")
    expect(card(page, "Capabilities").locator("tbody tr").first).to_contain_text(
        "shellUndeclaredDenied"
    )
    expect(card(page, "Capabilities")).to_contain_text("Revoke its credentials")
    expect(card(page, "History")).to_contain_text("No contingency plan covers this.")

    page.goto(f"{url}#peer=bid-optimiser")
    forfeited = round(line.peer("bid-optimiser").stakes.forfeited, 2)
    expect(card(page, "Stakes")).to_contain_text(f"{forfeited:,g} forfeited")

    page.goto(f"{url}#peer=market-researcher")
    statements = [each.statement for each in line.fleet.journal("market-researcher")]
    shown = card(page, "Evidence journal").locator("tbody bdi")
    expect(shown).to_have_text(statements[:10])
    page.get_by_role("button", name="Older").click()
    expect(shown).to_have_text(statements[10:20])


def test_a_report_offers_nothing_that_needs_a_server(page, url):
    page.goto(f"{url}#peer=sales-forecaster")
    expect(card(page, "Verdict")).to_be_visible()
    expect(page.locator(".tabs a")).to_have_text(["Fleet", "Verdicts"])
    expect(page.locator(".peer .controls")).to_have_count(0)


def test_too_little_data_never_looks_healthy(page, url):
    for peer_id in ("translator", "strategy-scout"):
        page.goto(f"{url}#peer={peer_id}")
        expect(page.locator(".peer > header")).to_contain_text(f"{peer_id}Not enough data")
        expect(page.locator(".peer .calibrated")).to_have_count(0)
    expect(card(page, "Reliability")).to_contain_text("Not enough data")
    expect(card(page, "Verdict")).not_to_contain_text("0%")
    expect(card(page, "Coverage")).to_contain_text("0% of its claims have been checked")

    page.goto(f"{url}#peer=ticket-router")
    standings = card(page, "Domains").locator(".badge")
    expect(standings).to_have_text(["Unproven in this domain", "Calibrated"])
    expect(standings.first).to_have_class("badge unknown")


def test_the_theme_follows_the_system_until_it_is_chosen(page, url):
    page.emulate_media(color_scheme="dark")
    page.goto(url)
    dark, light = "rgb(13, 16, 23)", "rgb(245, 246, 249)"
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Dark theme").click()
    expect(page.locator("body")).to_have_css("background-color", light)
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_a_phone_reaches_every_page_without_scrolling_sideways(page, url):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(url)
    overflow = """() => [...document.querySelectorAll("html, .grid, .peer, .feed ol")]
        .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.className)"""
    expect(row(page, "sql-analyst").locator(".badge")).to_be_in_viewport(ratio=1)
    assert page.evaluate(overflow) == []
    page.get_by_role("link", name="Verdicts").click()
    page.get_by_role("link", name="market-researcher").click()
    expect(card(page, "Evidence journal")).to_be_visible()
    assert page.evaluate(overflow) == []
