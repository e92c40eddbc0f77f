"""The tables of docs/metrics.md. `python -m bluffwatch.workers.metrics.manual FILE` renews them."""

import sys
from pathlib import Path

from bluffwatch.workers.metrics import catalogue

MARK = (
    "<!-- The rest is written by: python -m bluffwatch.workers.metrics.manual docs/metrics.md -->"
)
_SECTIONS = {
    "Pipeline": catalogue.PIPELINE,
    "Fleet": catalogue.FLEET,
    "Peers": catalogue.PEER,
    "Notifier": catalogue.NOTIFIER,
}


def renewed(page: str) -> str:
    lines = [page.partition(MARK)[0] + MARK]
    for title, section in _SECTIONS.items():
        lines += [
            "",
            f"## {title}",
            "",
            "| Metric | Type | Labels | Meaning |",
            "|---|---|---|---|",
        ]
        for metric in section:
            labels = ", ".join(f"`{label}`" for label in metric.labels)
            lines.append(f"| `{metric.name}` | {metric.type} | {labels} | {metric.about} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(renewed(path.read_text(encoding="utf-8")), encoding="utf-8")
