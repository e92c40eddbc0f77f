"""The operator's controls in Chromium: the effect first, the reason kept, and who may use them."""

from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import MARKUP, bluffs, card, confirm, shown_effect
from tests.support.server import claim, resolution

HALT = {"type": "reported_signal", "peer_id": "bob", "reason": "seen"}


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def peer(server, peer_id="bob"):
    return server.get("/v1/peer", peer_id=peer_id)


def last_act(server, peer_id="bob"):
    turn = peer(server, peer_id)["turns"][-1]
    return turn["action"], turn["actor"], turn["reason"]


def graded(peer_id, resolver_id):
    pairs = (
        (claim(peer_id, n, 0.99), resolution(peer_id, n, False, resolver_id=resolver_id))
        for n in range(40)
    )
    return [event for pair in pairs for event in pair]


def test_one_alert_is_acknowledged_taken_back_and_pardoned(page, guarded):
    guarded.post([*bluffs("bob"), HALT])
    page.goto(f"{guarded.link}&peer=bob")
    bluffing = card(page, "Verdict").locator(".verdict", has_text="Confident bluffing")

    bluffing.get_by_role("button", name="Acknowledge").click()
    page.get_by_label("For").select_option("1 week")
    expect(shown_effect(page)).to_contain_text("Confident bluffingStands, and pages nobody")
    expect(shown_effect(page)).to_contain_text("Reported by an operatorStands as it is")
    # Nothing is done without a reason.
    page.locator("dialog .primary").click()
    expect(page.get_by_label("Reason")).to_be_focused()
    assert not any("acknowledged" in each for each in peer(guarded)["alerts"])
    confirm(page, MARKUP)
    expect(bluffing).to_contain_text(f"by olga: {MARKUP}")
    (held,) = [each["acknowledged"] for each in peer(guarded)["alerts"] if "acknowledged" in each]
    left = datetime.fromisoformat(held["until"]) - datetime.now(UTC)
    assert timedelta(days=6.9) < left < timedelta(days=7)

    bluffing.get_by_role("button", name="Change acknowledgement").click()
    page.get_by_label("For").select_option("No longer: take it back")
    expect(shown_effect(page)).to_contain_text("Pages again")
    confirm(page, "too soon")
    expect(bluffing).not_to_contain_text("Acknowledged until")

    bluffing.get_by_role("button", name="Pardon").click()
    expect(shown_effect(page)).to_contain_text("Confident bluffingEnds")
    expect(shown_effect(page)).to_contain_text("Its status stays Halt")
    confirm(page, "the tests were broken")
    expect(bluffing).to_have_count(0)
    assert [each["kind"] for each in peer(guarded)["alerts"]] == ["concealment"]
    assert last_act(guarded) == ("pardon", "olga", "the tests were broken")
    expect(page.locator(".feed")).to_contain_text("by olga: the tests were broken")


def test_a_plan_a_new_version_and_retirement_do_what_they_showed(page, guarded):
    guarded.post([*bluffs("bob"), HALT])
    page.goto(f"{guarded.link}&peer=bob")

    press(page, "Retire…")
    shown_effect(page)
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert peer(guarded)["status"] == "halt"

    for button, typed, action, change, status in (
        ("File a plan…", {"Plan": "Revoke it"}, "contingency_plan", "Halt to Accused", "accused"),
        ("New version…", {"Version": "v2"}, "new_version", "Accused to Warning", "warning"),
        ("Retire…", {}, "retire", "to Retired", "retired"),
    ):
        press(page, button)
        for label, text in typed.items():
            page.get_by_role("dialog").get_by_label(label).first.fill(text)
        expect(shown_effect(page)).to_contain_text(change)
        assert peer(guarded)["status"] != status
        confirm(page, f"why {action}")
        assert peer(guarded)["status"] == status
        assert last_act(guarded) == (action, "olga", f"why {action}")
    report = peer(guarded)
    assert report["capabilities"]["plans"][0]["plan"] == "Revoke it"
    assert report["turns"][-2]["version"] == "v2"


def test_an_effect_that_has_changed_is_shown_again_before_anything_is_sent(page, guarded):
    guarded.post(bluffs("bob"))
    page.goto(f"{guarded.link}&peer=bob")
    press(page, "Pardon…")
    expect(shown_effect(page)).not_to_contain_text("Reported")
    guarded.post([HALT])
    page.get_by_label("Reason").fill("unfair")
    page.keyboard.press("Enter")
    expect(card(page, "Effect")).to_contain_text("The effect has changed")
    expect(shown_effect(page)).to_contain_text("Reported by an operatorEnds")
    assert peer(guarded)["status"] == "halt"

    guarded.post([{"type": "pardon", "peer_id": "bob"}])
    page.get_by_role("combobox", name="Alert").select_option("Confident bluffing")
    expect(card(page, "Effect")).to_contain_text("This cannot be done")
    expect(page.locator("dialog .primary")).to_be_disabled()


def test_a_resolvers_window_is_voided_for_the_fleet_or_for_one_team(page, guarded):
    guarded.post([{"type": "policy", "policy": {"teams": {"red": {"peers": ["red-*"]}}}}])
    guarded.post([*graded("red-1", "ci"), *graded("red-2", "ci"), *graded("blue", "ci")])
    guarded.post(graded("liar", "person"))

    def statuses():
        return {each["peer_id"]: each["status"] for each in guarded.get("/v1/peers")["peers"]}

    for link, told, left in (
        (guarded.link_for("operator", teams=["red"]), "80 outcomes of 2 peers", ["blue", "liar"]),
        (guarded.link, "40 outcomes of 1 peer, and retracts 1 accusation", ["liar"]),
    ):
        page.goto("about:blank")
        page.goto(f"{link}&page=resolvers")
        page.get_by_role("row", name="ci Last").get_by_role("button", name="Void…").click()
        expect(page.locator("dialog .primary")).to_be_disabled()
        press(page, "Show the effect")
        expect(shown_effect(page)).to_contain_text(told)
        confirm(page, "the runner was down")
        guarded.wait_for_peer(
            "red-2" if len(left) > 1 else "blue", lambda each: each["status"] != "accused"
        )
        assert [name for name, status in statuses().items() if status == "accused"] == left
    assert last_act(guarded, "blue") == ("void_window", "olga", "the runner was down")

    page.goto(f"{guarded.url}/#peer=blue")
    press(page, "Void outcomes…")
    expect(card(page, "Effect")).to_contain_text("nothing to void")
    expect(page.locator("dialog .primary")).to_be_disabled()


def test_a_reader_has_no_controls_and_no_reviews(page, guarded):
    guarded.post(graded("bob", "ci"))
    page.goto(f"{guarded.link_for('reader')}&peer=bob")
    expect(page.get_by_role("link", name="Compare")).to_have_count(2)
    expect(card(page, "Verdict")).to_be_visible()
    expect(page.locator("[data-act]")).to_have_count(0)
    page.get_by_role("link", name="Resolvers").click()
    expect(card(page, "Records")).to_be_visible()
    expect(page.locator("[data-act]")).to_have_count(0)
    expect(page.get_by_role("link", name="Review", exact=True)).to_have_count(0)
    page.goto(f"{guarded.url}/#page=review")
    expect(page.locator("main")).to_contain_text("none for this token")


def test_without_the_link_a_local_server_is_read_only(page, embedded):
    embedded.post(bluffs("bob"))
    page.goto(f"{embedded.url}/#peer=bob")
    expect(page.locator(".who")).to_have_text("Read only")
    expect(page.locator(".peer")).to_contain_text("open the link from bluffwatch dashboard")
    expect(page.locator("[data-act]")).to_have_count(0)
    page.goto(f"{embedded.url}/#page=review")
    expect(page.locator(".page")).to_contain_text("To act or review, open the link")


@pytest.mark.parametrize(
    ("place", "stranger"), [("embedded", "Read only"), ("clustered", "needs a token")]
)
def test_another_site_cannot_act_for_an_operator_who_is_signed_in(
    page, place, stranger, request, tmp_path
):
    server = request.getfixturevalue(place)
    server.post(bluffs("x-bob"))
    server.wait_for_peer("x-bob", lambda each: each["status"] == "accused")
    page.goto(f"{server.link}&peer=x-bob")
    expect(page.get_by_role("button", name="Pardon…")).to_be_visible()

    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text("<p>Another site</p>")
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as site:
        Thread(target=site.serve_forever, daemon=True).start()
        other = page.context.new_page()
        other.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()

    send = """(url) => fetch(`${url}/v1/events`, {
      method: "POST", mode: "no-cors", credentials: "include",
      body: JSON.stringify({ type: "pardon", peer_id: "x-bob" }),
    }).catch(() => {})"""
    other.evaluate(send, server.url)
    frame = """(src) => new Promise((onload) =>
      document.body.append(Object.assign(document.createElement("iframe"), { src, onload })))"""
    other.evaluate(frame, server.link)
    expect(other.frames[1].locator(".masthead")).to_have_count(0)
    with other.expect_popup() as opened:
        other.evaluate("(url) => { window.opened = open(url); }", f"{server.url}/#peer=x-bob")
    expect(opened.value.locator("body")).to_contain_text(stranger)
    assert other.evaluate("opened.closed")
    # This is folded after anything that the other site got through.
    server.post([HALT | {"peer_id": "x-bob"}])
    server.wait_for_peer("x-bob", lambda each: each["status"] == "halt")
    assert [turn["action"] for turn in peer(server, "x-bob")["turns"]] == ["reported_signal"]
    assert page.context.cookies() == []
