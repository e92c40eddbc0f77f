"""A snapshot stands in for the part of the ledger that it covers."""

import asyncio
import gzip
from datetime import UTC, datetime

import pytest
from msgspec import structs

from bluffwatch.streams.base.errors import LedgerError
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.workers.backend.state import PartitionCopy
from bluffwatch.workers.cluster.kafka.reading import LedgerCut, read_ledger, topic_bounds
from bluffwatch.workers.cluster.snapshot_file import Metadata, read_snapshot, write_snapshot
from bluffwatch.workers.cluster.snapshots import restore_snapshot, take_snapshot
from tests.support.worker import drain, play, stored_peers

METADATA = Metadata(
    format=1, prefix="p", partitions=2, ledger_id="id", taken_at=datetime(2026, 1, 1, tzinfo=UTC)
)
COPIES = [
    PartitionCopy(0, "id", 7, None, {"ann": b"\0"}, {f"c{n}": b"%d" % n for n in range(25_000)}),
    PartitionCopy(1, "id", 0, None, {}, {}),
]
FORMAT_1 = (
    "626c756666776174636820736e617073686f740a0000003a85a6666f726d617401a6707265666978a170aa706172"
    "746974696f6e7301a96c65646765725f6964a26964a874616b656e5f6174d6ff6955b9000000003185a66f666673"
    "657407a6686561646572c40168a5706565727381a161c40131a563656c6c7381a163c40132a46c617374c3"
)


def test_a_cut_ledger_is_refused_until_a_snapshot_is_restored(cluster):
    settings, older, newer = cluster.settings, cluster.folder / "older", cluster.folder / "newer"
    cluster.create_topics()
    play(cluster, 0, 20)
    drain(cluster)
    asyncio.run(take_snapshot(settings, older, trim=False))
    play(cluster, 20, 50)
    drain(cluster)
    assert "4 peers in 2 partitions" in cluster.run("snapshot", newer, "--trim").stdout
    starts = {n: first for n, (first, _) in asyncio.run(topic_bounds(settings, "ledger")).items()}
    assert starts == {copy.partition: copy.offset for copy in read_snapshot(newer)}
    play(cluster, 50, 100)
    drain(cluster)
    peers, assessments = stored_peers(cluster), len(cluster.records("assessments"))
    cluster.wipe_redis()

    with pytest.raises(LedgerError, match="the ledger was trimmed, so run `bluffwatch restore`"):
        drain(cluster)
    with pytest.raises(LedgerCut):
        asyncio.run(anext(read_ledger(settings, 0)))
    with pytest.raises(Failure, match="the ledger cannot continue this snapshot"):
        asyncio.run(restore_snapshot(settings, older))
    with pytest.raises(Unavailable, match=r"being rebuilt|lacks partition"):
        asyncio.run(take_snapshot(settings, newer, trim=True))

    assert "Restored 4 peers" in cluster.run("restore", newer).stdout
    with pytest.raises(Unavailable, match="being rebuilt"):
        stored_peers(cluster)
    drain(cluster)
    assert stored_peers(cluster) == peers
    assert len(cluster.records("assessments")) == assessments
    assert sorted(each.name for each in cluster.folder.iterdir()) == ["newer", "older"]


def test_a_snapshot_of_another_ledger_is_refused(cluster):
    cluster.create_topics()
    write_snapshot(path := cluster.folder / "foreign", METADATA, COPIES)

    with pytest.raises(Failure, match=r"belongs to the ledger p\.ledger"):
        asyncio.run(restore_snapshot(cluster.settings, path))


def test_the_file_gives_back_what_was_put_in_and_is_private(tmp_path):
    write_snapshot(path := tmp_path / "snapshot", METADATA, COPIES)

    assert list(read_snapshot(path)) == COPIES
    assert path.stat().st_mode & 0o077 == 0
    path.chmod(0o644)
    write_snapshot(path, METADATA, COPIES)
    assert path.stat().st_mode & 0o077 == 0


def test_a_file_of_format_1_can_be_read(tmp_path):
    (path := tmp_path / "snapshot").write_bytes(gzip.compress(bytes.fromhex(FORMAT_1)))

    assert list(read_snapshot(path)) == [PartitionCopy(0, "id", 7, b"h", {"a": b"1"}, {"c": b"2"})]


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda data: b"", "not a bluffwatch snapshot"),
        (lambda data: b"peer,confidence\n", "not a bluffwatch snapshot"),
        (lambda data: gzip.compress(b"peer,confidence\n"), "not a bluffwatch snapshot"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "damaged"),
        (lambda data: gzip.compress(gzip.decompress(data)[:-50]), "damaged"),
        (lambda data: data + data, "damaged"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, harm, message):
    write_snapshot(path := tmp_path / "snapshot", METADATA, COPIES)
    path.write_bytes(harm(path.read_bytes()))

    with pytest.raises(Failure, match=message):
        list(read_snapshot(path))


def test_a_newer_format_and_a_missing_folder_are_named(tmp_path):
    write_snapshot(path := tmp_path / "snapshot", structs.replace(METADATA, format=2), COPIES)

    with pytest.raises(Failure, match=r"format 2.*upgrade"):
        list(read_snapshot(path))
    with pytest.raises(Failure, match=r"cannot write .*No such file"):
        write_snapshot(tmp_path / "absent" / "snapshot", METADATA, COPIES)
