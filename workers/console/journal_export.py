"""Rows of a report, as CSV or JSON Lines."""

import csv
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, TextIO

import msgspec
from msgspec import Struct

from bluffwatch.schemas.reports.evidence import JournalRow
from bluffwatch.transport.text import FORMULA_STARTS
from bluffwatch.workers.console.terminal import inert_json, printable

Format = Literal["csv", "jsonl"]


def write_journal(rows: Iterable[JournalRow], path: str | Path) -> int:
    return export(rows, JournalRow, str(path))


def export(
    rows: Iterable[Struct], kind: type[Struct], path: str, form: Format | None = None
) -> int:
    """Write to a file, or to standard output for `-`, and return the number of rows.

    Without `form`, a name that ends in .csv gives CSV and any other JSON Lines.
    """
    values = map(msgspec.to_builtins, rows)
    if path == "-":
        return write_rows(values, kind.__struct_fields__, sys.stdout, format_of(path, form))
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        return write_rows(values, kind.__struct_fields__, file, format_of(path, form))


def format_of(path: str, form: Format | None) -> Format:
    return form or ("csv" if path.lower().endswith(".csv") else "jsonl")


def write_rows(
    rows: Iterable[Mapping[str, object]], columns: Sequence[str], file: TextIO, form: Format
) -> int:
    count = 0
    # Quoting every cell keeps it whole in spreadsheets that split on semicolons too.
    table = csv.writer(file, quoting=csv.QUOTE_ALL)
    if form == "csv":
        table.writerow(columns)
    for row in rows:
        count += 1
        if form == "csv":
            table.writerow(_cell(row.get(name)) for name in columns)
        else:
            file.write(inert_json(msgspec.json.encode(row).decode()) + "\n")
    return count


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | dict):
        value = msgspec.json.encode(value).decode()
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
