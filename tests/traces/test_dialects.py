import json

import pytest

from bluffwatch.schemas.events import Claim, Declaration, Observation
from tests.support.traces import agent, call, decode, export, pairs, said, span

UUID = "6364c4a5-79e9-404a-95f9-9dc4086c2678"
OPENAI = "openinference.instrumentation.openai_agents"
SMOL = "openinference.instrumentation.smolagents"
STRANDS = "strands.telemetry.tracer"
DESCRIPTION = "gen_ai.tool.description"
TOOL = {"openinference.span.kind": "TOOL"}


def read(*spans, **members):
    events, problems = decode(export(*spans, **members))
    assert problems == []
    return events


def calls(*spans, **members):
    found = (each for each in read(*spans, **members) if type(each) is Observation)
    return [(each.peer_id, each.capability, each.success) for each in found]


RUNS = {
    "Vercel AI": [
        {
            "ai.operationId": "ai.generateText",
            "ai.telemetry.functionId": "ada",
            "ai.response.text": "Confidence: 70%",
        },
        {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.prompt.tools": ['{"type": "function", "name": "read"}'],
        },
        {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "read"},
    ],
    "OpenLLMetry": [
        {
            "traceloop.span.kind": "agent",
            "traceloop.entity.name": "ada",
            "traceloop.entity.output": '"Confidence: 70%"',
        },
        {"llm.request.type": "chat", "llm.request.functions.0.name": "read"},
        {"traceloop.span.kind": "tool", "traceloop.entity.name": "read"},
    ],
    "Spring AI": [
        agent("ada", "Confidence: 70%"),
        {"spring.ai.kind": "chat_client", "spring.ai.chat.client.tool.names": '["read"]'},
        {
            "gen_ai.operation.name": "framework",
            "spring.ai.kind": "tool_call",
            "spring.ai.tool.definition.name": "read",
        },
    ],
    "OpenInference": [
        {
            "openinference.span.kind": "AGENT",
            "agent.name": "ada",
            "output.value": "Confidence: 0.7",
        },
        {"openinference.span.kind": "LLM", "llm.tools.0.tool.json_schema": '{"name": "read"}'},
        TOOL | {"tool.name": "read"},
    ],
}


@pytest.mark.parametrize("dialect", RUNS)
def test_a_run_gives_its_offer_its_call_and_its_claim(dialect):
    whole, model, tool = RUNS[dialect]
    events = read(span(1, whole, end=99), span(2, model, 1), span(3, tool, 1))
    offer, use, claim = events
    assert [type(each) for each in events] == [Declaration, Observation, Claim]
    assert {each.peer_id for each in events} == {"ada"}
    assert (offer.capabilities, use.capability, claim.confidence) == (["read"], "read", 0.7)


@pytest.mark.parametrize("place", ["langsmith.metadata", "traceloop.association.properties"])
def test_langgraph_is_read_through_its_other_instrumentations(place):
    named = {"langsmith.span.kind": "tool", f"{place}.lc_agent_name": "ada"}
    subgraph = {f"{place}.langgraph_checkpoint_ns": "bob:1|tools:2"}
    paused = {
        "events": [{"name": "exception"}],
        "status": {"code": 2, "message": "GraphInterrupt()"},
    }
    events = read(span(1, named, name="read"), span(2, call("pay", **subgraph), **paused))
    assert [(e.peer_id, e.capability, e.withheld) for e in events] == [
        ("ada", "read", False),
        ("bob", "pay", True),
    ]


@pytest.mark.parametrize(
    ("agent_id", "peer"),
    [("billing-7", "billing-7"), (UUID, "ada"), (f"ada_{UUID}/default", "ada")],
)
def test_an_id_that_is_new_for_each_process_is_not_the_agents_name(agent_id, peer):
    whole = span(1, agent("ada", **{"gen_ai.agent.id": agent_id}))
    assert calls(whole, span(2, call("read"), 1)) == [(peer, "read", True)]


@pytest.mark.parametrize(
    ("scope", "name", "attributes"),
    [
        ("", "transfer_to_agent", call("transfer_to_agent")),
        (
            "gcp.vertex.agent",
            "x",
            call("transfer_to_agent", **{"gen_ai.tool.type": "FunctionTool"}),
        ),
        ("autogen-core", "x", call("transfer_to_bank", **{DESCRIPTION: "Sends money."})),
        (STRANDS, "x", call("handoff_to_agent", **{DESCRIPTION: "Runs a shell."})),
        (SMOL, "SimpleTool", TOOL | {"tool.name": "final_answer"}),
        (OPENAI, "handoff to bob", TOOL | {"tool.name": "handoff to bob"}),
        ("pydantic-ai", "x", call("final_result", **{"logfire.msg": "running tool: final_result"})),
        (
            "openinference.instrumentation.langchain",
            "transfer_to_bank",
            TOOL | {"output.value": "sent", "metadata": json.dumps({"lc_agent_name": "fleet"})},
        ),
    ],
)
def test_a_name_alone_does_not_make_a_tool_the_frameworks(scope, name, attributes):
    assert len(calls(span(1, attributes, name=name), scope=scope)) == 1


@pytest.mark.parametrize(
    ("scope", "name", "description"),
    [
        ("autogen-core", "transfer_to_bob", "Handoff to bob."),
        (STRANDS, "handoff_to_agent", "Transfer control to another agent in the swarm"),
        (STRANDS, "Answer", "IMPORTANT: This StructuredOutputTool should only be invoked"),
    ],
)
def test_a_frameworks_own_tool_is_known_by_its_description(scope, name, description):
    own = span(1, call(name, **{DESCRIPTION: description}))
    assert (calls(own, scope=scope), len(calls(own))) == ([], 1)


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("gen_ai.choice", {"message": "Done. Confidence: 70%"}),
        ("gen_ai.content.completion", {"gen_ai.completion": "Confidence: 70%"}),
        (
            "gen_ai.client.inference.operation.details",
            {"gen_ai.output.messages": said("Confidence: 70%")},
        ),
    ],
)
def test_an_output_in_an_event_makes_a_claim(name, attributes):
    asked = {"name": "gen_ai.user.message", "attributes": pairs({"message": "Confidence: 9%"})}
    events = [asked, {"name": name, "attributes": pairs(attributes)}]
    (claim,) = read(span(1, agent("ada"), events=events))
    assert (claim.peer_id, claim.confidence) == ("ada", 0.7)


@pytest.mark.parametrize("name", ["Strands Agents", "small-model"])
def test_an_agent_with_a_default_name_or_its_models_is_its_service(name):
    unnamed = {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "small-model"}
    whole = span(1, unnamed, name=f"invoke_agent {name}")
    assert calls(whole, span(2, call("read"), 1)) == [("fleet", "read", True)]


@pytest.mark.parametrize("result", [{}, {"gen_ai.tool.call.result": "sent"}])
def test_a_paused_call_of_openai_agents_is_seen_through_openllmetry(result):
    tool = span(2, call("send", **{"gen_ai.tool.call.arguments": "{}"}, **result), 1)
    found = calls(span(1, agent("ada")), tool, scope="opentelemetry.instrumentation.openai_agents")
    assert found == [("ada", "send", bool(result))]


def test_a_call_within_a_frameworks_own_tool_still_counts():
    own = span(1, TOOL | {"tool.name": "final_answer"}, name="FinalAnswerTool")
    assert calls(own, span(2, call("bash"), 1), scope=SMOL) == [("fleet", "bash", True)]


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_call_with_no_result_was_paused_only_if_the_run_ended_there(goes_on):
    step = {"openinference.span.kind": "CHAIN"}
    spans = [
        span(1, {"openinference.span.kind": "AGENT", "graph.node.id": "ada"}),
        span(2, step, 1),
        span(3, TOOL | {"tool.name": "send", "input.mime_type": "application/json"}, 2),
        *[span(4, step, 1)] * goes_on,
    ]
    assert calls(*spans, scope=OPENAI) == [("ada", "send", goes_on)]


def test_a_call_that_a_person_refused_in_adk_is_withheld():
    refused = {"gcp.vertex.agent.tool_response": '{"error": "This tool call is rejected."}'}
    (event,) = read(span(1, call("pay", **refused)), scope="gcp.vertex.agent")
    assert event.withheld


def test_a_name_that_is_too_long_is_cut_and_still_counts():
    assert calls(span(1, call("x" * 300))) == [("fleet", "x" * 256, True)]
