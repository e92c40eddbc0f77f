"""The way back into step, for a reader whose cursor names a history that no longer exists.

The reader learns what fires now, compares that with the alerts that it holds, and hands on the
differences as verdicts. The subscriber and the notifier both do it this way.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any
from uuid import uuid4

from msgspec import ValidationError, json, to_builtins

from bluffwatch.schemas.outputs import Verdict
from bluffwatch.schemas.receipts import canonical_json, seal
from bluffwatch.schemas.reports.peers import PeerAlerts
from bluffwatch.subscriber.seen import Seen

# A status of a later release neither starts nor ends an alert.
ENDS = ("resolved", "retracted")

_NOT_ON_RECORD = {
    "status": "resolved",
    "verdict": "NOT_ON_RECORD",
    "directive": "PROCEED",
    "message": "The record has been restored, rebuilt or replaced, and no longer holds this alert.",
    "evidence": {},
}


_said = attrgetter("severity", "verdict", "pattern", "directive", "team", "acknowledged")


def read_record(data: bytes) -> Verdict | PeerAlerts:
    """A record of the verdict log. After an upgrade, a cluster restates its alerts there."""
    try:
        return json.decode(data, type=Verdict)
    except ValidationError:
        if "alerts" not in json.decode(data, type=dict[str, Any]):
            raise
    return json.decode(data, type=PeerAlerts)


def apply(firing: dict[str, Verdict], verdict: Verdict) -> None:
    if verdict.status == "firing":
        firing[verdict.alert_id] = verdict
    elif verdict.status in ENDS:
        firing.pop(verdict.alert_id, None)


class Standing:
    """What fires now, from a log that is read from its start, or from `/v1/alerts`."""

    def __init__(self, held: Collection[str]) -> None:
        """`held` are the ids of the alerts that the reader has been told are firing."""
        self.seen = Seen()
        # False where the log's start is gone, so that an alert which it never names may yet fire.
        self.is_whole = True
        self._held = held
        self._by_peer: dict[str, dict[str, Verdict]] = {}
        self._ends: dict[str, Verdict] = {}
        self._restated: set[str] = set()

    @property
    def firing(self) -> dict[str, Verdict]:
        return {name: each for peer in self._by_peer.values() for name, each in peer.items()}

    def add(self, record: Verdict | PeerAlerts) -> None:
        if isinstance(record, PeerAlerts):
            self._by_peer[record.peer_id] = {each.alert_id: each for each in record.alerts}
            self.seen.latest[record.peer_id] = (record.epoch, record.seq)
            self._restated.add(record.peer_id)
            return
        self.add_end(record)
        if self.seen.is_new(record):
            self.seen.add(record)
            apply(self._by_peer.setdefault(record.peer_id, {}), record)

    def add_end(self, verdict: Verdict) -> None:
        """Keep the published end of a held alert, since it says why the alert ended."""
        if verdict.status in ENDS and verdict.alert_id in self._held:
            self._ends[verdict.alert_id] = verdict

    def replace(self, peers: Iterable[PeerAlerts]) -> None:
        """Take the stored state's word for what fires, over the log's."""
        self.seen, self._by_peer, self.is_whole = Seen(), {}, True
        for peer in peers:
            self.add(peer)

    def differences(self, held: Mapping[str, Verdict]) -> list[Verdict]:
        """The starts and changes that the reader has missed, and then the ends."""
        firing = self.firing
        starts = [
            verdict
            for name, verdict in firing.items()
            if name not in held or _has_changed(held[name], verdict)
        ]
        starts.sort(key=lambda verdict: (verdict.at, verdict.seq))
        gone = (verdict for name, verdict in held.items() if name not in firing)
        return starts + [self._end_of(verdict) for verdict in gone if self._has_ended(verdict)]

    def _has_ended(self, held: Verdict) -> bool:
        return self.is_whole or held.alert_id in self._ends or held.peer_id in self._restated

    def _end_of(self, held: Verdict) -> Verdict:
        """A handler may release a peer when `firing` is 0, so that count must be today's."""
        end = self._ends.get(held.alert_id)
        count = len(self._by_peer.get((end or held).peer_id, ()))
        if end is not None and end.firing == count:
            return end
        members = to_builtins(end or held) | {"verdict_id": uuid4().hex, "firing": count}
        if end is None:
            members |= _NOT_ON_RECORD | {"at": datetime.now(UTC).replace(microsecond=0)}
        del members["manifest_digest"]
        return json.decode(seal(canonical_json(members)), type=Verdict)


def _has_changed(held: Verdict, now: Verdict) -> bool:
    return held.verdict_id != now.verdict_id and _said(held) != _said(now)
