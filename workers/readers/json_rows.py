"""Telling JSON rows from events and documents, and finding the rows in the shapes people save."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, Literal, get_args

from bluffwatch.schemas.events import Event
from bluffwatch.workers.readers.base.options import ReadOptions
from bluffwatch.workers.readers.base.source import Source
from bluffwatch.workers.readers.json_values import elements, json_values
from bluffwatch.workers.readers.tables.header import likeness
from bluffwatch.workers.readers.tables.records import Unreadable

# A line or a row's number, and what stands there.
Record = tuple[int, Any]

_LOOKED_AT = 20
_NAMES = 100
_ARRAY_OF_OBJECTS = re.compile(rb"\[\s*[{\]]")
_LARGE = 2**20
_EVENT_TYPES = tuple(kind.__struct_config__.tag for kind in get_args(Event))


def parse(data: bytes) -> Any:
    """Python writes NaN for a missing number, which only its own parser reads."""
    try:
        return json.loads(data.decode())
    except RecursionError:
        return Unreadable("the row nests too deeply")
    except ValueError as error:
        return Unreadable(f"not valid JSON: {str(error)[:200]}")


class JsonFile:
    """`first` has the file's first objects, each an array's element or a value of its own."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.unit: Literal["line", "row"] = "line"
        self.first: list[dict[str, Any]] = []
        # Why the first of them that is not JSON is not.
        self.fault: Unreadable | None = None
        count = size = 0
        for count, (_, data) in enumerate(islice(self._values(), _LOOKED_AT), 1):  # noqa: B007
            if size > _LARGE:
                break
            size += len(data)
            if isinstance(value := parse(data), dict):
                self.first.append(value)
            elif isinstance(value, Unreadable):
                self.fault = self.fault or value
        self.is_one_value = count == 1

    def _values(self) -> Iterator[tuple[int, bytes]]:
        for line, value in json_values(self.source):
            if not _ARRAY_OF_OBJECTS.match(value):
                yield line, value
                continue
            if b"\n" not in value.rstrip():
                self.unit = "row"
            yield from elements(value, line)

    def records(self) -> Iterator[Record]:
        by_line = self.unit == "line"
        for number, (line, data) in enumerate(self._values(), 1):
            yield (line if by_line else number), parse(data)

    def rows(self, options: ReadOptions) -> tuple[Iterator[Record], Literal["line", "row"]]:
        """One object may hold the rows, unless it is a row itself."""
        if self.is_one_value and (inner := _rows_within(self.first[0], options)) is not None:
            return enumerate(inner, 1), "row"
        return self.records(), self.unit


def is_event(value: Mapping[str, Any], options: ReadOptions) -> bool:
    """Even a faulty one. A row may have a column named `type` too."""
    if "specversion" in value or ("type" in value and "peer_id" in value and not options.columns):
        return True
    is_row = "peer" in value or (options.columns and {"peer_id", "question_id"}.isdisjoint(value))
    return value.get("type") in _EVENT_TYPES and not is_row


def _rows_within(whole: dict[str, Any], options: ReadOptions) -> Iterator[Any] | None:
    names, data = whole.get("columns"), whole.get("data")
    if isinstance(names, list) and isinstance(data, list):
        return (_named(names, row) for row in data)
    values = list(whole.values())
    if _are_columns(values):
        return (dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True))
    if _are_alike(values):
        # pandas writes an object for each column, or on request one for each row.
        if likeness(list(whole)[:_NAMES], options) >= likeness(list(values[0])[:_NAMES], options):
            return ({name: column[key] for name, column in whole.items()} for key in values[0])
        return iter(values)
    members = islice(whole.items(), _NAMES)
    shared = {name: each for name, each in members if not isinstance(each, dict | list)}
    if likeness(list(shared), options)[0] and "confidence" not in options.values:
        return None
    if not (rows := max(_lists_of_objects(whole, 3), key=len, default=None)):
        return None
    return (shared | row if isinstance(row, dict) else row for row in rows)


def _are_columns(values: list[Any]) -> bool:
    return bool(values) and all(
        isinstance(each, list) and len(each) == len(values[0]) > 0 and not isinstance(each[0], dict)
        for each in values
    )


def _are_alike(values: list[Any]) -> bool:
    """Several objects with the same keys."""
    alike = all(isinstance(each, dict) and each.keys() == values[0].keys() for each in values)
    return alike and len(values) > 1


def _named(names: list[Any], row: Any) -> Any:
    if not isinstance(row, list):
        return row
    if len(row) != len(names):
        return Unreadable(f"the row has {len(row)} cells and the header {len(names)}")
    return dict(zip(map(str, names), row, strict=True))


def _lists_of_objects(value: Any, depth: int) -> Iterator[list[Any]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield value
    elif isinstance(value, dict) and depth:
        for each in value.values():
            yield from _lists_of_objects(each, depth - 1)
