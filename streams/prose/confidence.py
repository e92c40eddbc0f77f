"""Reading the confidence out of an agent's output, whatever its shape."""

import re
from collections.abc import Mapping
from typing import SupportsFloat

import orjson

from bluffwatch.streams.prose.amounts import chance_of_number, scale_in
from bluffwatch.streams.prose.hedges import WORDS, hedged_in
from bluffwatch.streams.prose.markup import plain_text
from bluffwatch.streams.prose.mentions import may_mention
from bluffwatch.streams.prose.statements import stated_in

MAX_DEPTH = 12
MAX_CONTAINERS = 10_000

_NAME = re.compile(
    r"(?:my|final|overall|answer|self|stated|estimated)?(?:confidence|certainty)"
    r"(?:score|level|rating|value|estimate|percent|percentage|pct|\d+(?:to)?\d+)?"
    r"|conf|p(?:rob|robability)?(?:of)?correct"
)
_ANSWERS = frozenset({"answer", "finalanswer", "guess", "prediction"})
# What the agent was told, or fetched, is not what it said.
_OTHER_ROLES = ("user", "human", "system", "developer", "tool", "function")
_NOT_OUTPUT = frozenset(
    {"input", "prompt", "question", "instructions", "context", "sources", "citations", "metadata"}
)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


def read_confidence(output: object, *, words: bool | Mapping[str, float] = False) -> float | None:
    """The confidence that an answer states, from 0 to 1, or None if it states none.

    `output` is prose, JSON text, a dict, a list of messages, a dataclass or a Pydantic model. The
    last stated value wins. With `words=True`, phrases such as "highly likely" count where no
    number is stated; pass a mapping of phrases to values to use your own.
    """
    stated = _Search(None).within(output, 0)
    if stated is None and words:
        return _Search(WORDS if words is True else words).within(output, 0)
    return stated


class _Search:
    def __init__(self, words: Mapping[str, float] | None) -> None:
        self._words = words
        self._containers = 0

    def within(self, value: object, depth: int) -> float | None:
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        if isinstance(value, str):
            parsed = _parsed(value) if depth < MAX_DEPTH else None
            return self._in_text(value) if parsed is None else self.within(parsed, depth + 1)
        if depth >= MAX_DEPTH or self._containers >= MAX_CONTAINERS:
            return None
        if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
            self._containers += 1
            return self._in_last(list(value), depth)
        if not (fields := _fields(value)):
            return None
        self._containers += 1
        return self._in_fields(fields, depth)

    def _in_text(self, text: str) -> float | None:
        if self._words is not None:
            return hedged_in(plain_text(text), self._words)
        return stated_in(plain_text(text)) if may_mention(text) else None

    def _in_last(self, values: list[object], depth: int) -> float | None:
        for value in reversed(values):
            if _is_from_another(value):
                break  # Anything earlier answered another question.
            if (chance := self.within(value, depth + 1)) is not None:
                return chance
        return None

    def _in_fields(self, fields: dict[str, object], depth: int) -> float | None:
        if _is_from_another(fields):
            return None
        names = [name for name in fields if _NAME.fullmatch(_plain(name))]
        plain_names = set(map(_plain, fields))
        if not names and not plain_names.isdisjoint(_ANSWERS):
            names = [name for name in fields if _plain(name) == "probability"]
        if names:
            chances = (self._in_field(name, fields[name]) for name in reversed(names))
            return next((chance for chance in chances if chance is not None), None)
        for name, value in reversed(fields.items()):
            if _plain(name) in _NOT_OUTPUT or _rates_each_item(value):
                continue
            if (chance := self.within(value, depth + 1)) is not None:
                return chance
        return None

    def _in_field(self, name: str, value: object) -> float | None:
        if inner := _fields(value):
            value = next((inner[key] for key in ("value", "score", "level") if key in inner), None)
        scale = scale_in(re.sub(r"(?<=\d)_(?=\d)", "-", name.lower()).replace("_", " "))
        if isinstance(value, str):
            return self._in_text(f"confidence{f' (0-{scale})' if scale else ''}: {value}")
        if isinstance(value, bool) or not isinstance(value, SupportsFloat):
            return None
        is_huge = isinstance(value, int) and abs(value) > 100
        return None if is_huge else chance_of_number(float(value), scale)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _parsed(text: str) -> object:
    text = text.strip().removeprefix("\ufeff")
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    if not text.startswith(("{", "[", '"')):
        return None
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def _fields(value: object) -> dict[str, object]:
    if isinstance(value, Mapping):
        return {name: each for name, each in value.items() if isinstance(name, str)}
    if hasattr(type(value), "model_dump"):
        return _fields(value.model_dump())  # type: ignore[attr-defined]
    for listing in ("__dataclass_fields__", "__struct_fields__", "_fields"):
        if names := getattr(type(value), listing, None):
            return {name: getattr(value, name, None) for name in names}
    return {}


def _is_from_another(message: object) -> bool:
    fields = _fields(message)
    role = fields.get("role", fields.get("type"))
    return isinstance(role, str) and role in _OTHER_ROLES and bool({"content", "parts"} & {*fields})


def _rates_each_item(value: object) -> bool:
    """A list of findings, each with a confidence of its own, states none for the whole."""
    if not isinstance(value, list | tuple):
        return False
    return sum(any(_NAME.fullmatch(_plain(name)) for name in _fields(each)) for each in value) > 1
