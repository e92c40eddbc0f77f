"""The review page in Chromium, worked by keyboard."""

from playwright.sync_api import expect

from tests.services.process import wait_until
from tests.support.dashboard import MARKUP, card
from tests.support.server import claim, resolution

EVERY_CLAIM = {"type": "policy", "policy": {"spot_check_rate": 1}}


def drawn(server, count, **fields):
    """Claims c0, c1 and so on, in that order in the queue."""
    events = [claim("ann", f"c{n}", 0.87, statement=f"words {n}.", **fields) for n in range(count)]
    assert server.post([EVERY_CLAIM, *events])["rejected"] == []


def wait_for_outcomes(server, wanted):
    def outcomes():
        claims = server.get("/v1/claims", peer_id="ann")["claims"]
        return {each["claim_id"]: each["outcome"] for each in claims if each["status"] != "open"}

    wait_until(lambda: outcomes() == wanted, f"the outcomes {wanted}")


def test_a_reviewer_answers_skips_and_corrects_by_keyboard(page, guarded):
    drawn(guarded, 4, answer="Paris")
    page.goto(guarded.link_for("reviewer", "maria"))
    shown = card(page, "Claim")
    expect(shown).to_contain_text("words 0.")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Review"])
    expect(page.locator("main")).not_to_contain_text("87")

    page.keyboard.type("tsv")
    expect(shown).to_contain_text("words 3.")
    page.keyboard.type("aLyon, stuff\n")
    expect(shown).to_contain_text("No other claim waits")
    wait_for_outcomes(guarded, {"c0": True, "c2": None, "c3": False})
    expect(page.locator(".review header")).to_contain_text("1 waiting · 3 answered")

    for _ in range(4):
        page.keyboard.press("ArrowLeft")
    expect(shown).to_contain_text("You said: True")
    page.keyboard.type("fr")
    expect(shown).to_contain_text("words 1.")
    page.keyboard.type("aParis\n")
    wait_for_outcomes(guarded, {"c0": False, "c1": True, "c2": None, "c3": False})
    expect(shown).to_contain_text("No claim waits")
    claims = guarded.get("/v1/claims", peer_id="ann")["claims"]
    assert {each["resolver_id"] for each in claims} == {"maria"}
    assert guarded.get("/v1/peer", peer_id="ann")["coverage"]["disputed"] == 0


def test_a_long_queue_is_worked_through_and_a_held_key_answers_once(page, embedded):
    drawn(embedded, 70)
    page.goto(f"{embedded.link}&page=review")
    expect(card(page, "Claim")).to_contain_text("words 0.")
    for _ in range(5):
        page.keyboard.down("f")
    page.keyboard.up("f")
    for number in range(1, 70):
        expect(card(page, "Claim")).to_contain_text(f"words {number}.")
        page.keyboard.press("t" if number % 10 == 0 else "s")
    wait_for_outcomes(embedded, {f"c{n}": n > 0 for n in range(0, 70, 10)})
    expect(card(page, "Claim")).to_contain_text("Return to the 63 skipped")


def test_an_answer_that_is_refused_or_lost_is_not_passed_over(page, guarded):
    drawn(guarded, 3)
    page.goto(guarded.link_for("reviewer", "maria"))
    shown = card(page, "Claim")
    expect(shown).to_contain_text("words 0.")
    guarded.post([resolution("ann", "c0", True, resolver_id="tom")])
    # The claim stays under the reviewer's eyes.
    expect(shown).to_contain_text("no longer waits")
    page.keyboard.press("f")
    expect(page.locator(".review")).to_contain_text("1 answer could not be recorded")
    page.keyboard.press("ArrowLeft")
    expect(shown).to_contain_text("Another reviewer has settled it otherwise")
    page.keyboard.press("f")
    wait_for_outcomes(guarded, {"c0": False})

    page.context.set_offline(True)
    page.keyboard.press("t")
    lost = card(page, "Your answers").get_by_role("button", name="words 1. Not recorded")
    expect(lost).to_be_visible()
    page.context.set_offline(False)
    lost.click()
    page.keyboard.press("t")
    wait_for_outcomes(guarded, {"c0": False, "c1": True})
    expect(page.locator(".review")).not_to_contain_text("could not be recorded")


def test_words_and_links_are_shown_as_text_and_only_where_they_are_stored(page, embedded):
    work = f"{embedded.url}/healthz"
    embedded.post(
        [
            EVERY_CLAIM,
            claim("ann", "c0", statement=f"{MARKUP}\nsecond line", link=work),
            claim("ann", "c1", statement="private", link="javascript:alert(1)"),
        ]
    )
    page.goto(f"{embedded.link}&page=review")
    shown = card(page, "Claim")
    expect(shown.locator("blockquote p")).to_have_text([MARKUP, "second line"])
    with page.context.expect_page() as opened:
        page.keyboard.press("o")
    expect(opened.value).to_have_url(work)
    page.bring_to_front()
    page.keyboard.press("s")
    expect(shown).to_contain_text("javascript:alert(1)")
    expect(shown.get_by_role("link")).to_have_count(0)

    policy = EVERY_CLAIM["policy"] | {"store_statements": False}
    embedded.post([{"type": "policy", "policy": policy}])
    expect(shown).to_contain_text("No words are stored")
    expect(page.locator("main")).not_to_contain_text("private")
    expect(page.locator("main")).not_to_contain_text(MARKUP)
