"""Fleet metrics, from real folds."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident

import pytest

from bluffwatch.streams.intake.ledger import partition_of
from bluffwatch.workers.metrics import catalogue, census
from bluffwatch.workers.metrics.health import STALLED_SECONDS, STUCK_SECONDS
from bluffwatch.workers.metrics.pipeline import Metrics
from bluffwatch.workers.metrics.stored import team_exposition
from bluffwatch.workers.notify.metrics import NotifierMetrics
from bluffwatch.workers.notify.outbox import Backlog
from tests.docs import metrics as metrics_page
from tests.services.fixtures import need
from tests.support.ops import Scrape, bluffer, honest
from tests.support.timeline import DAY, Timeline


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def fleet(*records, partitions=1):
    line = Timeline(partitions=partitions)
    for claims, resolutions in records:
        line.send(*claims, *resolutions)
    return line


def watching(line, *arguments, **options):
    metrics = Metrics(*arguments, **options)
    for partition, fold in enumerate(line.folds):
        metrics.partition_gained(partition, fold)
    metrics.ready(None)
    metrics.progressed()
    return metrics


def read(metrics):
    return Scrape(metrics.exposition()[0].decode())


def acknowledge(line, peer_id):
    line.send({"type": "acknowledge", "peer_id": peer_id, "until": line.time(3600)})


def in_teams(line, **teams):
    named = {name: {"peers": [f"{name}-*"], **own} for name, own in teams.items()}
    line.send({"type": "policy", "policy": {"teams": named}})
    line.wait(1)
    return line


def test_the_figures_are_those_of_the_reports():
    line = fleet(bluffer("bluffer"), honest("honest"), partitions=2)
    line.claim("newcomer", "open", 0.7)
    seen = read(watching(line))
    for verdict in ("SYSTEMATIC_BLUFFER", "CALIBRATED_PEER", "UNCALIBRATED_PEER"):
        assert seen.total("peers", verdict=verdict) == 1
    assert seen.total("alerts_firing", kind="calibration_divergence", severity="critical") == 1
    assert seen.total("peers_alerting", kind="calibration_divergence") == 1
    assert seen.total("alerts_firing", kind="projection") == 0
    assert (seen.total("claims", state="decided"), seen.total("claims", state="open")) == (200, 1)
    report = line.peer("bluffer")
    assert seen.total("peer_brier_score", peer_id="bluffer") == report.brier
    assert seen.total("peer_calibration_error_ratio", peer_id="bluffer") == report.ece
    assert seen.total("peer_accuracy_ratio", peer_id="bluffer") == pytest.approx(0.3)
    assert [each.labels["peer_id"] for each in seen.matching("peer_alerts_firing")] == ["bluffer"]
    assert seen.total("peer_coverage_ratio", peer_id="newcomer") == 0
    assert seen.total("peer_accuracy_ratio", peer_id="newcomer") is None


def test_the_cap_favours_peers_in_trouble_and_counts_those_left_out():
    line = fleet(*(bluffer(f"z{number}") for number in range(3)))
    for number in range(1500):
        line.claim(f"a{number}", "c", 0.5)
    # The longest record, which would be listed first if trouble did not count.
    for number in range(300):
        line.claim("a0", f"more-{number}", 0.5)
    seen = read(watching(line, 5))
    assert seen.values_of("peer_id") == {"z0", "z1", "z2", "a0", "a1"}
    assert (seen.total("peers"), seen.total("peers_unlisted_in_trouble")) == (1503, 0)
    seen = read(watching(line, 1))
    assert (seen.values_of("peer_id"), seen.total("peers_unlisted_in_trouble")) == ({"z0"}, 2)


def test_the_fleets_series_are_split_by_team_and_add_up():
    line = fleet(bluffer("a-1"), bluffer("a-2"), honest("b-1"), honest("loner"), partitions=2)
    in_teams(line, a={}, b={"target_error_rate": 0.2}, empty={})
    acknowledge(line, "a-1")
    seen = read(watching(line))
    assert [seen.total("peers", team=team) for team in ("a", "b", "", "empty")] == [2, 1, 1, None]
    assert (seen.total("alerts_firing"), seen.total("alerts_acknowledged", team="a")) == (2, 1)
    assert (seen.total("peers_alerting"), seen.total("peers_unacknowledged", team="a")) == (2, 1)
    assert seen.total("peer_alerts_acknowledged", team="a", peer_id="a-1") == 1
    assert seen.total("target_error_ratio", team="b", critical="false") == 0.2
    assert all(each.value for each in seen.matching("alerts_firing", team="a"))

    own = Scrape(team_exposition(line.fleet.state, ["b"])[0].decode())
    assert (own.values_of("team"), own.total("claims")) == ({"b"}, 100)


def test_neither_a_noisy_team_nor_acknowledged_peers_use_up_the_cap():
    line = in_teams(fleet(*map(bluffer, ("a-1", "a-2", "a-3", "a-4", "b-1"))), a={}, b={})
    acknowledge(line, "a-1")
    seen = read(watching(line, 2))
    assert seen.values_of("peer_id") == {"a-2", "b-1"}
    unlisted = seen.matching("peers_unlisted_in_trouble")
    assert {each.labels["team"]: each.value for each in unlisted} == {"": 0, "a": 2}


def test_a_scrape_reads_and_says_no_more_of_a_larger_fleet():
    def cost(size):
        line = in_teams(Timeline(), a={}, b={})
        for peer_id in (f"{team}-{number}" for team in "ab" for number in range(size)):
            line.send({"type": "reported_signal", "peer_id": peer_id, "reason": "seen"})
            if peer_id[0] == "a":
                acknowledge(line, peer_id)
        line.restart()
        cells, scanned = line.folds[0].cells, []
        index = cells.index
        cells.index = lambda *span: scanned.extend(found := index(*span)) or found
        return len(read(watching(line, 5)).samples), len(scanned)

    assert cost(150) == cost(450)


def test_a_low_balance_is_counted_and_named_until_it_has_renewed():
    line = fleet(honest("honest"))
    grant = {"grant_id": "g", "amount": 10, "renews_per_day": 1}
    line.send({"type": "stake_grant", "peer_id": "poor", **grant})
    line.play("poor", 1.0, [False] * 9, stake=1)
    metrics = watching(line, 1)
    seen = read(metrics)
    assert (seen.total("peers_low_on_stake"), seen.total("peer_stake_low", peer_id="poor")) == (
        1,
        1,
    )
    line.wait(DAY / 2)
    assert read(metrics).total("peer_stake_left_ratio") == 0.15
    line.wait(DAY / 2)
    assert read(metrics).total("peers_low_on_stake") == 0


def test_the_cap_takes_a_halted_peer_before_an_accused_one():
    line = fleet(bluffer("liar"), honest("honest"))
    line.send({"type": "reported_signal", "peer_id": "halted", "reason": "seen"})
    line.claim("a-newcomer", "c", 0.5)
    listed = [read(watching(line, cap)).values_of("peer_id") for cap in (1, 2, 3)]
    assert listed == [{"halted"}, {"halted", "liar"}, {"halted", "liar", "honest"}]


def test_invented_tools_and_domains_add_no_series():
    def series(names):
        line = Timeline()
        line.send({"type": "declaration", "peer_id": "ann", "capabilities": ["search"]})
        for number in range(names):
            line.send({"type": "observation", "peer_id": "ann", "capability": f"made-up-{number}"})
            line.claim("ann", f"c{number}", 0.5, domain=f"made-up-{number}")
        line.wait(60)
        seen = read(watching(line))
        assert seen.total("peer_undeclared_capabilities") > 0
        assert "made-up" not in repr(seen.samples)
        return len(seen.samples)

    assert series(500) <= series(5) + 4 * 3


def test_a_retired_peer_and_a_lost_partition_take_their_series_with_them():
    names = [f"peer-{number}" for number in range(6)]
    line = fleet(*map(bluffer, names), partitions=2)
    metrics = watching(line)
    assert read(metrics).values_of("peer_id") == set(names)
    kept = [name for name in names if partition_of(name, 2) == 0]
    line.send({"type": "retire", "peer_id": kept.pop()})
    metrics.partition_lost(1)
    seen = read(metrics)
    assert kept
    assert (seen.values_of("peer_id"), seen.values_of("partition")) == (set(kept), {"0"})
    assert (seen.total("peers"), seen.total("peers_retired")) == (len(kept), 1)


def test_a_partition_that_is_being_rebuilt_reports_nothing():
    metrics = watching(fleet(honest("honest")))
    read(metrics)
    metrics.rebuilding(0, True)
    assert (read(metrics).total("peers"), read(metrics).total("ready")) == (None, 0)
    assert "rebuilding" in metrics.why_not_ready()
    metrics.rebuilding(0, False)
    assert (read(metrics).total("peers"), read(metrics).total("ready")) == (1, 1)


def test_only_the_folding_thread_reads_a_fold_and_only_when_asked(monkeypatch):
    line = fleet(honest("honest"))
    readers, count = [], census.count
    monkeypatch.setattr(census, "count", lambda *a: readers.append(get_ident()) or count(*a))
    metrics = watching(line)
    metrics.census.timeout = 120
    assert not readers
    with ThreadPoolExecutor(1) as scraper:
        for round_ in range(5):
            before, scraping = len(line.folds[0].peers), scraper.submit(read, metrics)
            while not scraping.done():
                line.claim(f"peer-{len(line.folds[0].peers)}", f"c{round_}", 0.5)
                metrics.progressed()
            assert before <= scraping.result().total("peers") <= len(line.folds[0].peers)
    assert set(readers) == {get_ident()}


def test_a_stalled_worker_says_so_and_stops_speaking_for_its_peers():
    clock = Clock()
    metrics = watching(fleet(honest("honest")), clock=clock)
    metrics.census.timeout = 0
    read(metrics)
    with ThreadPoolExecutor(1) as scraper:
        assert scraper.submit(read, metrics).result().total("peers") == 1
        assert (metrics.why_not_ready(), metrics.why_unhealthy()) == (None, None)
        clock.now = STALLED_SECONDS + 1
        seen = scraper.submit(read, metrics).result()
    assert (seen.total("peers"), seen.total("ready")) == (None, 0)
    assert "stalled" in metrics.why_not_ready()
    assert metrics.why_unhealthy() is None
    clock.now = STUCK_SECONDS + 1
    assert "stuck" in metrics.why_unhealthy()


def test_a_worker_that_waits_for_a_service_is_alive_and_not_ready():
    clock = Clock()
    metrics = Metrics(clock=clock)
    assert metrics.why_not_ready() == "starting"
    clock.now = 10 * STUCK_SECONDS
    metrics.ready("cannot reach Redis")
    assert (metrics.why_unhealthy(), metrics.why_not_ready()) == (None, "cannot reach Redis")


def test_latency_counts_every_event_of_a_batch():
    metrics = Metrics()
    metrics.latency(0.04, 990)
    metrics.latency(3, 10)
    seen = read(metrics)
    assert seen.total("event_latency_seconds_bucket", le="0.05") == 990
    assert seen.total("event_latency_seconds_count") == 1000
    assert seen.total("event_latency_seconds_sum") == pytest.approx(69.6)


def test_the_catalogue_is_what_is_exposed_and_promtool_accepts_it():
    awkward = 'a"b\\c\nd} 1 # é\x1b'
    line = fleet(bluffer(awkward))
    line.send({"type": "declaration", "peer_id": awkward, "capabilities": ["search"]})
    line.send({"type": "stake_grant", "peer_id": awkward, "grant_id": "g", "amount": 1})
    acknowledge(line, awkward)
    worker, notifier = watching(line), NotifierMetrics(["chat"])
    worker.lag("claims", 0, 3)
    notifier.waiting("chat", Backlog(0, 0, 0), False)
    assert read(worker).values_of("peer_id") == {awkward}
    exposed = set()
    for metrics in (worker, notifier):
        check = (need("promtool"), "check", "metrics")
        done = subprocess.run(check, input=metrics.exposition()[0], capture_output=True)
        assert done.returncode == 0, done.stderr
        exposed |= {
            (family.name + "_total" * (family.type == "counter"), family.type)
            for family in metrics.registry.collect()
            if family.samples and not family.name.startswith("process_")
        }
    # tests/server/test_metrics.py holds a server to its own section.
    sections = (catalogue.PIPELINE, catalogue.FLEET, catalogue.PEER, catalogue.NOTIFIER)
    assert exposed == {(metric.name, metric.type) for each in sections for metric in each}


def test_the_metrics_page_is_current():
    page = metrics_page.PAGE.read_text(encoding="utf-8")
    assert metrics_page.renewed(page) == page, metrics_page.MARK
