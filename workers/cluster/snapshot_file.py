"""The snapshot file: gzip over a signature line and length-prefixed msgpack frames.

The frames are the metadata, and then each partition in order, in one or more pieces.
"""

import gzip
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from bluffwatch.streams.intake.checkpoints import Piece, in_pieces
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.files import atomic_write
from bluffwatch.workers.backend.state import PartitionCopy

SNAPSHOT_FORMAT = 1
_SIGNATURE = b"bluffwatch snapshot\n"
_LENGTH = struct.Struct(">I")


class Metadata(Struct, kw_only=True):
    format: int = SNAPSHOT_FORMAT
    prefix: str
    partitions: int
    ledger_id: str
    taken_at: datetime


class _Versioned(Struct):
    format: int


def write_snapshot(path: Path, metadata: Metadata, copies: Iterable[PartitionCopy]) -> None:
    """The file appears, readable by its owner alone, only once it is whole and on disk."""
    try:
        with atomic_write(path) as draft, gzip.GzipFile("", "wb", 3, draft, mtime=0) as stream:
            Path(draft.name).chmod(0o600)  # Even if the file that it replaces was not private.
            stream.write(_SIGNATURE + _frame(metadata))
            for copy in copies:
                pieces = in_pieces(copy.offset, copy.header, copy.peers.items(), copy.cells.items())
                stream.writelines(map(_frame, pieces))
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}") from None


def _frame(value: Struct) -> bytes:
    packed = msgpack.encode(value)
    return _LENGTH.pack(len(packed)) + packed


def read_metadata(path: Path) -> Metadata:
    with _opened(path) as (metadata, _):
        return metadata


def read_snapshot(path: Path) -> Iterator[PartitionCopy]:
    """Each partition in turn. The checksum is at the end, so trust none until all are read."""
    ledger_id = read_metadata(path).ledger_id
    peers: dict[str, bytes] = {}
    cells: dict[str, bytes] = {}
    for partition, piece in read_pieces(path):
        peers |= piece.peers
        cells |= piece.cells
        if piece.last:
            yield PartitionCopy(partition, ledger_id, piece.offset, piece.header, peers, cells)
            peers, cells = {}, {}


def read_pieces(path: Path) -> Iterator[tuple[int, Piece]]:
    """The same, a piece at a time, each with its partition's number."""
    with _opened(path) as (metadata, stream):
        for partition in range(metadata.partitions):
            piece = None
            while not (piece and piece.last):
                piece = msgpack.decode(_read_frame(stream), type=Piece)
                yield partition, piece
        if stream.read(1):
            raise DecodeError("it goes on past its last partition")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Metadata, gzip.GzipFile]]:
    try:
        with path.open("rb") as file, gzip.GzipFile(fileobj=file) as stream:
            if file.peek(2)[:2] != b"\x1f\x8b" or stream.read(len(_SIGNATURE)) != _SIGNATURE:
                raise Failure(f"{path} is not a bluffwatch snapshot")
            first = _read_frame(stream)
            if (version := msgpack.decode(first, type=_Versioned).format) > SNAPSHOT_FORMAT:
                raise Failure(
                    f"{path} has format {version}; this release reads {SNAPSHOT_FORMAT}: upgrade"
                )
            yield msgpack.decode(first, type=Metadata), stream
    except (gzip.BadGzipFile, zlib.error, EOFError, DecodeError, UnicodeDecodeError) as error:
        raise Failure(f"the snapshot {path} is damaged: {error}") from None
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}") from None


def _read_frame(stream: gzip.GzipFile) -> bytes:
    return _read_exactly(stream, _LENGTH.unpack(_read_exactly(stream, _LENGTH.size))[0])


def _read_exactly(stream: gzip.GzipFile, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError("it ends too soon")
    return data
