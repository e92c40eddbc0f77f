"""Logs of Inspect AI: the `.eval` archive, and the same log as one JSON document."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from bluffwatch.transport.errors import Failure
from bluffwatch.workers.readers.base.batch import quoted
from bluffwatch.workers.readers.base.options import ReadOptions
from bluffwatch.workers.readers.base.source import Source
from bluffwatch.workers.readers.evals.archive import open_archive
from bluffwatch.workers.readers.evals.samples import answered, at
from bluffwatch.workers.readers.json_rows import parse
from bluffwatch.workers.readers.tables.records import Unreadable

# A run that has not finished has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(r"samples/(.*)_epoch_(\d{1,9})\.json", re.DOTALL)


def is_log(value: dict[str, Any]) -> bool:
    return "version" in value and isinstance(at(value, "eval", "task"), str)


def rows_of_json(
    source: Source, logs: Iterable[Any], options: ReadOptions, notes: list[str]
) -> Iterator[object]:
    for log in logs:
        if isinstance(log, Unreadable):
            yield log
            continue
        samples = at(log, "samples")
        yield from _rows(source, log, samples if isinstance(samples, list) else [], options, notes)


def rows_of_archive(source: Source, options: ReadOptions, notes: list[str]) -> Iterator[object]:
    with open_archive(source) as archive:
        header = next((name for name in _HEADERS if name in archive.members), None)
        if header is None:
            raise Failure(
                f"{source.name} is a workbook or a zip archive: save the sheet as CSV, or unpack it"
            )
        found = filter(None, map(_SAMPLE.fullmatch, archive.members))
        # In the order of the JSON log, and not that in which they happened to finish.
        in_order = sorted(found, key=lambda name: (int(name[2]), name[1].zfill(20)))
        names = [name[0] for name in in_order]
        archive.check_size(names)
        samples = (parse(archive.read(name)) for name in names)
        yield from _rows(source, parse(archive.read(header)), samples, options, notes)


def _rows(
    source: Source, log: Any, samples: Iterable[Any], options: ReadOptions, notes: list[str]
) -> Iterator[object]:
    task, model = at(log, "eval", "task"), at(log, "eval", "model")
    # A retry of a failed run keeps its task's id, and the samples that were done.
    run = at(log, "eval", "task_id") or at(log, "eval", "run_id")
    scorer = at(log, "results", "headline", "score") or at(log, "results", "scores", 0, "name")
    scorers: dict[str, None] = {}
    count = 0
    for count, sample in enumerate(samples, 1):  # noqa: B007
        if not isinstance(sample, dict):
            yield sample if isinstance(sample, Unreadable) else Unreadable("it is no sample")
            continue
        scores = sample["scores"] if isinstance(sample.get("scores"), dict) else {}
        values = {name: at(score, "value") for name, score in scores.items()}
        scorers |= dict.fromkeys(values) if len(scorers) < 20 else {}
        if values and not (isinstance(scorer, str) and scorer in scorers):
            scorer = next(iter(values))
        outcome = values.get(scorer) if values else None
        if isinstance(outcome, dict | list) and "outcome" not in options.columns:
            raise Failure(
                f"{source.name}: its score has several values, as in {quoted(str(outcome))}: "
                f"choose one with --map outcome=scores.{scorer}.NAME"
            )
        output = at(sample, "output", "completion")
        output = output or at(sample, "output", "choices", 0, "message", "content")
        row = answered(_without_reasoning(output), options)
        was_run = not (sample.get("error") or sample.get("invalidation"))
        chosen = options.columns.get("outcome", "").removeprefix("scores.") or str(scorer)
        yield row | {
            "peer": model,
            "domain": task,
            "question": f"{task}/{sample.get('id')}",
            "run": f"{run}/{sample.get('epoch')}",
            "outcome": outcome if was_run else "void",
            "resolver_kind": "model" if "model_graded" in chosen else None,
            "scores": values if was_run else dict.fromkeys(values or scorers, "void"),
            "metadata": sample.get("metadata"),
        }
    if not count:
        raise Failure(f"{source.name} is an Inspect log with no samples: run it with them logged")
    if len(scorers) > 1 and "outcome" not in options.columns:
        others = " or ".join(f"--map outcome=scores.{name}" for name in scorers if name != scorer)
        notes.append(f"the outcome is the score {quoted(str(scorer))}; for another, give {others}")


def _without_reasoning(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return "\n".join(text for part in content if isinstance(text := at(part, "text"), str))
