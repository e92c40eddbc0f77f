"""Settled claims as flat rows, for a warehouse."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from typing import Any

from msgspec import json, msgpack, structs

from bluffwatch.schemas.events import VoidWindow
from bluffwatch.schemas.exports import SettledClaim
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.stored_claim import CLAIM, SETTLED, StoredClaim
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.fold.repair import window_of
from bluffwatch.streams.fold.reports import receipt
from bluffwatch.streams.intake.ledger import Entry, LedgerRecord
from bluffwatch.workers.audit.scratch import ScratchPartition

_VOIDS_REMEMBERED = 1000
_FROM_RECEIPT = [
    name for name in SettledClaim.__struct_fields__ if name not in ("team", "actor", "reason")
]
_unpack = msgpack.Decoder(SettledClaim).decode


class _ChangedCells(dict[str, Any]):
    """Keeps hold of the claims that change, as the fold may delete one before it is stored."""

    def __init__(self) -> None:
        # By cell and time, since an id can be used again once it has been deleted.
        self.claims: dict[tuple[str, int], StoredClaim] = {}

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        if type(value) is StoredClaim:
            self.claims[key, value.time] = value


class ClaimLines:
    """Each claim that was settled or corrected past the cursor, once, as it last stood."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._changed = _ChangedCells()
        self._voids: deque[tuple[int, VoidWindow]] = deque(maxlen=_VOIDS_REMEMBERED)
        # It stands in for every peer: a settled claim's receipt needs only the name.
        self._peer = Peer("")
        db.execute(
            "CREATE TABLE rows (time INTEGER, key BLOB, row BLOB, PRIMARY KEY (time, key)) "
            "WITHOUT ROWID"
        )

    def begin(self, fold: Fold) -> None:
        self._changed.update(fold.cells.changed)
        fold.cells.changed = self._changed
        self._voids.clear()

    def take(
        self, record: LedgerRecord, accepted: list[Entry], refused: list[Entry], is_new: bool
    ) -> None:
        self._voids += ((time, each) for _, _, time, each in accepted if type(each) is VoidWindow)

    def before_storing(self, stored: ScratchPartition, is_new: bool) -> None:
        claims, self._changed.claims = self._changed.claims, {}
        for (key, time), claim in claims.items() if is_new else ():
            if (row := self._row(key, claim)) is None:
                continue
            # Much in a claim's cell is secret, such as its draw, so only a new row is news.
            [old] = stored.cells([key])
            if old is None or self._row(key, CLAIM.decode(old)) != row:
                insert = "INSERT OR REPLACE INTO rows VALUES (?, ?, ?)"
                self._db.execute(insert, (time, key.encode(), msgpack.encode(row)))

    def in_order(self, policy: Policy) -> Iterator[tuple[str | None, bytes]]:
        for (packed,) in self._db.execute("SELECT row FROM rows ORDER BY time, key"):
            row = _unpack(packed)
            row.team = policy.team_of(row.peer_id)
            yield row.peer_id, json.encode(row) + b"\n"

    def _row(self, key: str, claim: StoredClaim) -> SettledClaim | None:
        if claim.page != SETTLED:
            return None
        self._peer.peer_id, _, claim_id = key[1:].partition("\0")
        told = receipt(self._peer, claim_id, claim)
        void = self._void_of(told.peer_id, claim)
        return SettledClaim(
            team=None,
            actor=void.actor if void else None,
            reason=void.reason if void else None,
            **{name: getattr(told, name) for name in _FROM_RECEIPT},
        )

    def _void_of(self, peer_id: str, claim: StoredClaim) -> VoidWindow | None:
        """The first that came after the claim's outcome, and covers it."""
        if claim.ruling is None or not claim.ruling.withdrawn:
            return None
        ruling = structs.replace(claim.ruling, withdrawn=False)
        for time, void in self._voids:
            covers = void.peer_id in (None, peer_id) and void.domain in (None, claim.domain)
            if covers and time >= ruling.came and window_of(void).holds(ruling):
                return void
        return None
