"""A chunk of rows as columns of values. A bad cell costs its row and nothing else."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from bluffwatch.transport.settings import BadSetting
from bluffwatch.workers.readers.batch import Batch, quoted
from bluffwatch.workers.readers.options import DateStyle, Scale
from bluffwatch.workers.readers.tables import cells
from bluffwatch.workers.readers.tables.cells import BadCell, Remembering
from bluffwatch.workers.readers.tables.dates import read_date
from bluffwatch.workers.readers.tables.header import DATE_FIELDS, Header
from bluffwatch.workers.readers.tables.rows import Rows


class Columns:
    def __init__(self, header: Header, scale: Scale, dates: DateStyle | None) -> None:
        self._header = header
        special: dict[str, Callable[[str], object]] = {
            "peer": cells.read_required_name,
            "confidence": partial(cells.read_confidence, scale=scale),
            "outcome": cells.read_outcome,
            "critical": cells.read_flag,
            "success": cells.read_flag,
            "revision": cells.read_count,
            **dict.fromkeys(DATE_FIELDS, partial(read_date, style=dates)),
        }
        if header.kind == "observations":
            special["capability"] = cells.read_required_name
        self._readers = {
            field: Remembering(special.get(field, cells.read_name))
            for field in (*header.columns, *header.values)
        }
        for field, value in header.values.items():
            try:
                self._readers[field][value]
            except BadCell as error:
                raise BadSetting(f"--set {field}: {quoted(value)} {error}") from None

    def read(self, rows: Rows, fields: Sequence[str], batch: Batch) -> Iterator[tuple[Any, ...]]:
        """For each good row: its line, its cells, and its value of each field, or None."""
        faults: dict[int, str] = {}
        columns = [self._column(field, rows.cells, faults) for field in fields]
        values = zip(rows.lines, rows.cells, *columns, strict=True)
        for index, fault in faults.items():
            batch.reject(rows.lines[index], "invalid", fault)
        return (row for i, row in enumerate(values) if i not in faults) if faults else values

    def _column(self, field: str, rows: list[list[str]], faults: dict[int, str]) -> list[object]:
        reader = self._readers.get(field)
        if reader is None:
            return [None] * len(rows)
        texts = list(map(self._header.cell(field), rows))
        try:
            return list(map(reader.__getitem__, texts))
        except BadCell:
            values: list[object] = []
        for index, text in enumerate(texts):
            try:
                values.append(reader[text])
            except BadCell as error:
                values.append(None)
                faults.setdefault(index, f"{field} {quoted(text)} {error}")
        return values
