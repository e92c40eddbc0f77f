"""How far a subscriber has come, and the file that keeps it.

The file's first line is the whole position. Each further line is one step on from there, so that
a verdict costs the same however many alerts fire. The steps are merged once they outgrow that line.
"""

import os
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from msgspec import DecodeError, Struct, json

from bluffwatch.schemas.outputs import Verdict
from bluffwatch.subscriber.seen import Mark, Seen
from bluffwatch.subscriber.standing import Standing, apply
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.files import atomic_write

PLACE_FORMAT = 2
_LEAST_STEP_BYTES = 64 * 1024


class _Format(Struct):
    format: int


class _Whole(_Format):
    source: str
    cursor: str | None
    latest: dict[str, Mark]
    pending: list[Verdict]
    firing: list[Verdict]


class _Step(Struct):
    cursor: str | None = None
    added: list[Verdict] = []
    handled: int = 0


class Place:
    def __init__(self, source: str, path: Path | None) -> None:
        """`source` names the transport. A cursor saved by another is dropped; the rest is kept."""
        self._source = source
        self._path = path
        self.cursor: str | None = None
        self.seen = Seen()
        # Fetched, and not yet handled.
        self.pending: deque[Verdict] = deque()
        # By alert id, as of the last verdict handed out.
        self.firing: dict[str, Verdict] = {}
        self._step = _Step()
        # How many bytes of steps the file may yet take. At 0 it is written whole.
        self._room = 0
        if path is not None and path.exists():
            self._load(path)

    def add(self, verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            if self.seen.is_new(verdict):
                self.seen.add(verdict)
                self.pending.append(verdict)
                self._step.added.append(verdict)

    def begin_again(self, standing: Standing) -> None:
        """Queue the differences from what fires now. Nothing may be pending."""
        self.pending.extend(standing.differences(self.firing))
        changing = {verdict.alert_id for verdict in self.pending}
        for name, verdict in standing.firing.items():
            if name not in changing:
                self.firing[name] = verdict
        self.seen, self._room = standing.seen, 0

    def hand_out(self) -> Verdict:
        """The next verdict. It stays pending until it is `handled`."""
        apply(self.firing, self.pending[0])
        return self.pending[0]

    def handled(self) -> None:
        apply(self.firing, self.pending.popleft())
        self._step.handled += 1

    def save(self, *, whole: bool = False) -> None:
        step, self._step = self._step, _Step()
        if self._path is None:
            return
        step.cursor = self.cursor
        line = b"\n" + json.encode(step)
        # Until this save has succeeded, the file may end in half a step.
        room, self._room = self._room - len(line), 0
        if whole or room < 0 or not self._path.exists():
            room = max(self._write_whole(self._path), _LEAST_STEP_BYTES)
        else:
            with self._path.open("ab") as file:
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        self._room = room

    def _write_whole(self, path: Path) -> int:
        pending, firing = list(self.pending), list(self.firing.values())
        whole = _Whole(PLACE_FORMAT, self._source, self.cursor, self.seen.latest, pending, firing)
        with atomic_write(path, mode=0o666) as file:
            return file.write(json.encode(whole))

    def _load(self, path: Path) -> None:
        first, *steps = path.read_bytes().rstrip().split(b"\n")
        try:
            if json.decode(first, type=_Format).format > PLACE_FORMAT:
                raise Failure(f"{path} was written by a newer release: upgrade")
            whole = json.decode(first, type=_Whole)
        except (DecodeError, UnicodeDecodeError) as error:
            raise Failure(
                f"{path} is not a subscriber's position ({error}): delete it to start afresh"
            ) from None
        self.cursor, self.seen = whole.cursor, Seen(whole.latest)
        self.pending = deque(whole.pending)
        self.firing = {verdict.alert_id: verdict for verdict in whole.firing}
        for line in steps:
            try:
                step = json.decode(line, type=_Step)
            except (DecodeError, UnicodeDecodeError):
                break  # A crash cut it short, so its verdicts come again.
            self.cursor = step.cursor
            self.add(step.added)
            for _ in range(min(step.handled, len(self.pending))):
                self.handled()
        if whole.source != self._source:
            self.cursor = None
