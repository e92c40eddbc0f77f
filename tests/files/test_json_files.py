"""Events and foreign documents in JSON, however they are laid out."""

import gzip
import json

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bluffwatch.schemas.events import Declaration, Observation
from tests.support.files import claim, read, resolution, write

EVENTS = [claim("c1", peer="Zoé"), claim("c2", peer="Zoé"), resolution("c1", peer="Zoé")]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)

FORMS = {
    "lines": (LINES, [1, 2, 3]),
    "blank lines and CRLF": ("\n" + LINES.replace("\n", "\r\n \r\n"), [2, 4, 6]),
    "marks from joined files": ("\ufeff" + LINES.replace("\n", "\n\ufeff"), [1, 2, 3]),
    "UTF-16": (LINES.encode("utf-16"), [1, 2, 3]),
    "gzip": (gzip.compress(LINES.encode()), [1, 2, 3]),
    "code fence": (f"```json\n{LINES}```\n", [2, 3, 4]),
    "array on one line": (json.dumps(EVENTS), [(1, 1), (1, 2), (1, 3)]),
    "indented array": (json.dumps(EVENTS, indent=2), [2, 8, 14]),
    "array of lines": ("[\n" + LINES.replace("}\n{", "},\n{") + "]", [2, 3, 4]),
    "indented objects": ("\n".join(json.dumps(each, indent=2) for each in EVENTS), [1, 7, 13]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["events.jsonl", "events.json", "events", "events.csv"])
def test_each_form_gives_the_events_and_their_lines(tmp_path, form, name):
    content, places = FORMS[form]
    result = read(write(tmp_path, content, name))
    assert [(each.peer_id, each.claim_id) for each in result.events] == [
        ("Zoé", "c1"),
        ("Zoé", "c2"),
        ("Zoé", "c1"),
    ]
    assert (result.places, result.problems) == (places, [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"type": "claim", "peer_id"', "malformed"),
        (b"starting up", "malformed"),
        (b'{"type": "claim", "peer_id": "\xe9", "claim_id": "c"}', "malformed"),
        (b'{"type": "guess"}', "unknown_type"),
        (b"null", "invalid"),
        (json.dumps(claim("c", float("nan"))).encode(), "invalid"),
        (json.dumps(claim("c", 95)).encode(), "invalid"),
        (json.dumps(claim("c", notes="x" * 70_000)).encode(), "too_large"),
        (b'{"a":' * 5000 + b"1" + b"}" * 5000, "too_large"),
    ],
    ids=lambda value: str(value[:20]),
)
@pytest.mark.parametrize("position", [0, 1, 3])
def test_a_bad_line_costs_only_itself(tmp_path, line, cause, position):
    lines = LINES.encode().splitlines()
    lines.insert(position, line)
    result = read(write(tmp_path, b"\n".join(lines), "events.jsonl"))
    assert result.rejected == [(position + 1, cause)]
    assert len(result.events) == 3


@pytest.mark.parametrize("form", ["indented array", "array of lines", "indented objects"])
def test_a_syntax_error_in_one_of_several_values_costs_only_that_value(tmp_path, form):
    content, places = FORMS[form]
    result = read(write(tmp_path, content.replace('"c2"', "'c2'"), "events.json"))
    assert result.rejected == [(places[1], "malformed")]
    assert result.places == [places[0], places[2]]


def test_an_array_that_is_cut_short_keeps_what_is_whole(tmp_path):
    result = read(write(tmp_path, json.dumps(EVENTS)[:-20], "events.json"))
    assert (len(result.events), result.rejected) == (2, [((1, 3), "malformed")])


def test_a_backfill_in_a_file_is_its_events(tmp_path):
    part = {"type": "backfill", "backfill_id": "b", "at": "2026-03-04T00:00:00Z"}
    path = write(tmp_path, [part | {"events": [claim("c1"), claim("c2", 2), part]}], "b.jsonl")
    result = read(path)
    assert [(event.claim_id, event.at.day) for event in result.events] == [("c1", 4)]
    assert result.rejected == [((1, 2), "invalid"), ((1, 3), "invalid")]
    assert read(path, unwrap_backfills=False).events[0].backfill_id == "b"


def test_a_tool_list_takes_its_peer_from_set(tmp_path):
    tools = {"tools": [{"name": "search", "inputSchema": {"type": "object"}}]}
    path = write(tmp_path, json.dumps(tools, indent=1), "tools.json")
    assert "--set peer=" in read(path).problems[0].message
    (declaration,) = read(path, values={"peer": "ada"}).events
    assert (declaration.peer_id, declaration.capabilities) == ("ada", ["search"])


@pytest.mark.parametrize("name", ["trace.pb", "trace"])
def test_a_binary_trace(tmp_path, name):
    request = ExportTraceServiceRequest()
    span = request.resource_spans.add().scope_spans.add().spans.add()
    span.trace_id, span.span_id = bytes(range(16)), bytes(range(8))
    attributes = {"operation.name": "execute_tool", "tool.name": "sh", "agent.name": "ada"}
    for key, value in attributes.items():
        span.attributes.add(key=f"gen_ai.{key}").value.string_value = value
    (use,) = read(write(tmp_path, request.SerializeToString(), name)).of(Observation)
    assert (use.peer_id, use.capability) == ("ada", "sh")


def test_every_public_sample_is_recognised(shared_data):
    samples = sorted((shared_data / "formats").rglob("*.json"))
    assert samples
    for path in samples:
        result = read(path, values={"peer": "ada"})
        assert result.problems == [], path
        assert result.of(Observation if path.parent.name == "otel" else Declaration), path
