"""The commit to Redis is all or nothing, and only ever by the owner at the right offset."""

import asyncio
import threading

import pytest
from msgspec import msgpack

from bluffwatch.streams.base.cells import ENTRY
from bluffwatch.streams.base.errors import LedgerError
from bluffwatch.streams.base.steps import run_through
from bluffwatch.streams.fold.fold import Changes
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cluster.redis import layout
from bluffwatch.workers.cluster.redis.client import connect_redis
from bluffwatch.workers.cluster.redis.owner import Fenced, PartitionStore
from bluffwatch.workers.cluster.redis.reader import RedisState
from tests.services.fixtures import or_skip
from tests.services.redis import Redis

pytestmark = pytest.mark.services

FIRST = Changes(b"header 1", {"ann": b"1"}, {"cann\0a": b"\xff\x00", "cann\0b": b"b"})
SECOND = Changes(b"header 2", {"ann": b"2", "bob": b"1"}, {"cann\0a": None, "cbob\0a": b"a"})


class Place:
    def __init__(self, server):
        self.admin = server.client()
        self.settings = Settings(redis=server.url)
        self.keys = layout.keys_of(self.settings, 0)
        self.reader = RedisState(self.settings)

    def owner(self, published=0, ledger_end=0, settings=None):
        store = PartitionStore(self.settings, connect_redis(settings or self.settings), 0)
        store.claim("ledger-id", published, ledger_end)
        return store

    def owner_at_10(self):
        store = self.owner()
        store.commit(FIRST, 10, False)
        return store


@pytest.fixture
def place(tmp_path):
    with or_skip(), Redis(tmp_path) as server:
        yield Place(server)


def test_changes_of_any_size_are_stored_with_their_offset(place):
    store = place.owner_at_10()
    many = {f"cann\0{n}": b"%d" % n for n in range(25_001)}
    store.commit(Changes(b"h", {f"p{n}": b"x" for n in range(9001)}, many), 11, False)
    assert store.cells(["cann\0a", "cann\0none", *many]) == [b"\xff\x00", None, *many.values()]
    store.commit(Changes(b"last", {}, dict.fromkeys(many)), 12, True)

    copy = place.reader.copy(0)
    assert (copy.offset, copy.header, copy.cells) == (12, b"last", FIRST.cells)
    assert len(copy.peers) == 9002
    assert dict(place.reader.peers(0)) == copy.peers
    assert sorted(place.owner().peer_ids()) == sorted(copy.peers)
    assert place.reader.status(0).grace_pending


@pytest.mark.parametrize("harm", ["takeover", "rollback", "wipe"])
def test_a_former_owner_can_neither_write_nor_read(place, harm):
    store = place.owner_at_10()
    if harm == "takeover":
        place.owner()
    elif harm == "rollback":
        place.admin.hset(place.keys.state, layout.OFFSET, 4)
    else:
        place.admin.flushall()
    before = [place.admin.dump(key) for key in place.keys]

    for attempt in (
        store.check,
        lambda: store.cells(["x"]),
        lambda: store.commit(SECOND, 20, False),
    ):
        with pytest.raises(Fenced):
            attempt()
    assert [place.admin.dump(key) for key in place.keys] == before
    assert set(place.admin.keys()) <= {key.encode() for key in place.keys}


@pytest.mark.parametrize("has_landed", [False, True])
@pytest.mark.parametrize("harm", [None, "takeover", "rollback", "eviction"])
async def test_reads_go_on_during_a_commit_and_are_still_fenced(place, harm, has_landed):
    store, held, go_on = place.owner_at_10(), threading.Event(), threading.Event()
    send, bob = store._send, Changes(b"header 2", {"bob": b"1"}, {})

    def send_slowly(*arguments):
        if has_landed:
            send(*arguments)
        held.set()
        go_on.wait(10)
        send(*arguments)

    store._send = send_slowly
    writes = run_through(store.prepare(bob, False))
    committing = asyncio.ensure_future(store.commit_prepared(writes, 20))
    await asyncio.to_thread(held.wait)
    if harm is None:
        assert store.peers(["ann"]) == [b"1"]
        go_on.set()
        await committing
        assert store.offset == place.reader.copy(0).offset == 20
        return
    {
        "takeover": place.owner,
        "rollback": lambda: place.admin.hset(place.keys.state, layout.OFFSET, 4),
        "eviction": lambda: place.admin.delete(place.keys.peers),
    }[harm]()
    with pytest.raises(Fenced):
        store.peers(["ann"])
    go_on.set()
    with pytest.raises(Fenced):
        await committing
    assert store.offset == 10


def test_a_commit_that_is_sent_twice_succeeds_twice(place):
    store = place.owner_at_10()
    store.commit(SECOND, 20, False)
    copy = place.reader.copy(0)
    store.offset = 10

    store.commit(SECOND, 20, False)

    assert place.reader.copy(0) == copy


@pytest.mark.parametrize("room", [-200_000, 300_000])
def test_running_out_of_memory_never_leaves_half_a_commit(place, room):
    store = place.owner_at_10()
    before = place.reader.copy(0)
    large = Changes(b"h", {"bob": b"1"}, {"cann\0a": None} | {f"c{n}": b"x" for n in range(3000)})
    place.admin.config_set("maxmemory", place.admin.info("memory")["used_memory"] + room)

    try:
        store.commit(large, 20, False)
    except Unavailable as refusal:
        assert "out of memory" in str(refusal)
        place.admin.config_set("maxmemory", 0)
        assert place.reader.copy(0) == before
    else:
        assert room > 0
        place.admin.config_set("maxmemory", 0)
        assert len(place.reader.copy(0).cells) == 3001


@pytest.mark.parametrize("lacking", ["hdel", "hset", "hlen", "eval", "rename", "multi", "exec"])
def test_a_commit_without_a_permission_is_never_stored_in_part(place, lacking):
    place.owner_at_10()
    place.admin.execute_command("ACL", "SETUSER", "lame", "on", ">pw", "~*", "+@all")
    lame = Settings(redis=place.settings.redis, redis_username="lame", redis_password="pw")
    store = place.owner(settings=lame)
    place.admin.execute_command("ACL", "SETUSER", "lame", f"-{lacking}")

    with pytest.raises(Failure, match="denies access") as refusal:
        store.commit(SECOND, 20, False)

    assert "header 2" not in str(refusal.value)
    copy = place.reader.copy(0)
    # With no transaction around them, the steps still run, one after another.
    assert (copy.offset, copy.peers) == (
        (20, SECOND.peers) if lacking == "multi" else (10, FIRST.peers)
    )
    assert ("cann\0a" in copy.cells) == (copy.offset == 10)
    assert set(place.admin.keys()) <= {key.encode() for key in place.keys}


def test_a_redis_that_refuses_transactions_is_found_out_before_any_commit(place):
    place.admin.execute_command("ACL", "SETUSER", "lame", "on", ">pw", "~*", "+@all", "-multi")
    lame = Settings(redis=place.settings.redis, redis_username="lame", redis_password="pw")

    with pytest.raises(Failure, match=r"denies access.*multi"):
        place.owner(settings=lame)


def test_evicted_peers_do_not_look_like_a_clean_fleet(place):
    store = place.owner_at_10()
    place.admin.delete(place.keys.peers)

    for read in (place.reader.peers, place.reader.copy, lambda n: place.reader.peer(n, "ann")):
        with pytest.raises(Unavailable, match="lacks partition 0"):
            read(0)
    with pytest.raises(Fenced):
        store.commit(SECOND, 20, False)
    assert place.owner().offset == 0


def test_the_index_is_read_in_order_and_its_eviction_is_noticed(place):
    store = place.owner_at_10()
    store.commit(
        Changes(b"h", {"ann": None}, dict.fromkeys(["@é", "@b", "@a\0"], ENTRY)), 11, False
    )
    store.commit(Changes(b"h", {}, {"@b": None, "@c": ENTRY}), 12, False)

    assert store.scan("@", "A", 9) == place.reader.scan(0, "@", "A", 9) == ["@a\0", "@c", "@é"]
    assert (store.scan("@c", "@é", 9), store.scan("@", "A", 1)) == (["@c"], ["@a\0"])
    assert (place.reader.copy(0).peers, place.reader.copy(0).cells["@c"]) == ({}, ENTRY)
    place.admin.delete(place.keys.entries)
    with pytest.raises(Unavailable, match="lacks partition 0"):
        place.reader.scan(0, "@", "A", 9)
    with pytest.raises(Fenced):
        store.commit(SECOND, 20, False)
    assert place.owner().offset == 0


def test_a_large_peer_is_sent_as_a_patch_and_read_whole(place):
    def received():
        return place.admin.info("stats")["total_net_input_bytes"]

    store, first, second = place.owner(), *(msgpack.encode([bytes(50_000), n]) for n in (1, 2))
    store.commit(Changes(b"h", {"ann": first}, {}), 1, False)
    before = received()
    store.commit(Changes(b"h", {"ann": second}, {}), 2, False)

    assert received() - before < 5000
    copy, [piece] = place.reader.copy(0), store.pieces()
    assert copy.peers == piece.peers == dict(place.reader.peers(0)) == {"ann": second}
    assert (copy.cells, piece.cells, place.owner().peers(["ann"])) == ({}, {}, [second])


def test_readers_are_refused_until_old_state_has_caught_up(place):
    place.owner_at_10()
    place.owner(published=15, ledger_end=30).commit(SECOND, 20, False)
    # The next owner goes on with the same rebuild.
    store = place.owner(published=15, ledger_end=40)

    with pytest.raises(Unavailable, match="offset 20 of 30"):
        place.reader.header(0)
    store.commit(FIRST, 30, False)
    assert place.reader.header(0) == b"header 1"


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        (layout.FORMAT, layout.STORE_FORMAT + 1, "upgrade"),
        (layout.LEDGER_ID, "x", "another ledger"),
    ],
)
def test_foreign_state_is_refused_and_left_alone(place, field, value, message):
    place.owner_at_10()
    place.admin.hset(place.keys.state, field, value)
    before = place.admin.hgetall(place.keys.state)

    with pytest.raises(LedgerError, match=message):
        place.owner()
    assert place.admin.hgetall(place.keys.state) == before


def test_the_layout_of_format_2(place):
    place.owner_at_10()

    state = place.admin.hgetall("bluffwatch:{0}:state")
    assert state.pop(b"#owner")
    assert state == {
        b"#format": b"2",
        b"#entries": b"0",
        b"#ledger": b"ledger-id",
        b"#offset": b"10",
        b"#ready": b"0",
        b"#peers": b"1",
        b"#grace": b"0",
        b"#header": b"header 1",
        b"cann\0a": b"\xff\x00",
        b"cann\0b": b"b",
    }
    assert place.admin.hgetall("bluffwatch:{0}:peers") == {b"ann": b"1"}
    assert layout.Deployment(2, {"b": "2", "a": "1"}).encode() == (
        b'{"partitions":2,"topic_ids":{"a":"1","b":"2"}}'
    )
