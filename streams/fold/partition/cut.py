"""The changes up to one point in the ledger, packed a peer at a time while the fold goes on."""

from msgspec import Raw, msgpack

from bluffwatch.streams.base.cells import Cells
from bluffwatch.streams.fold.header import Header
from bluffwatch.streams.fold.partition.listing import listing_key, nonzero, relist
from bluffwatch.streams.fold.peer import Peer, encode_peer

_fields = msgpack.Decoder(dict[str, Raw]).decode


class Cut:
    """It packs the header and the cells at once. A `waiting` peer must not change until `pack`."""

    def __init__(
        self,
        header: Header,
        cells: Cells,
        unlisted: dict[str, Peer],
        listed: dict[str, Peer],
        packed: dict[str, bytes | None],
    ) -> None:
        self._listings = cells.copy([listing_key(peer_id) for peer_id in unlisted])
        self._unlisted = set(unlisted)
        self._policy = header.policy
        self._header = msgpack.encode(header)
        self._counts = dict(header.counts)
        self.waiting = listed | unlisted
        self.peers = packed
        self.cells = cells.take_changes()
        cells.assume_stored(self.cells)

    def pack(self, peer_id: str) -> Peer:
        peer = self.waiting[peer_id]
        if peer_id in self._unlisted:
            relist(peer, self._policy, self._listings, self._counts)
        self.peers[peer_id] = pack_peer(peer)
        return self.waiting.pop(peer_id)

    def hand_back(self, header: Header, cells: Cells) -> None:
        """Once no peer waits: let the fold see the listings, the indexes and the counts."""
        listings = self._listings.take_changes()
        self.cells |= listings
        cells.assume_stored(listings)
        self._counts = nonzero(self._counts)
        header.counts = dict(self._counts)

    def header(self, awaits_tick: bool) -> tuple[bytes, bool]:
        """The packed header, and its `grace_pending`."""
        grace_pending = awaits_tick or "grace" in self._counts
        fields = {**_fields(self._header), "grace_pending": grace_pending, "counts": self._counts}
        return msgpack.encode(fields), grace_pending


def pack_peer(peer: Peer) -> bytes | None:
    return None if peer.is_gone else encode_peer(peer)
