"""Figures beside their targets, as Markdown."""

from dataclasses import dataclass

MIB = 1 << 20


@dataclass(frozen=True)
class Row:
    measure: str
    value: float | None
    shown: str
    target: str = ""
    met: bool | None = None


def at_most(measure: str, value: float, limit: float, form: str) -> Row:
    return Row(measure, value, form.format(value), f"at most {form.format(limit)}", value <= limit)


def at_least(measure: str, value: float, limit: float, form: str) -> Row:
    return Row(measure, value, form.format(value), f"at least {form.format(limit)}", value >= limit)


def figure(measure: str, value: float, form: str) -> Row:
    return Row(measure, value, form.format(value))


def table(title: str, rows: list[Row]) -> str:
    results = {True: "met", False: "**missed**", None: ""}
    lines = [f"## {title}", "", "| Measure | Figure | Target | Result |", "|---|---|---|---|"]
    lines += [
        f"| {row.measure} | {row.shown} | {row.target} | {results[row.met]} |" for row in rows
    ]
    return "\n".join(lines) + "\n"
