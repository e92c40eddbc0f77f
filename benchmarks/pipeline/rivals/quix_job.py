"""The join, bluffwatch's own detector and its assessments, the usual way on Quix Streams.

The topics are concatenated into one stateful step, keyed by peer, on the default RocksDB store with
its changelog and five-second checkpoints. State is msgpack, which is cheaper than the default JSON.
It has no validation, evidence gate, stakes, capability guard, verdicts or retention.
"""

from msgspec import json, msgpack
from quixstreams import Application, State

from benchmarks.pipeline.rivals.tally import GROUP, KAFKA, PREFIX, TOPICS, counts, print_counts
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.receipts import seal
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.calibration import feeding, guard, scoring, trust
from bluffwatch.streams.calibration.record import Calibration

_decode_record = msgpack.Decoder(Calibration).decode
_decode_claim = msgpack.Decoder(StoredClaim).decode
# It tests outcomes as they come, which spares it storing the record at each claim.
_ctx = Context(policy=Policy(fair_sample=True))


def take(event: dict, _key: bytes, time: int, _headers: object, state: State) -> bytes | None:
    kind = event["type"]
    if kind == "observation":
        name = f"uses/{event['capability']}"
        state.set(name, state.get(name, 0) + 1)
        counts["observations"] += 1
    elif kind == "claim":
        return take_claim(event, time, state)
    elif kind == "resolution":
        take_resolution(event, time, state)
    return None


def take_claim(event: dict, time: int, state: State) -> bytes | None:
    name = event.get("question_id") or event["claim_id"]
    if state.exists(f"claim/{name}"):
        return None
    counts["claims"] += 1
    record = record_of(state)
    claim = StoredClaim(event["confidence"], time, 0, domain=event["domain"], ordinal=1)
    claim.critical = event.get("critical", False)
    assessment = assess(record, event, claim)
    if (outcome := state.get(f"early/{name}")) is not None:
        state.delete(f"early/{name}")
        score(record, name, claim, outcome, time, state)
    state.set_bytes(f"claim/{name}", msgpack.encode(claim))
    return assessment


def take_resolution(event: dict, time: int, state: State) -> None:
    name = event.get("question_id") or event["claim_id"]
    if (packed := state.get_bytes(f"claim/{name}")) is None:
        state.set(f"early/{name}", event["outcome"])
    elif not (claim := _decode_claim(packed)).score_number:
        score(record_of(state), name, claim, event["outcome"], time, state)
        state.set_bytes(f"claim/{name}", msgpack.encode(claim))


def record_of(state: State) -> Calibration:
    packed = state.get_bytes("record")
    return _decode_record(packed) if packed else Calibration()


def score(
    record: Calibration,
    name: str,
    claim: StoredClaim,
    outcome: bool,
    time: int,
    state: State,
) -> None:
    _ctx.time = time
    _ctx.cells.source = lambda keys: [state.get_bytes(key) for key in keys]
    scoring.score(record, _ctx, name, claim, outcome)
    feeding.test(record, _ctx, claim, outcome)
    assert record.tested, "the detector was skipped"
    state.set_bytes("record", msgpack.encode(record))
    for key, cell in _ctx.cells.take_changes().items():
        if cell is None:
            state.delete(key)
        else:
            state.set_bytes(key, cell)
    counts["resolved"] += 1
    counts["true"] += outcome


def assess(record: Calibration, event: dict, claim: StoredClaim) -> bytes:
    policy, confidence = _ctx.policy, event["confidence"]
    standing = trust.standing(record, confidence, claim.domain, claim.critical, policy)
    gate = guard.decide(
        standing, stated=True, critical=claim.critical, stake_binding=False, policy=policy
    )
    body = {
        "calibrated_confidence": trust.believe(record, confidence, claim.domain, policy),
        "claim_id": event["claim_id"],
        "confidence": confidence,
        "critical": claim.critical,
        "directive": gate.directive,
        "effective_confidence": confidence * gate.factor,
        "message": gate.message,
        "peer_id": event["peer_id"],
        "reason": gate.reason,
        "tested": record.tested,
        "verdict": gate.verdict,
    }
    return seal(json.encode(body))


def main() -> None:
    app = Application(KAFKA, consumer_group=GROUP, auto_offset_reset="earliest")
    claims, resolutions, capabilities = (app.dataframe(app.topic(name)) for name in TOPICS)
    events = claims.concat(resolutions).concat(capabilities)
    assessments = events.apply(take, stateful=True, metadata=True).filter(bool)
    assessments.to_topic(app.topic(f"{PREFIX}.assessments", value_serializer="bytes"))
    app.run()
    print_counts()


if __name__ == "__main__":
    main()
