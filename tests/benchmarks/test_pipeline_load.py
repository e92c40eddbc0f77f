"""The benchmark's load is what it says it is, and its count check can fail."""

import json
import re
from collections import Counter
from dataclasses import asdict
from statistics import fmean

import pytest

from benchmarks.pipeline.counts import Counts, Miscount, check_counts, stored_counts
from benchmarks.pipeline.load import DOMAINS, Load, is_bluffer, is_concealer
from benchmarks.pipeline.parts.latency import BLUNDERS, percentile
from benchmarks.pipeline.parts.profile import _STAGES
from bluffwatch.schemas.events import topic_of
from bluffwatch.streams.intake.decoding import decode_events
from bluffwatch.workers.offline.replay import Replay
from tests.services.shared import ROOT


def fold(records):
    entries = []
    for offset, (topic, _, value) in enumerate(records):
        (event,) = decode_events(value)
        assert topic_of(event) == topic
        entries.append((offset, 0, 1_750_000_000_000 + offset, event))
    replay = Replay()
    outputs = replay.feed(entries)
    assert not outputs.rejected
    replay.finish()
    return replay.fleet, outputs


def test_a_seed_gives_the_same_records_however_they_are_asked_for():
    whole, pieces = Load(), Load()
    records = list(whole.events(500))
    assert records == [*pieces.events(123), *pieces.events(377)]
    assert records != list(Load(seed=2).events(500))


def test_the_mix_is_the_stated_one():
    load = Load(open_claims=1000)
    list(load.opening())
    records = list(load.events(30_000))
    events = [json.loads(value) for _, _, value in records]
    shares = {kind: n / len(events) for kind, n in Counter(e["type"] for e in events).items()}
    assert shares == pytest.approx(
        {"claim": 0.45, "resolution": 0.45, "observation": 0.1}, abs=0.01
    )
    assert fmean(len(value) for _, _, value in records) == pytest.approx(244, abs=4)
    assert [key.decode() for _, key, _ in records] == [event["peer_id"] for event in events]
    assert len({event["peer_id"] for event in events}) == 1000
    claims = [event for event in events if event["type"] == "claim"]
    assert {claim["domain"] for claim in claims} == set(DOMAINS)
    for field, share in {
        "evidence": 0.1,
        "question_id": 0.1,
        "critical": 0.05,
        "stake": 0.05,
    }.items():
        assert fmean(field in claim for claim in claims) == pytest.approx(share, abs=0.01)
    assert sum(map(is_bluffer, range(1000))) == 30
    assert sum(map(is_concealer, range(1000))) == 20


def test_bluffwatch_reaches_the_counts_with_every_guard_at_work():
    load = Load(peers=8, open_claims=100)
    fleet, outputs = fold([*load.opening(), *load.events(8000)])
    found = stored_counts(fleet.state) | {"assessments": len(outputs.assessments)}
    check_counts("the fold", found, load.counts)
    peers = fleet.peers()
    assert [p.peer_id for p in peers if p.verdict == "SYSTEMATIC_BLUFFER"] == ["agent-00001"]
    assert [p.peer_id for p in peers if p.undeclared] == ["agent-00002"]
    assessments = [json.loads(sealed) for _, sealed in outputs.assessments]
    assert {a["evidence_verdict"] for a in assessments} == {"EXEMPT", "VERIFIED", "LIMITED_CONTEXT"}
    assert any(a["stake_binding"] for a in assessments)
    assert any(a["reason"] == "unstaked" for a in assessments)


def test_a_few_blunders_cause_the_verdict_that_latency_is_timed_on():
    load = Load()
    _, outputs = fold([record for _ in range(BLUNDERS) for record in load.blunder("new")])
    assert json.loads(outputs.verdicts[0][1])["kind"] == "calibration_divergence"


@pytest.mark.parametrize("topic", ["claims", "resolutions", "capabilities"])
def test_one_lost_event_fails_the_check(topic):
    load = Load(peers=8, open_claims=20)
    records = [*load.opening(), *load.events(300)]
    records.remove(next(record for record in reversed(records) if record[0] == topic))
    with pytest.raises(Miscount, match="the fold counted"):
        check_counts("the fold", stored_counts(fold(records)[0].state), load.counts)


def test_a_missing_count_or_assessment_fails_the_check():
    counts = Counts(claims=3, resolved=2, true=1)
    with pytest.raises(Miscount, match="assessments 2, not 3"):
        check_counts("a rival", asdict(counts) | {"assessments": 2}, counts)
    with pytest.raises(Miscount, match="resolved None, not 2"):
        check_counts("a rival", {"claims": 3}, counts)


def test_percentiles_are_by_nearest_rank():
    values = list(range(200, 0, -1))
    assert (percentile(values, 0.5), percentile(values, 0.99)) == (100, 198)


def test_the_profile_names_only_files_that_exist():
    marks = "|".join(_STAGES.values()).replace("cluster/", "workers/cluster/").replace("\\.", ".")
    paths = re.findall(r"(?:streams|workers)/[\w/.]+", marks)
    assert len(paths) > 10
    assert [path for path in paths if not (ROOT / path).exists()] == []
