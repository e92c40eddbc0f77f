"""Figures, as Markdown."""

from dataclasses import dataclass

MIB = 1 << 20
TIMES = "{:.2f}×"


@dataclass(frozen=True)
class Row:
    measure: str
    value: float
    shown: str


def figure(measure: str, value: float, form: str) -> Row:
    return Row(measure, value, form.format(value))


def table(title: str, rows: list[Row]) -> str:
    lines = [f"## {title}", "", "| Measure | Figure |", "|---|---|"]
    return "\n".join(lines + [f"| {row.measure} | {row.shown} |" for row in rows]) + "\n"
