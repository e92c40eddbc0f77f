"""The dashboard in Chromium, in front of Kafka and Redis, where events are folded later."""

import re

import pytest
from playwright.sync_api import expect

from tests.services.process import wait_until
from tests.support.dashboard import (
    bluffs,
    card,
    confirm,
    names,
    overflowing,
    row,
    scored,
    shown_effect,
    tile,
)
from tests.support.server import claim, create_token, resolution
from tests.support.traces import agent, call, export, span

PLAIN = {"teams": {}, "spot_check_rate": 0, "store_statements": True}


@pytest.fixture
def set_policy(clustered):
    def change(**settings):
        wanted = PLAIN | settings
        clustered.post([{"type": "policy", "policy": wanted}])

        def is_in_force():
            policy = clustered.get("/v1/policy")["policy"]
            same = all(policy[name] == wanted[name] for name in wanted.keys() - {"teams"})
            return same and policy["teams"].keys() == wanted["teams"].keys()

        wait_until(is_in_force, "the policy")

    yield change
    change()


def test_an_operator_finds_a_bluffer_acts_and_sees_it_in_the_teams_week(
    page, clustered, set_policy
):
    set_policy(teams={"kilo": {"peers": ["k-*"]}})
    clustered.post(
        [
            *bluffs("k-bob-2", domain="k-law"),
            *scored("k-bob", 0.99, [False], domain="k-law"),
            {"type": "reported_signal", "peer_id": "k-café", "reason": "seen"},
        ]
    )
    spans = export(span(1, agent("k-planner")), span(2, call("search"), 1))
    clustered.http.post("/v1/traces", json=spans).raise_for_status()
    clustered.wait_for_peer("k-bob-2", lambda peer: peer["resolved"] == 40)
    page.goto(f"{clustered.link}&team=kilo&sort=gap")
    expect(names(page).first).to_have_text("k-bob-2")
    for sought, found in {"K-CAFE": ["k-café"], "k-bob": ["k-bob", "k-bob-2"]}.items():
        page.get_by_role("searchbox").fill(sought)
        expect(names(page)).to_have_text(found)
    tile(page, "discount").click()
    page.reload()
    expect(names(page)).to_have_text(["k-bob-2"])

    row(page, "k-bob-2").click()
    page.get_by_role("button", name="Acknowledge…").click()
    confirm(page, "looking into it")
    expect(card(page, "Verdict")).to_contain_text("looking into it")
    page.get_by_role("button", name="Void outcomes…").click()
    expect(shown_effect(page)).to_contain_text("40 outcomes of 1 peer, and retracts 1")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Pardon…").click()
    expect(shown_effect(page)).to_contain_text("Confident bluffingEnds")
    confirm(page, "unfair")
    expect(page.locator(".feed .verdict").first).to_contain_text("unfair")
    page.keyboard.press("Escape")
    expect(tile(page, "discount")).to_have_text("0")

    for address, title, told in (
        ("teams&team=kilo", "Accused", "k-bob-2"),
        ("teams&team=kilo", "Ended by an operator", "unfair"),
        ("domains&domain=k-law", "k-law", "k-bob-2"),
        ("compare&a=k-bob&b=k-bob-2", "Conclusion", "Too early"),
        ("traces", "Agents", "k-plannersearch (1)"),
    ):
        page.goto(f"{clustered.url}/#page={address}")
        expect(card(page, title)).to_contain_text(told)


def test_each_other_act_does_what_it_showed_and_a_reader_has_none(page, clustered):
    clustered.post(bluffs("m-bob"))
    clustered.wait_for_peer("m-bob", lambda peer: peer["resolved"] == 40)
    clustered.post([{"type": "reported_signal", "peer_id": "m-bob", "reason": "seen"}])
    page.goto(f"{clustered.link}&peer=m-bob")
    standing = page.locator(".peer > header .badge")
    expect(standing).to_have_text("Halt")
    for button, typed, effect, status in (
        ("File a plan…", {"Plan": "Revoke it"}, "Halt to Accused", "Accused"),
        ("Void outcomes…", {}, "retracts 1 accusation", "Warning"),
        ("New version…", {"Version": "v2"}, "stays Warning", "Warning"),
        ("Retire…", {}, "Warning to Retired", "Retired"),
    ):
        page.get_by_role("button", name=button).click()
        for label, text in typed.items():
            page.get_by_role("dialog").get_by_label(label).first.fill(text)
        expect(shown_effect(page)).to_contain_text(effect)
        confirm(page, f"why {button}")
        expect(card(page, "History")).to_contain_text(f"why {button}")
        expect(standing).to_have_text(status)

    page.goto("about:blank")
    page.goto(f"{clustered.url}/#peer=m-bob&token={create_token(clustered.folder, 'reader')}")
    expect(standing).to_have_text("Retired")
    expect(page.locator("[data-act], .tab-review")).to_have_count(0)


def test_a_teams_rows_keep_their_places_and_fit_a_phone(page, clustered, set_policy):
    set_policy(teams={"papa": {"peers": ["p-*"]}})
    persian = "p-" + "\u200c".join(["نامه", "نگار"])
    long = "p-research-assistant-for-quarterly-filings-europe-west-replica-1"
    clustered.post([*bluffs(long), claim(persian, "c")])
    page.goto(f"{clustered.url}/#token={create_token(clustered.folder, 'reader', teams=['papa'])}")
    expect(names(page)).to_have_text([long, persian])
    expect(row(page, long)).to_contain_text("Accused")
    expect(page.locator(".feed time").first).to_have_text(re.compile(r"\d+ \w+ \d{4}, \d\d:\d\d"))

    row(page, long).hover()
    clustered.post([{"type": "reported_signal", "peer_id": persian, "reason": "seen"}])
    expect(row(page, persian)).to_contain_text("Halt")
    expect(names(page)).to_have_text([long, persian])
    page.mouse.move(0, 0)
    expect(names(page)).to_have_text([persian, long])

    page.set_viewport_size({"width": 360, "height": 740})
    expect(row(page, long).locator(".cell-gap")).to_be_in_viewport(ratio=1)
    assert overflowing(page) == []


def test_a_reviewer_hears_of_a_refusal_that_comes_after_the_receipt(page, clustered, set_policy):
    set_policy(spot_check_rate=1)
    clustered.post([claim("r-ann", f"c{n}", statement=f"words {n}.") for n in range(2)])
    page.goto(f"{clustered.url}/#token={create_token(clustered.folder, 'reviewer', 'maria')}")
    expect(card(page, "Claim")).to_contain_text("words 0.")
    clustered.post([resolution("r-ann", "c0", True, resolver_id="tom")])
    expect(card(page, "Claim")).to_contain_text("no longer waits")
    page.keyboard.type("ft")
    expect(page.locator(".review")).to_contain_text("1 answer could not be recorded")
    card(page, "Your answers").get_by_role("button", name="words 0.").click()
    page.keyboard.press("f")
    clustered.wait_for_peer("r-ann", lambda peer: (peer["resolved"], peer["accuracy"]) == (2, 0.5))

    clustered.post([claim("r-ann", "c2", statement="private")])
    expect(card(page, "Claim")).to_contain_text("private")
    set_policy(spot_check_rate=1, store_statements=False)
    expect(card(page, "Claim")).to_contain_text("No words are stored")

    page.goto("about:blank")
    page.goto(f"{clustered.link}&page=resolvers")
    expect(card(page, "Records")).to_contain_text("maria")
