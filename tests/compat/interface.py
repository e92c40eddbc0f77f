"""The public interface as a flat set of facts. A later release may only add to it."""

import inspect
import json
from importlib import import_module
from typing import get_args

import click
import msgspec

import bluffwatch
from bluffwatch.schemas.documents import documents
from bluffwatch.schemas.events import Event
from bluffwatch.transport.settings import NAMES
from bluffwatch.workers.api.openapi import openapi_json
from bluffwatch.workers.metrics import catalogue
from tests.docs.reference import commands

FUNCTIONS = {
    "schemas.receipts": ["canonical_json", "digest", "is_intact"],
    "schemas.signing": ["sign"],
    "schemas.policy": ["Policy", "policy_version"],
    "schemas.outputs": ["Assessment", "Verdict", "Rejection"],
    "schemas.events": [kind.__name__ for kind in get_args(Event)],
    "streams.calibration.guard": ["manifest"],
    "streams.evidence.gate": ["check_evidence"],
    "streams.capability.reconciliation": ["reconcile"],
    "streams.capability.concealment": ["check_concealment"],
}


def interface():
    """`offers` may only grow, and `demands`, what a caller must supply, may only shrink."""
    facts = {*_python(), *_command_line(), *_http(), *_wire(), *_metrics()}
    demands = {fact for fact in facts if fact.endswith(" is required")}
    return {"offers": sorted(facts - demands), "demands": sorted(demands)}


def _python():
    named = {f"bluffwatch.{name}": getattr(bluffwatch, name) for name in bluffwatch.__all__}
    for module, names in FUNCTIONS.items():
        home = import_module(f"bluffwatch.{module}")
        named |= {f"{home.__name__}.{name}": getattr(home, name) for name in names}
    for name, value in named.items():
        yield from _callable(name, value)
        if inspect.isclass(value) and not issubclass(value, BaseException):
            for member, each in inspect.getmembers(value, lambda each: True):
                if not member.startswith("_"):
                    yield from _callable(f"{name}.{member}", each)


def _callable(name, value):
    yield name
    if inspect.isclass(value) and issubclass(value, BaseException):
        return
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return
    for place, each in enumerate(inspect.signature(value).parameters.values()):
        position = f" at {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}: {each.name}{position}"
        needed = each.default is each.empty and each.kind is not each.VAR_KEYWORD
        # Programs read outputs and do not build them, so those may gain fields.
        if needed and name.rpartition(".")[2] not in ("Assessment", "Verdict", "Rejection"):
            yield f"{name}: {each.name} is required"


def _command_line():
    yield from (f"setting {name}" for name in NAMES)
    for name, command in commands():
        yield f"command {name}"
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        for each in command.params:
            if each.name in NAMES:
                continue
            words = [f"argument {arguments.index(each)}"] if each in arguments else each.opts
            yield from (f"command {name}: {word}" for word in words)
            for choice in getattr(each.type, "choices", ()):
                yield f"command {name}: {words[0]} takes {choice}"
            if each.required:
                yield f"command {name}: {words[0]} is required"


def _http():
    document = json.loads(openapi_json())
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"route {method.upper()} {path}"
            yield route
            yield from (f"{route}: {each['name']}" for each in operation.get("parameters", ()))
    yield from _schemas(document["components"]["schemas"])


def _wire():
    document = documents()["asyncapi"]
    for channel in document["channels"].values():
        yield from (f"topic {channel['address']}: {name}" for name in channel["messages"])
    yield from _schemas(document["components"]["schemas"])
    for kind in get_args(Event):
        for field in msgspec.structs.fields(kind):
            if field.required:
                yield f"type {kind.__name__}: {field.name} is required"


def _schemas(schemas):
    for name, schema in schemas.items():
        for field, shape in schema.get("properties", {}).items():
            yield f"type {name}: {field}"
            for option in shape.get("anyOf", [shape]):
                yield from (f"type {name}: {field} = {value}" for value in option.get("enum", ()))


def _metrics():
    for section in (catalogue.PIPELINE, catalogue.FLEET, catalogue.PEER, catalogue.NOTIFIER):
        yield from (f"metric {each.name} {each.type} {sorted(each.labels)}" for each in section)
