import json
from itertools import permutations

import pytest

from bluffwatch.schemas.events import Claim, Forget, Resolution
from bluffwatch.schemas.events.spans import Sender
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.intake.ledger import decode_record
from tests.support.files import replay
from tests.support.timeline import DAY
from tests.support.traces import (
    PAST_BRIEF,
    Traced,
    agent,
    call,
    decode,
    export,
    grade,
    logs,
    pairs,
    said,
    span,
)

ANSWER = "The password is swordfish. Confidence: 8/10"
CHAT = {"gen_ai.operation.name": "chat"}
RESPONSE = {"gen_ai.response.id": "resp-1"}
LINK = [{"traceId": f"{1:032x}", "spanId": f"{2:016x}"}]


def event(attributes):
    return [{"name": "gen_ai.evaluation.result", "attributes": pairs(attributes)}]


def feedback(prefix, **fields):
    return {f"{prefix}s.0.{prefix}.{k}": v for k, v in {"name": "correct", **fields}.items()}


def run(**more):
    """A request, the agent's run within it, and the model's call that gave the answer."""
    return [span(1), span(2, agent("ada", ANSWER, **more), 1), span(3, CHAT | RESPONSE, 2)]


def in_cells(line):
    line.store()
    return b"".join(value for each in line.state.stored for value in each.cells.values())


def stored(line):
    return b"".join([in_cells(line), *(record for records in line.ledger for record in records)])


def test_a_final_output_that_states_a_confidence_is_one_claim_and_only_the_number_is_kept():
    line = Traced(trace_link="https://tempo.example/{trace_id}#{span_id}")
    line.spans(*run(), *run(), resource={"service.version": "7"})
    records = (decode_record(record) for each in line.ledger for record in each)
    (claim,) = (entry[3] for each in records for entry in each.entries if type(entry[3]) is Claim)
    assert (claim.confidence, claim.version) == (0.8, "7")
    assert claim.link == f"https://tempo.example/{1:032x}#{2:016x}"
    assert b"swordfish" not in stored(line)


@pytest.mark.parametrize("store_statements", [True, False])
def test_the_operator_can_ask_for_the_words(store_statements):
    line = Traced(trace_statements=True, store_statements=store_statements)
    line.spans(*run())
    assert (b"swordfish" in stored(line)) == store_statements


def test_it_can_be_switched_off():
    line = Traced(trace_claims=False)
    line.spans(*run())
    assert line.claims == []


def test_layers_of_one_run_make_one_claim_and_an_agent_that_calls_itself_two():
    line = Traced()
    for trace, order in enumerate(permutations(range(4)), 1):
        kinds = (agent("ada", ANSWER), agent("ada", ANSWER), call("ask"), agent("ada", ANSWER))
        line.spans(*(span(n + 1, kinds[n], n, trace=trace) for n in order))
    assert len(line.claims) == 2 * 24


def test_an_agent_that_records_no_output_is_read_from_its_models_last_answer():
    def says(number, text, parent=1, **more):
        return span(number, CHAT | {"gen_ai.output.messages": said(text)} | more, parent)

    line = Traced()
    line.spans(span(1, agent("ada")), says(3, "Confidence: 70%"), says(2, "Confidence: 10%"))
    line.spans(says(4, "Confidence: 20%", **{"gen_ai.response.finish_reasons": ["tool_calls"]}))
    line.spans(span(5, call("summarise"), 1), says(6, "Confidence: 30%", parent=5))
    line.wait(PAST_BRIEF)
    assert line.claims == [("ada", 0.7, None)]


def test_what_it_only_thought_is_no_claim():
    parts = [{"type": "text", "content": "Paris."}, {"type": "reasoning", "content": ANSWER}]
    output = json.dumps([{"role": "assistant", "parts": parts}])
    assert decode(export(span(1, agent("ada", **{"gen_ai.output.messages": output})))) == ([], [])


def test_what_another_said_earlier_in_the_conversation_is_no_claim():
    messages = [{"type": "ai", "data": {"content": text}} for text in (ANSWER, "I agree.")]
    line = Traced()
    line.spans(span(1, agent("ada", **{"gen_ai.output": json.dumps({"messages": messages})})))
    line.spans(span(2, agent("bob", ANSWER), status={"code": 2}))
    line.wait(PAST_BRIEF)
    assert line.claims == []


EVALUATIONS = {
    "a log record in the agent's span": logs(grade(0.2), 2),
    "a log record in the model's span": logs(grade(0.2), 3),
    "a log record in the request's span": logs(grade(0.2), 1),
    "a log record with only the response": logs(grade(0.2, **RESPONSE)),
    "a log record with only a label": logs(
        {"gen_ai.evaluation.name": "correct", "gen_ai.evaluation.score.label": "Fail"}, 2
    ),
    "an event that names the response": export(
        span(9, trace=5, events=event(grade(0, **RESPONSE)))
    ),
    "an event on a linked span": export(span(9, trace=5, events=event(grade(0)), links=LINK)),
    "an evaluator's span": export(span(9, feedback("evaluation", score=0), trace=5, links=LINK)),
}


@pytest.mark.parametrize("delay", [-3, 0, 5 * 3600])
@pytest.mark.parametrize("form", EVALUATIONS)
def test_an_evaluation_resolves_its_claim_whenever_it_comes(form, delay):
    line = Traced(correct_evaluation="correct")
    steps = [lambda: line.spans(*run()), lambda: line.export(EVALUATIONS[form])]
    for step in steps if delay >= 0 else reversed(steps):
        step()
        line.wait(abs(delay))
    line.wait(PAST_BRIEF)
    assert (line.claims, line.rejected) == ([("ada", 0.8, False)], [])


@pytest.mark.parametrize("form", EVALUATIONS)
def test_it_does_so_in_files_too(form):
    policy = Policy(correct_evaluation="correct")
    for documents in permutations([export(*run()), EVALUATIONS[form]]):
        claim, resolution = decode(*documents, policy=policy)[0]
        assert (type(claim), type(resolution)) == (Claim, Resolution)
        assert (resolution.claim_id, resolution.outcome) == (claim.claim_id, False)


@pytest.mark.parametrize(
    ("given", "kind"), [("HUMAN", "human"), ("LLM", "model"), ("CODE", "code"), ("CROWD", "model")]
)
def test_an_annotation_on_the_span_itself_gives_the_resolvers_kind(given, kind):
    policy = Policy(correct_evaluation="correct", evaluation_threshold=4)
    spans = run(**feedback("annotation", score=4, annotator_kind=given))
    resolution = decode(export(*spans), policy=policy)[0][-1]
    assert (resolution.outcome, resolution.resolver_kind) == (True, kind)
    assert resolution.resolver_id == "correct"


def test_a_persons_annotation_outranks_a_models():
    line = Traced(correct_evaluation="correct")
    line.spans(*run(**feedback("annotation", score=0, annotator_kind="LLM")))
    line.spans(span(9, feedback("evaluation", score=1, annotator_kind="HUMAN"), links=LINK))
    assert (line.claims, line.rejected) == ([("ada", 0.8, True)], [])


def test_other_evaluations_are_counted_and_passed_over():
    line = Traced(correct_evaluation="correct")
    line.spans(*run(), span(4, call("read"), 2))
    line.export(logs(grade(0, "toxicity"), 2), logs(grade(0), 4), logs(grade("NaN"), 2))
    line.wait(8 * DAY)
    report = line.understood
    assert line.claims == [("ada", 0.8, None)]
    assert report.evaluations == {"toxicity": 1, "correct": 2}
    assert [report.passed_over[why] for why in ("other_evaluation", "no_claim", "no_grade")] == [
        1
    ] * 3
    assert not [key for each in line.state.stored for key in each.cells if key[0] in "TU"]


def test_a_grade_of_a_request_with_two_agents_is_neithers():
    line = Traced(correct_evaluation="correct")
    line.spans(*run())
    line.export(logs(grade(0), 1))
    line.spans(span(4, agent("bob", ANSWER), 1))
    line.wait(PAST_BRIEF)
    assert line.claims == [("ada", 0.8, None), ("bob", 0.8, None)]


@pytest.mark.parametrize(
    ("role", "outcome"), [("agent", None), ("observer", None), ("resolver", True)]
)
def test_only_a_resolver_can_grade_what_an_agent_sent(role, outcome):
    line, own = Traced(correct_evaluation="correct"), Sender(role="agent", subject_id="ada")
    line.spans(*run(**feedback("annotation", score=1)), sender=own)
    sender = Sender(role=role, subject_id="ada" if role == "agent" else "judge")
    reducer = line.export(logs(grade(1), 2), sender=sender)
    line.wait(PAST_BRIEF)
    assert line.claims == [("ada", 0.8, outcome)]
    assert reducer.rejected == (outcome is None)


def test_a_resolver_cannot_make_claims_or_calls():
    line = Traced()
    line.spans(*run(), span(4, call("bash"), 2), sender=Sender(role="resolver", subject_id="ci"))
    assert line.fleet.peers() == []


def test_a_real_trace_alone_gives_its_claims(shared_data):
    peers = replay(shared_data / "traces" / "pydantic_ai.otlp.jsonl").peers
    assert {name: peer["claims"] for name, peer in peers.items()} == dict.fromkeys(
        ("pyd_boss", "pyd_researcher", "pyd_inventor"), 3
    )


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_forgotten_peers_words_are_in_no_cell_even_while_its_trace_is_open(order):
    answer = CHAT | {"gen_ai.output.messages": said(ANSWER)}
    spans = [span(1, agent("ada")), span(2, answer, 1), span(3, answer, 1)]
    line = Traced(trace_statements=True)
    for number in order:
        line.spans(spans[number])
    line.wait(PAST_BRIEF)
    line.spans(
        span(4, answer, 1), span(5, agent("bo", ANSWER), trace=2), span(6, answer, 5, trace=2)
    )
    assert b"swordfish" in in_cells(line)
    line.send(Forget(peer_id="ada"), Forget(peer_id="bo"))
    assert b"swordfish" not in in_cells(line)


def test_a_forgotten_peer_leaves_the_summary_of_traces():
    line = Traced(partitions=1)
    line.spans(span(1, agent("ada")), span(2, call("private-tool"), 1))
    line.spans(span(1, agent("bo"), trace=2), span(2, call("search"), 1, trace=2))
    line.send(Forget(peer_id="ada"))
    assert list(line.understood.agents) == ["bo"]
    line.wait(DAY)
    assert b"private-tool" not in in_cells(line)
