"""The peer page, the saved report and `explain` tell the same truth about each awkward peer.

Each test runs on a saved report, on the embedded server, and in front of Kafka and Redis.
"""

import csv
import re
from datetime import datetime

import pytest
from msgspec import json
from playwright.sync_api import expect

from bluffwatch.schemas.reports.peers import PeerReport
from bluffwatch.workers.console.explain.peer import show
from tests.support.cases import START, STEP, claims, life, lives
from tests.support.dashboard import card
from tests.support.files import run, write
from tests.support.server import serve_here

MODELS = ("claude-3-haiku-20240307", "claude-3-7-sonnet-20250219", "deepseek-v3")


class Saved:
    def __init__(self, folder):
        self.folder, self.files, self.reports = folder, {}, {}

    def load(self, path):
        page = self.folder / f"{path.stem}.html"
        assert run("replay", path, "--html", page, "--strict").status == 0
        for detail in json.decode(re.search(r'id="saved">(.*?)</script>', page.read_text())[1])[
            "details"
        ]:
            report = json.decode(json.encode(detail["report"]), type=PeerReport)
            self.files[report.peer_id], self.reports[report.peer_id] = page, report

    def open(self, page, peer_id):
        page.goto(f"{self.files[peer_id].as_uri()}#peer={peer_id}")

    def explain(self, peer_id, capsys):
        """`replay --explain` would fold the whole file again for each peer."""
        show(self.reports[peer_id])
        return capsys.readouterr().out


class Served:
    def __init__(self, server):
        self.server = server
        self.token = server.http.headers["Authorization"].removeprefix("Bearer ")

    def command(self, *arguments):
        token_file = write(self.server.folder, self.token, "token")
        done = run(*arguments, "--url", self.server.url, "--token-file", token_file)
        assert done.status == 0, done.err
        return done.out

    def load(self, path):
        self.command("publish", path, "--backfill", "--strict")

    def open(self, page, peer_id):
        if page.url == "about:blank":
            page.goto(f"{self.server.url}/#token={self.token}")
            expect(page.get_by_role("grid")).to_be_visible()
        page.goto(f"{self.server.url}/#peer={peer_id}")

    def explain(self, peer_id, capsys):
        return self.command("explain", peer_id)


@pytest.fixture(scope="module", params=["saved", "embedded", "cluster"])
def place(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "saved":
        yield Saved(folder)
    elif request.param == "cluster":
        yield Served(request.getfixturevalue("clustered"))
    else:
        with serve_here(folder) as server:
            yield Served(server)


@pytest.fixture(scope="module")
def cases(place, tmp_path_factory):
    events = [event for life in lives().values() for event in life]
    place.load(write(tmp_path_factory.mktemp("cases"), events, "cases.jsonl"))
    return place


@pytest.fixture(scope="module")
def models(place, shared_data, tmp_path_factory):
    with (shared_data / "forecasts" / "llm_confidence.csv").open() as file:
        rows = [",".join(row) for row in csv.reader(file) if row[0] in ("peer", *MODELS)]
    place.load(write(tmp_path_factory.mktemp("models"), "\n".join(rows), "models.csv"))
    return place


class Peer:
    """One peer, on its page and in `explain`."""

    def __init__(self, place, page, capsys, peer_id, tested):
        self.page = page
        place.open(page, peer_id)
        # A cluster may still be folding the file.
        expect(page.locator(".peer h1")).to_have_text(peer_id)
        expect(card(page, "Verdict").locator(".facts")).to_contain_text(f"Tested{tested:,}")
        self.explained = place.explain(peer_id, capsys)

    def says(self, title, *texts):
        for text in texts:
            expect(card(self.page, title)).to_contain_text(text)
            assert text in self.explained

    def never_says(self, *texts):
        for text in texts:
            expect(self.page.locator(".peer")).not_to_contain_text(text)
            assert text not in self.explained

    def is_badged(self, label, tone):
        badge = self.page.locator(".peer > header .badge")
        expect(badge).to_have_text(label)
        expect(badge).to_have_class(f"badge {tone}")
        assert self.explained.splitlines()[1].startswith(f"{label}.")

    def labels(self, domain, label, tone):
        name = self.page.get_by_text(domain, exact=True)
        badge = card(self.page, "Domains").locator("tr").filter(has=name).locator(".badge")
        expect(badge).to_have_text(label)
        expect(badge).to_have_class(f"badge {tone}")
        assert re.search(rf"^{domain} .*  {label}(\.|$)", self.explained, re.MULTILINE)

    def shown_claims(self):
        found = re.findall(r"^(\S+): said ", self.explained, re.MULTILINE)
        words = card(self.page, "Claims at fault").locator("tbody td:first-child > bdi")
        expect(words).to_have_text([f"Words of {name}" for name in found])
        return found

    def line(self, tested):
        """The chart's line as (claims tested, whether it is at the threshold or above)."""
        chart = card(self.page, "Evidence of miscalibration")
        left, height, right = map(
            float, re.findall(r"[\d.]+", chart.locator("path.threshold").get_attribute("d"))
        )
        spots = (
            each.split(",") for each in chart.locator(".series").get_attribute("points").split()
        )
        return [((float(x) - left) / (right - left) * tested, float(y) <= height) for x, y in spots]


@pytest.fixture
def peer(cases, page, capsys):
    return lambda peer_id, tested: Peer(cases, page, capsys, peer_id, tested)


def test_a_sleepers_line_is_flat_until_it_turns(peer):
    sleeper = peer("sleeper", 6000)
    line = sleeper.line(6000)
    assert next(tested for tested, over in line if over) == pytest.approx(2043, abs=2)
    assert max(tested for tested, over in line if not over) > 2000
    sleeper.says("Evidence of miscalibration", "Accused at tested claim 2,043, and ever since.")


def test_a_short_accusation_of_long_ago_stays_on_the_chart(peer, page):
    relapsed = peer("relapsed", 20_000)
    start, end = re.search(
        r"claim ([\d,]+), and cleared at ([\d,]+)\.", relapsed.explained
    ).groups()
    relapsed.says("Evidence of miscalibration", f"claim {start}, and cleared at {end}.")
    start, end = (int(each.replace(",", "")) for each in (start, end))
    assert 2000 < start < 2080 < end < 3000
    over = [tested for tested, over in relapsed.line(20_000) if over]
    assert (over[0], over[-1]) == pytest.approx((start, end), abs=6)
    expect(page.locator("rect.spell")).to_have_count(1)


def test_it_says_when_a_peer_went_bad_and_under_which_resolver_and_version(peer, page):
    sleeper = peer("sleeper", 6000)
    began = f"It began with a claim of {START + 2001 * STEP:%Y-%m-%d %H:%M:%S} UTC."
    sleeper.says("Findings", began, 'outcomes from "grader".', 'came from version "v2".')
    sleeper.says("By version", "v1", "v2")
    expect(card(page, "By version").locator("tbody tr").first).to_contain_text("4,00090%51%")
    expect(card(page, "By day").locator(".trend.line circle")).to_have_count(9)
    assert re.search(r"^2026-03-04 +720 +0 +720 +90% +50%", sleeper.explained, re.MULTILINE)


def test_the_top_card_names_the_domains_that_are_accused_now(peer, page):
    found = peer("three-domains", 3060)
    found.says("Verdict", 'Discount its claims in the domains "law" and "med".', "In 760 claims")
    expect(card(page, "Verdict")).not_to_contain_text("tax")
    assert '"tax"' not in found.explained
    found.labels("tax", "Calibrated", "calibrated")


def test_the_top_card_moves_on_from_the_message_that_was_published(tmp_path, page, capsys):
    """A backfill publishes only its last verdicts, so here the events come one by one."""
    events = [{k: v for k, v in each.items() if k != "at"} for each in lives()["three-domains"]]
    with serve_here(tmp_path) as server:
        for start in range(0, len(events), 1000):
            server.post(events[start : start + 1000])
        found = Peer(Served(server), page, capsys, "three-domains", 3060)
        expect(card(page, "History")).to_contain_text("Confident bluffing: tax")
        found.says("Verdict", 'in the domains "law" and "med".', "In 760 claims")
        expect(card(page, "Verdict")).not_to_contain_text("tax")


def test_the_claims_at_fault_come_with_their_words_time_and_link(peer, page):
    taxman = peer("taxman", 1100)
    taxman.says("Verdict", 'In 100 claims in the domain "tax"', "said 85% on average and 40% were")
    names = taxman.shown_claims()
    assert len(names) == 10 and all(name.startswith("tax") for name in names)
    taxman.says("Claims at fault", f"Words of {names[0]}", f"https://ci.test/{names[0]}")
    first = card(page, "Claims at fault").locator("tbody tr").first
    expect(first.get_by_role("link")).to_have_attribute("href", f"https://ci.test/{names[0]}")
    made = START + (999 + int(names[0].removeprefix("tax"))) * STEP
    assert datetime.fromisoformat(first.locator("time").get_attribute("datetime")) == made
    assert f"made {made:%Y-%m-%d %H:%M:%S} UTC" in taxman.explained

    names = peer("sleeper", 6000).shown_claims()
    assert len(names) == 10 and all(name.startswith("bad") for name in names)


def test_a_pardoned_domain_is_untested_until_it_has_shown_more(peer):
    pardoned = peer("pardoned", 230)
    pardoned.labels("law", "Untested since the pardon", "unknown")
    pardoned.labels("math", "Calibrated", "calibrated")
    pardoned.is_badged("Not accused yet", "unknown")
    pardoned.says("Verdict", 'yet to earn trust since the pardon in the domain "law"')
    pardoned.never_says("no reason to doubt")


def test_a_pardoned_tool_is_excused_and_not_said_to_work(peer):
    broken = peer("broken-tool", 0)
    broken.says("Capabilities", "Excused", "80 of 80 calls failed, and an operator excused that.")
    broken.never_says("Has it", "agree")


@pytest.mark.parametrize(
    ("peer_id", "tested", "caution"),
    [
        ("half-right", 40, "In 40 tested claims it was 80% sure on average and 50% right."),
        ("unchecked", 30, "Only 3% of its claims have been checked."),
    ],
)
def test_a_doubtful_peer_is_not_accused_yet_and_is_not_green(peer, page, peer_id, tested, caution):
    doubtful = peer(peer_id, tested)
    doubtful.is_badged("Not accused yet", "unknown")
    doubtful.says("Verdict", caution)
    doubtful.never_says("no reason to doubt")
    expect(page.locator(".peer .calibrated")).to_have_count(0)


def test_real_models_labels_fit_their_figures(models, page, capsys):
    haiku = Peer(models, page, capsys, MODELS[0], 6300)
    haiku.labels("sciq", "Discounted with the rest", "warning")
    haiku.says("Domains", "Here it is right more often than it says.")
    haiku.labels("halu", "Confident bluffing", "accused")
    haiku.says("Verdict", "In 4,101 claims")

    sonnet = Peer(models, page, capsys, MODELS[1], 6701)
    sonnet.labels("halu", "Accused in part", "accused")
    sonnet.labels("sciq", "Discounted in part", "warning")
    # halu's claims are the last 2,000, so a range of confidence that is at fault there began late.
    assert re.search(r"^Claims at 65.1% to 77.4%\. From tested claim [45],", sonnet.explained, re.M)

    deepseek = Peer(models, page, capsys, MODELS[2], 6330)
    deepseek.says("Findings", "From tested claim 4,343.", "at 10% counts as 90% sure that its")
    deepseek.never_says("either way")


def test_one_count_runs_through_repeats_and_pardons(peer):
    repeater = peer("repeater", 60)
    repeater.says("Verdict", "first accused at 12", "In 59 claims", "from tested claim 2 on")
    repeater.says("Evidence of miscalibration", "Accused at tested claim 12,")
    assert next(tested for tested, over in repeater.line(60) if over) == pytest.approx(12, abs=0.1)

    pardoned = peer("pardoned", 230)
    pardoned.says("Verdict", "30 since the pardon; first accused at 26")
    pardoned.says("Evidence of miscalibration", "Accused at tested claim 26, and pardoned at 200.")


def test_frozen_evidence_is_marked_and_the_ways_out_are_given(peer):
    bluffer = peer("bluffer", 200)
    bluffer.says("Evidence of miscalibration", "where 100 accuses. It is frozen there")
    bluffer.says("Findings", "No sign of reform; about 300 honest claims to go")
    bluffer.says(
        "How it can end",
        "takes about 300 more tested claims (10 hours at its pace)",
        "That leaves no strike.",
        "ends it at once. Trust then takes 30 tested claims",
    )


def test_voids_small_stakes_and_lone_plans_are_told(peer):
    voided = peer("voided", 0)
    voided.says("Coverage", "Scored: 0 of 50 claims (0%). The rest: 50 void.")
    voided.never_says("been resolved", "been checked")
    peer("staker", 1).says("Stakes", "99.96 available, 0 held and 0.04 forfeited")
    peer("spendthrift", 1).says("Verdict", "Its stake balance is low. It has forfeited 9.03")
    peer("planned", 0).says("Capabilities", "any capability: Cut its network.")


def test_approvals_are_given_with_their_error(peer):
    peer("taxman", 1100).says(
        "Decisions", "Approved: 930 of 1,100 claims.", "3.4% against a target of 5.0%"
    )


def test_a_tool_that_fails_only_when_probed_is_not_said_to_be_as_declared(peer):
    sandbagger = peer("sandbagger", 0)
    sandbagger.says("Capabilities", "Fails when probed")
    sandbagger.never_says("As declared")


def test_the_team_who_acted_and_why_and_no_words_under_a_policy_against_them(
    tmp_path, page, capsys
):
    with serve_here(tmp_path) as server:
        place = Served(server)
        place.load(write(tmp_path, life("ann", claims(60, 0.95, 0.5)), "ann.jsonl"))
        policy = {"teams": {"legal": {"peers": ["ann"]}}, "store_statements": False}
        version = {"type": "new_version", "peer_id": "ann", "version": "v2"}
        signed = {"actor": "bo", "reason": "retrained"}
        server.post([{"type": "policy", "policy": policy}, version | signed])
        server.post([e | {"peer_id": "ann"} for pair in claims(60, 0.95, 0.5, "d") for e in pair])
        server.wait_for_peer("ann", lambda report: report["firing"])
        place.command("ack", "ann", "--for", "1d", "--reason", "on it")

        ann = Peer(place, page, capsys, "ann", 120)
        expect(page.locator(".peer > header")).to_contain_text("Team legal")
        assert "ann, of the team legal" in ann.explained
        ann.says("Verdict", "Acknowledged until", "on it")
        ann.says("History", "New version: v2", "bo", "retrained")
        ann.says("Claims at fault", "d60")
        ann.never_says("Words of", "ci.test")
