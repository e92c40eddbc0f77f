"""The OpenAPI description, made from the routes' own types."""

from functools import cache
from importlib.metadata import version
from typing import Any, get_args

from msgspec import json

from bluffwatch.schemas.events import Event
from bluffwatch.schemas.http import Error
from bluffwatch.streams.intake.decoding import MAY_BE_EMPTY, NULL_HAS_MEANING
from bluffwatch.workers.api.bodies import JSON_LINES
from bluffwatch.workers.api.errors import JSON, STATUSES
from bluffwatch.workers.api.feeds import EVENT_STREAM
from bluffwatch.workers.api.operations import OPERATIONS, Operation
from bluffwatch.workers.api.otlp.http import PROTOBUF
from bluffwatch.workers.api.parameters import (
    ClaimsQuery,
    FeedQuery,
    JournalQuery,
    Query,
    ResolvedPageQuery,
)

Schema = dict[str, Any]

_REF = "#/components/schemas/{name}"
_OBJECT: Schema = {"schema": {"type": "object"}}
_TEXT: Schema = {"schema": {"type": "string"}}
_OTLP: Schema = {JSON: _OBJECT, PROTOBUF: {}}
_TEAM: Schema = {
    "name": "team",
    "in": "query",
    "required": False,
    "schema": {"type": "array", "items": {"type": "string"}},
    "description": "Answer as for a token of this team. It may be repeated.",
}
_UNTYPED_ANSWERS: dict[str, Schema] = {
    "send_traces": _OTLP,
    "send_logs": _OTLP,
    "allow_events": {},
    "export_claims": {JSON_LINES: _TEXT},
    "export_events": {JSON_LINES: _TEXT},
    "metrics": {"text/plain": _TEXT},
    "openapi": {JSON: _OBJECT},
}


def _ref(name: str) -> Schema:
    return {"$ref": _REF.format(name=name)}


def _given(*names: str) -> Schema:
    return {"required": names, "properties": {name: {"not": {"type": "null"}} for name in names}}


_RESOLUTION_RULES: list[Schema] = [
    {"if": _given("claim_id"), "then": _given("peer_id"), "else": _given("question_id")},
    {"oneOf": [{"required": ["outcome"]}, _given("answer")]},
]
_BODIES: dict[str, Schema] = {
    "send_events": {
        JSON: {"schema": {"oneOf": [_ref("Event"), {"type": "array", "items": _ref("Event")}]}},
        JSON_LINES: _TEXT,
        "application/cloudevents+json": _OBJECT,
        "application/cloudevents-batch+json": {"schema": {"type": "array"}},
    },
    "send_traces": _OTLP,
    "send_logs": _OTLP,
    "decide": {JSON: {"schema": _ref("DecidedClaim")}},
    "assess": {JSON: {"schema": _ref("AskedClaim")}},
    "preview": {JSON: {"schema": _ref("Event")}},
}


@cache
def openapi_json() -> bytes:
    answers = [each.answer for each in OPERATIONS if each.answer]
    answers += [each.query for each in OPERATIONS if _takes_its_query_as_body(each)]
    (event, *_), schemas = json.schema_components([Event, Error, *answers], ref_template=_REF)
    schemas["Event"] = event
    for kind in get_args(Event):
        _allow_blanks(schemas[kind.__name__])
    schemas["Resolution"]["allOf"] = _RESOLUTION_RULES
    schemas["AskedClaim"] = schemas["Claim"] | {"title": "AskedClaim", "required": ["peer_id"]}
    schemas["DecidedClaim"] = schemas["Claim"] | {
        "title": "DecidedClaim",
        "required": ["peer_id", "claim_id"],
    }
    paths: dict[str, Schema] = {}
    for each in OPERATIONS:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each)
    return json.encode(
        {
            "openapi": "3.1.0",
            "info": {"title": "bluffwatch", "version": version("bluffwatch")},
            "paths": paths,
            "components": {
                "schemas": schemas,
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                "responses": {"Error": _error()},
            },
        }
    )


def _allow_blanks(event: Schema) -> None:
    """Intake reads a null, and for some names an empty text, as a field that was left out."""
    for name, schema in event["properties"].items():
        if name not in event["required"] and name not in NULL_HAS_MEANING:
            blanks = [None, ""] if name in MAY_BE_EMPTY else [None]
            event["properties"][name] = {"anyOf": [schema, {"enum": blanks}]}


def _operation(operation: Operation) -> Schema:
    answer = {"description": operation.summary, "content": _content(operation)}
    described: Schema = {
        "operationId": operation.name,
        "summary": operation.summary,
        "parameters": _parameters(operation),
        "responses": {
            str(operation.status): answer,
            "default": {"$ref": "#/components/responses/Error"},
        },
        "security": [],
    }
    if operation.roles is not None:
        open_to_guests: list[Schema] = [{}] if "guest" in operation.roles else []
        described["security"] = [{"token": []}, *open_to_guests]
        roles = ", ".join(operation.token_roles)
        described["description"] = f"Roles, if the server has tokens: {roles}."
    if operation.name in _BODIES:
        described["requestBody"] = {"required": True, "content": _BODIES[operation.name]}
    if _takes_its_query_as_body(operation):
        content = {JSON: {"schema": _ref(operation.query.__name__)}}
        described |= {"parameters": [], "requestBody": {"required": True, "content": content}}
    if _BODIES.get(operation.name) is _OTLP:
        described["responses"]["default"] = {"description": "OTLP's `Status`.", "content": _OTLP}
    if operation.name == "list_peers":
        described["responses"]["304"] = {"description": "`If-None-Match` holds the current ETag."}
    return described


def _takes_its_query_as_body(operation: Operation) -> bool:
    return (
        operation.method == "POST" and operation.answer is not None and operation.query is not Query
    )


def _content(operation: Operation) -> Schema:
    if operation.answer is None:
        return _UNTYPED_ANSWERS[operation.name]
    content = {JSON: {"schema": _ref(operation.answer.__name__)}}
    if operation.query is FeedQuery:
        content[EVENT_STREAM] = _TEXT
    elif operation.query in (JournalQuery, ClaimsQuery, ResolvedPageQuery):
        content[JSON_LINES] = _TEXT
    return content


def _parameters(operation: Operation) -> list[Schema]:
    query = json.schema_components([operation.query])[1][operation.query.__name__]
    described = [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in operation.path else "query",
            "required": name in query["required"],
            "schema": schema.get("anyOf", [schema])[0],
            **{key: schema[key] for key in schema.keys() & {"description"}},
        }
        for name, schema in query["properties"].items()
    ]
    if operation.takes_team:
        described.append(_TEAM)
    if operation.query is FeedQuery:
        described.append({"name": "Last-Event-ID", "in": "header", "required": False, **_TEXT})
    return described


def _error() -> Schema:
    causes = ", ".join(f"{status} `{cause}`" for cause, status in STATUSES.items())
    return {"description": f"A refusal: {causes}.", "content": {JSON: {"schema": _ref("Error")}}}
