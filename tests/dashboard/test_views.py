"""Teams, domains, comparison, resolvers and traces, in Chromium."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import MARKUP, bluffs, card, names, overflowing, scored
from tests.support.server import bearer, claim, create_token, resolution, serve_here
from tests.support.traces import agent, call, export, span

TEAMS = {"red": {"peers": ["red-*"], "target_error_rate": 0.3}, "blue": {"peers": ["blue-*"]}}


def judged(peer_id, outcomes):
    by = {"resolver_id": MARKUP, "resolver_kind": "model"}
    pairs = (
        (claim(peer_id, n, 0.5), resolution(peer_id, n, outcome, **by))
        for n, outcome in enumerate(outcomes)
    )
    return [event for pair in pairs for event in pair]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    token = create_token(folder, "operator", name="olga")
    with serve_here(folder) as server:
        server.http.headers.update(bearer(token))
        server.link = f"{server.url}/#token={token}"
        mostly, half = [True] * 9 + [False], [True, False]
        receipt = server.post(
            [
                {"type": "policy", "policy": {"teams": TEAMS}},
                *bluffs("red-liar"),
                *scored("red-reformed", 0.9, [False, False, True] * 10),
                *scored("red-reformed", 0.9, mostly * 60, prefix="later"),
                *bluffs("red-excused"),
                {"type": "pardon", "peer_id": "red-excused", "reason": "a bad grader"},
                *bluffs("blue-liar"),
                *scored("good", 0.9, mostly * 20, domain=MARKUP),
                *scored("poor", 0.5, half * 100, domain=MARKUP, version="v1"),
                *scored("poor", 0.9, mostly * 20, prefix="new", domain="law", version="v2"),
                *scored("lucky", 0.9, [True] * 3, domain="law"),
                *scored("lucky", 0.9, [True], prefix="tax", domain="tax"),
                *judged("graded", [True] * 600 + [False] * 150),
            ]
        )
        assert receipt["rejected"] == []
        tools = [span(2, call(MARKUP), 1), span(3, call(MARKUP), 1)]
        spans = export(span(1, agent("red-planner")), *tools, span(9, {"a": "b"}, trace=2))
        server.http.post("/v1/traces", json=spans).raise_for_status()
        server.wait_for_peer("red-planner")
        yield server


def listed(page, title):
    return card(page, title).get_by_role("link")


def test_a_teams_week_says_who_was_accused_and_how_each_ended(page, server):
    page.goto(f"{server.link}&page=teams")
    expect(listed(page, "Accused")).to_have_count(5)
    assert {"blue-liar", "graded"} < set(listed(page, "Accused").all_inner_texts())
    page.get_by_role("link", name="red", exact=True).click()
    expect(card(page, "Peers, now")).to_contain_text("target error 30.0%")
    peer = server.get("/v1/peers/red-reformed")
    figures = card(page, "Peers, now").get_by_role("row", name="red-reformed").locator(".figure")
    expect(figures.nth(2)).to_have_text(f"{peer['approved_share']:.0%}")
    expect(figures.nth(3)).to_have_text(str(peer["approved_checked"]))
    expect(figures.nth(4)).to_have_text(f"{peer['approved_error_rate']:.1%}")
    accused = listed(page, "Accused").all_inner_texts()
    assert sorted(accused) == ["red-excused", "red-liar", "red-reformed"]
    expect(listed(page, "Cleared")).to_have_text(["red-reformed"])
    expect(listed(page, "Ended by an operator")).to_have_text(["red-excused"])
    expect(card(page, "Ended by an operator")).to_contain_text("by olga: a bad grader")

    page.get_by_role("link", name="Week before").click()
    expect(card(page, "Accused")).to_contain_text("Nobody.")
    today = datetime.now(UTC).date()
    sunday = today + timedelta(days=6 - today.weekday())
    page.get_by_label("Week of").fill(sunday.isoformat())
    page.get_by_role("button", name="Show").click()
    expect(listed(page, "Accused")).to_have_count(3)

    page.get_by_role("link", name="To discount").click()
    expect(names(page)).to_have_text(["red-liar"])
    page.get_by_role("link", name="Team red").click()
    expect(names(page)).to_have_text(["blue-liar", "graded", "red-liar"])


def test_a_teams_token_sees_its_own_on_every_page(page, server):
    page.goto(f"{server.url}/#token={create_token(server.folder, 'reader', teams=['blue'])}")
    expect(names(page)).to_have_text(["blue-liar"])
    for tab in ("Teams", "Domains", "Resolvers", "Traces"):
        page.get_by_role("link", name=tab, exact=True).click()
        expect(page.locator(".age")).to_contain_text("As of")
        expect(page.locator("main")).not_to_contain_text("red-")
    page.goto(f"{server.url}/#page=teams&team=red")
    expect(page.locator(".page")).to_contain_text("Not shown")
    expect(page.locator(".state")).to_have_text("Live")


def test_domains_rank_peers_by_their_intervals_and_lead_to_a_comparison(page, server):
    page.goto(f"{server.link}&page=domains")
    expect(card(page, MARKUP)).to_contain_text("good is clearly the most accurate")
    expect(card(page, MARKUP).get_by_role("row").nth(1)).to_contain_text("90%85% to 93%")
    # Three out of three prove less than 180 out of 200.
    expect(card(page, "law").locator(".name")).to_have_text(["poor", "lucky"])
    expect(card(page, "law")).to_contain_text("No clear best")
    expect(card(page, "Domains with one peer")).to_contain_text("taxlucky1")

    card(page, MARKUP).get_by_role("link", name="Compare the first two").click()
    expect(card(page, "Conclusion")).to_contain_text("A: poor")
    expect(card(page, "Conclusion")).to_contain_text("B is better")
    expect(page.get_by_label("Domain", exact=True)).to_have_value(MARKUP)


def test_two_versions_are_compared_with_the_servers_intervals(page, server):
    page.goto(f"{server.link}&page=compare")
    page.get_by_label("Peer A").fill("poor")
    page.keyboard.press("Enter")
    found = server.get("/v1/compare", a="poor")
    expect(card(page, "Conclusion")).to_contain_text(found["sentence"])
    low, high = (f"+{100 * found['accuracy'][end]:.1f}" for end in ("low", "high"))
    right = card(page, "Differences").get_by_role("row", name="Right")
    expect(right).to_contain_text(f"50.0%90.0%+40.0{low} to {high}")

    page.get_by_label("Version of A").fill("v2")
    expect(page.locator("datalist option[value=v1]")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(card(page, "Conclusion")).to_contain_text("B is worse")


def test_a_resolver_whose_pass_rate_jumps_is_called_out(page, server):
    page.goto(f"{server.link}&page=resolvers")
    records = card(page, "Records")
    expect(records).to_contain_text(f"{MARKUP} may be broken: its pass rate went from 100% to 0%")
    expect(records.get_by_role("row").nth(1)).to_contain_text("JudgeTaken to err at most 15%75080%")


def test_traces_say_what_they_gave_and_what_was_passed_over(page, server):
    page.goto(f"{server.link}&page=traces")
    expect(card(page, "What the traces gave")).to_contain_text("Spans4Tool calls2")
    expect(card(page, "Agents")).to_contain_text(f"red-planner{MARKUP} (2)")
    expect(card(page, "Passed over")).to_contain_text("No agent, model or tool call")


def test_every_page_of_an_empty_server_says_what_would_fill_it(page, embedded):
    page.goto(embedded.link)
    for tab, told in {
        "Review": "spot_check_rate",
        "Teams": "The policy has no teams",
        "Domains": "No claim has been scored",
        "Compare": "Name one peer",
        "Resolvers": "No named resolver",
        "Traces": f"{embedded.url}/v1/traces",
    }.items():
        page.get_by_role("link", name=tab, exact=True).press("Enter")
        expect(page.get_by_role("heading", name=tab, exact=True)).to_be_focused()
        expect(page.locator(".page")).to_contain_text(told)


def test_every_page_fits_a_phone(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server.link)
    for address in ("teams", "teams&team=red", "domains", "compare&a=poor", "resolvers", "traces"):
        page.goto(f"{server.url}/#page={address}")
        expect(page.locator(".page .card").first).to_be_visible()
        assert overflowing(page) == [], address
    expect(page.locator("img, [onload], [onerror]")).to_have_count(0)
    page.goto(f"{server.url}/#peer=red-liar")
    page.get_by_role("button", name="Void outcomes…").click()
    expect(card(page, "Effect")).to_contain_text("40 outcomes")
    assert overflowing(page) == []
