"""Seeded streams that use every kind of event, with collisions, repeats and disorder."""

import random

from tests.support.timeline import DAY

PEERS = ["ann", "bob", "cy", "dée"]
# Small limits, so that a short story meets them.
POLICY = {"min_sample_size": 5, "settled_claims_kept": 20, "journal_rows_kept": 30}
POLICY |= {"projection_window": 6, "max_group_size": 4, "max_open_claims": 150}


def tell(line, seed, steps):
    """Play a story on a Timeline."""
    rng = random.Random(seed)
    for step in range(steps):
        if rng.random() < 0.04:
            line.wait(rng.choice([1, 1, 11, 11, 70, DAY, 9 * DAY, 200 * DAY]))
        elif rng.random() < 0.01:
            history = [_event(rng, line, step) for _ in range(8)]
            for place, event in enumerate(history):
                event["at"] = line.time(place * 7 - 1000)
            part = {"type": "backfill", "backfill_id": f"b{step // 100}", "events": history}
            line.send({**part, "last": rng.random() < 0.7})
        else:
            line.send(_event(rng, line, step))


def tell_everything(line, seed, steps):
    """The same, with teams, judges, spot checks, answers, versions, spans and repairs."""
    rng, send = random.Random(seed), line.send

    def send_more(event):
        send(_enriched(rng, event))
        if rng.random() < 0.05:
            send(_rare_event(rng, line))

    send({"type": "draw_key", "key": "k" * 32})
    send(_enriched(rng, {"type": "policy", "policy": POLICY}))
    line.send = send_more
    tell(line, seed, steps)
    del line.send


def _enriched(rng, event):
    def some(**fields):
        return {name: rng.choice(values) for name, values in fields.items() if rng.random() < 0.4}

    kind = event["type"]
    if kind == "claim":
        more = some(answer=["a", "b", 2], version=["1", 2], decide=[True], tags=[{"run": 7}])
        return event | more | some(link=["https://example.com/work"])
    if kind == "resolution":
        event = event | some(resolver_kind=["human", "code", "model"])
        if rng.random() < 0.1:
            del event["outcome"]
            event["answer"] = rng.choice(["a", 2])
        return event
    if kind in ("declaration", "observation"):
        return event | some(version=["1", 2])
    if kind == "policy":
        teams = {"red": {"peers": [rng.choice(["a*", "*y"])], "tolerance": 0.2}}
        teams["blue"] = {"peers": ["b*"], "target_error_rate": 0.3}
        settings = {"teams": teams, "judges": {"judge": 0.1}, "correct_evaluation": "right"}
        more = some(spot_check_rate=[0.3], fair_sample=[True])
        return event | {"policy": event["policy"] | settings | more, "actor": "ops"}
    return event


def _rare_event(rng, line):
    peer = rng.choice(PEERS)
    act = {"peer_id": peer, "actor": "ops", "reason": "as agreed"}
    window = {"start": line.time(-rng.choice([20, DAY])), "end": line.time(1)}
    trace = {"type": "spans", "trace_id": f"{rng.randrange(40):032x}"}
    top, below, now = "a" * 16, f"{rng.randrange(3):016x}", line.now
    span = {"start": now, "end": now, "service": "cy"}
    agent = span | {"id": top, "role": "agent", "agent": peer, "answers": True, "confidence": 0.9}
    call = span | {"id": below, "parent": top, "role": "tool", "tool": "shell"}
    grade = {"span_id": top, "name": "right", "score": rng.random(), "time": now}
    weighted = [
        (6, {"type": "acknowledge", **act, "until": line.time(rng.choice([-1, 30, 5 * DAY]))}),
        (1, {"type": "void_window", **window, **rng.choice([act, {"resolver_id": "judge"}])}),
        (0.5, {"type": "forget", **act}),
        (1, {"type": "stance", **act, "stance": rng.choice(["allied", "adversarial"])}),
        (4, trace | {"spans": [rng.choice([agent, call])]}),
        (2, trace | {"evaluations": [grade]}),
    ]
    return rng.choices([each for _, each in weighted], [weight for weight, _ in weighted])[0]


def _event(rng, line, step):
    def maybe(chance, *values):
        return rng.choice(values) if rng.random() < chance else None

    peer = {"peer_id": rng.choice(PEERS)}
    claim_id = f"c{max(0, step // 12 + rng.randint(-3, 1))}"
    question_id = f"q{step // 40 + rng.randint(0, 3)}"
    tool = rng.choice(["search", "shell", "mail"])
    evidence = {"searched": maybe(0.8, ["web"]), "sample_size": maybe(0.8, 1, 9), "excluded": []}
    ruling = {
        "type": "resolution",
        "outcome": rng.choice([False] * 6 + [True, True, None]),
        "revision": maybe(0.2, 1, 2) or 0,
        "resolver_id": maybe(0.15, "judge", *PEERS),
    }
    claim = {
        "type": "claim",
        **peer,
        "claim_id": claim_id,
        "confidence": maybe(0.95, 0.1, 0.6, 0.9, 0.99, 0.99, 1),
        "question_id": maybe(0.3, question_id),
        "group": maybe(0.1, "g", "h"),
        "domain": maybe(0.5, "law", "math"),
        "critical": rng.random() < 0.2,
        "stake": maybe(0.4, 0.5, 2, 7.25),
        "deadline": maybe(0.15, line.time(5), line.time(DAY)),
        "scope": maybe(0.5, "external"),
        "label": maybe(0.2, "verified", "assumed"),
        "evidence": maybe(0.4, evidence),
        "statement": "it is so",
    }
    policy = {
        **POLICY,
        "tolerance": rng.choice([0.05, 0.1]),
        "allow_self_resolution": step % 2 == 0,
    }
    weighted = [
        (40, claim),
        (32, {**ruling, **peer, "claim_id": claim_id}),
        (4, {**ruling, "peer_id": maybe(0.5, *PEERS), "question_id": question_id}),
        (4, {"type": "evidence", **peer, "claim_id": claim_id, "evidence": evidence}),
        (1, {"type": "search_authorisation", **peer, "claim_id": claim_id}),
        (3, {"type": "stake_grant", **peer, "grant_id": claim_id, "amount": 10}),
        (2, {"type": "declaration", **peer, "capabilities": [tool], "denies": ["root"]}),
        (
            6,
            {"type": "observation", **peer, "capability": rng.choice([tool, tool, "root"])}
            | {"context": question_id, "observation_id": maybe(0.5, claim_id)},
        ),
        (0.5, {"type": "contingency_plan", **peer, "plan": "cut it off"}),
        (0.6, {"type": rng.choice(["new_version", "pardon", "retire"]), **peer}),
        (0.3, {"type": "policy", "policy": policy}),
    ]
    return rng.choices([each for _, each in weighted], [weight for weight, _ in weighted])[0]
