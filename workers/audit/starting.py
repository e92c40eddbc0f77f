"""The state from which a partition's ledger is folded again, and the offset that it stands at."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from bluffwatch.streams.fold.header import decode_header
from bluffwatch.streams.intake.checkpoints import CheckpointFinder, CheckpointReader, Piece
from bluffwatch.streams.intake.ledger import LEDGER_FORMAT
from bluffwatch.transport.errors import Failure
from bluffwatch.workers.backend.backend import DirectBackend
from bluffwatch.workers.backend.memory import MemoryPartition
from bluffwatch.workers.cluster.backend import ClusterBackend
from bluffwatch.workers.cluster.kafka.topics import LEDGER
from bluffwatch.workers.cluster.snapshot_file import read_metadata, read_pieces
from bluffwatch.workers.embedded.backend import EmbeddedBackend

Start = tuple[MemoryPartition, int]


def earliest_pieces(
    backend: DirectBackend, snapshot: Path | None, partition: int
) -> Iterator[Piece]:
    """What stands in for the ledger's beginning, if that was trimmed."""
    if isinstance(backend, EmbeddedBackend):
        yield from backend.checkpoint() if backend.is_trimmed else ()
    elif snapshot is not None:
        if partition >= read_metadata(snapshot).partitions:
            raise Failure(f"{snapshot} has no partition {partition}: it is of another deployment")
        yield from (piece for number, piece in read_pieces(snapshot) if number == partition)


def ledger_ends(backend: DirectBackend) -> Sequence[int]:
    """Where each partition ends now."""
    if isinstance(backend, ClusterBackend):
        return backend.run(backend.bounds(LEDGER)).end.offsets
    assert isinstance(backend, EmbeddedBackend)
    return [backend.ledger_end]


def exact_start(backend: DirectBackend, snapshot: Path | None, partition: int) -> Start:
    """One from which today's fold gives the stored state: after an upgrade, its checkpoint."""
    if isinstance(backend, EmbeddedBackend):
        return _joined(backend.checkpoint())
    stored, start = _joined(earliest_pieces(backend, snapshot, partition))
    if stored.header is not None and not decode_header(stored.header).needs_migration:
        return stored, start
    finder, is_old = CheckpointFinder(), stored.header is not None
    for records in backend.ledger(partition, start, None):
        is_old = is_old or any(record.format < LEDGER_FORMAT for record in records)
        if not is_old:
            break
        finder.take(records)
    if finder.name is None:
        return stored, start
    reader, batches = CheckpointReader(finder.name), backend.ledger(partition, start, None)
    return _joined(piece for records in batches for piece in reader.take(records))


def _joined(pieces: Iterable[Piece]) -> Start:
    stored, offset = MemoryPartition(), 0
    for piece in pieces:
        stored.peers |= piece.peers
        stored.cells |= piece.cells
        stored.header, offset = piece.header, piece.offset
    return stored, offset
