"""Choosing a reader for each of a command's inputs. All are checked before any is read."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from typing import NamedTuple

from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import BadSetting
from bluffwatch.workers.readers.base.batch import Reader
from bluffwatch.workers.readers.base.options import ReadOptions
from bluffwatch.workers.readers.base.source import STANDARD_INPUT, Source
from bluffwatch.workers.readers.base.spool import Spool
from bluffwatch.workers.readers.documents.kinds import is_document
from bluffwatch.workers.readers.evals import inspect_logs, lm_eval, promptfoo
from bluffwatch.workers.readers.evals.samples import OWN_FIELDS
from bluffwatch.workers.readers.event_files import (
    Documents,
    EventReader,
    JsonReader,
    ListReader,
    TraceReader,
)
from bluffwatch.workers.readers.json_rows import JsonFile, is_event
from bluffwatch.workers.readers.refusals import refuse_known
from bluffwatch.workers.readers.tables.delimited import DelimitedGrid
from bluffwatch.workers.readers.tables.header import listed, no_such_column
from bluffwatch.workers.readers.tables.records import RecordGrid
from bluffwatch.workers.readers.tables.table import TableReader, compare_tables

_JSON = (".json", ".jsonl", ".ndjson")
_TABLE = (".csv", ".tsv", ".tab")
_PROTOBUF = (".pb", ".binpb", ".protobuf")
_JSON_START = re.compile(r'[\s\x1e\ufeff]*+(?:```\w*\s+)?(?:\{\s*["}]|\[\s*[\[\]{])')
_JSON_LINE = re.compile(r'^\{\s*".*\}\s*$', re.MULTILINE)
_CONTROL = re.compile(rb"[\x01-\x08\x10-\x19]")
# OTLP's first tag, alone or after the length that the Collector's file exporter writes.
_OTLP = re.compile(rb"(?:\x00...)?\n", re.DOTALL)
# What `--set` may give a file that is no table.
_OF_DOCUMENTS = frozenset({"peer", "server"})
_ZIP = b"PK\x03\x04"


class InMemory(NamedTuple):
    """Dicts in place of a file. They are the rows of a table, or else events."""

    name: str
    records: Iterable[object]


class _Shared(NamedTuple):
    options: ReadOptions
    documents: Documents
    spool: Spool


@contextmanager
def open_files(inputs: Sequence[str | InMemory], options: ReadOptions) -> Iterator[list[Reader]]:
    """Readers for the inputs, in order. Raises Failure for one that is unfit or ambiguous."""
    if inputs.count(STANDARD_INPUT) > 1:
        raise BadSetting("standard input (-) can be read only once")
    with ExitStack() as cleanup:
        shared = _Shared(options, Documents(options), cleanup.enter_context(closing(Spool())))
        readers = [
            _reader(Source(each, options.encoding, cleanup), shared)
            if isinstance(each, str)
            else _in_memory(each, shared)
            for each in inputs
        ]
        tables = [reader for reader in readers if isinstance(reader, TableReader)]
        _check_flags_are_used(tables, options)
        if not options.publishing and len(tables) == len(readers):
            _check_for_claims(tables)
        compare_tables(tables)
        for reader in [each for each in readers if isinstance(each, EventReader)][-1:]:
            reader.is_last = True
        yield readers


def _reader(source: Source, shared: _Shared) -> Reader:
    if source.head.startswith(_ZIP):
        notes: list[str] = []
        rows = inspect_logs.rows_of_archive(source, shared.options, notes)
        return _evaluation(source, rows, notes, shared)
    refuse_known(source)
    start = source.head.decode(source.encoding, "replace")
    for matches, open_reader in _FORMATS:
        if matches(source, start):
            source.check(as_text=open_reader is not _trace)
            return open_reader(source, shared)
    raise Failure(f"{source.name} is not a table, JSON or an OTLP trace: it is not text")


def _json(source: Source, shared: _Shared) -> Reader:
    options, file = shared.options, JsonFile(source)
    first = next(filter(None, file.first), None)
    notes: list[str] = []
    values = (value for _, value in file.records())
    if first is None and file.fault and (options.columns or options.values.keys() - _OF_DOCUMENTS):
        raise Failure(f"{source.name} cannot be read: {file.fault}")
    if first is None or any(is_event(each, options) or is_document(each) for each in file.first):
        return JsonReader(source, options, shared.documents)
    if inspect_logs.is_log(first):
        rows = inspect_logs.rows_of_json(source, values, options, notes)
    elif promptfoo.is_results(first):
        rows = promptfoo.rows(values, options)
    elif lm_eval.is_sample(first):
        rows = lm_eval.rows(source, values, options, notes)
    elif lm_eval.is_summary(first):
        raise Failure(
            f"{source.name} is a summary from lm-evaluation-harness, with no samples: run it "
            "with --log_samples, and give its samples_*.jsonl files"
        )
    else:
        grid = RecordGrid(source.name, *file.rows(options), options, shared.spool)
        return TableReader(grid, options)
    return _evaluation(source, rows, notes, shared)


def _evaluation(
    source: Source, rows: Iterable[object], notes: list[str], shared: _Shared
) -> Reader:
    options = shared.options
    grid = RecordGrid(source.name, enumerate(rows, 1), "row", options, shared.spool, OWN_FIELDS)
    grid.notes += notes
    return TableReader(grid, options)


def _in_memory(given: InMemory, shared: _Shared) -> Reader:
    options, rest = shared.options, iter(given.records)
    first = next(rest, None)
    records = chain([first], rest) if first is not None else rest
    if first is None or (isinstance(first, Mapping) and is_event(first, options)):
        return ListReader(given.name, records, options, shared.documents)
    grid = RecordGrid(given.name, enumerate(records, 1), "row", options, shared.spool)
    return TableReader(grid, options)


def _is_binary(source: Source) -> bool:
    return source.encoding == "utf-8" and bool(_CONTROL.search(source.head))


def _empty(source: Source, shared: _Shared) -> Reader:
    reader = JsonReader(source, shared.options, shared.documents)
    reader.notes.append("it is empty")
    return reader


def _table(source: Source, shared: _Shared) -> Reader:
    return TableReader(DelimitedGrid(source, shared.options), shared.options)


def _trace(source: Source, shared: _Shared) -> Reader:
    return TraceReader(source, shared.options, shared.documents)


# Each line has a test of the file and its first characters, and what opens a file that passes.
# The first match wins. A new format needs one line here, or one branch in `_json`.
_FORMATS: tuple[
    tuple[Callable[[Source, str], object], Callable[[Source, _Shared], Reader]], ...
] = (
    (lambda _, start: _JSON_START.match(start), _json),
    (lambda file, _: file.suffix in _PROTOBUF, _trace),
    (lambda file, start: file.is_short and not start.strip(), _empty),
    (lambda file, _: file.suffix in _TABLE, _table),
    (lambda file, _: _OTLP.match(file.head) and _CONTROL.search(file.head), _trace),
    (lambda file, start: file.suffix in _JSON or _JSON_LINE.search(start), _json),
    (lambda file, _: not _is_binary(file), _table),
)


def _check_flags_are_used(tables: Sequence[TableReader], options: ReadOptions) -> None:
    """A flag need not fit every file, but one that fits none is a mistake."""
    headers = [table.header for table in tables]
    for field, name in options.columns.items():
        if not headers:
            raise BadSetting(f"--map {field}={name} is for tables, and no file is one")
        if name and not any(field in header.mapped for header in headers):
            raise BadSetting(no_such_column(field, name, headers[0].names))
        if name and not any(header.has(field) for header in headers):
            raise BadSetting(f"--map {field}: a table of {headers[0].kind} has no such field")
    for field in options.values.keys() - _OF_DOCUMENTS:
        if not any(header.has(field) for header in headers):
            raise BadSetting(f"--set {field} is for tables with that field, and no file is one")


def _check_for_claims(tables: Sequence[TableReader]) -> None:
    if tables and all(table.header.kind == "resolutions" for table in tables):
        raise Failure(
            f"{tables[0].name}: no column for confidence, and no other file has the claims that "
            "its outcomes settle. Name one with --map confidence=COLUMN, or give a value with "
            f"--set confidence=0.9. {listed(tables[0].header.names)}"
        )
