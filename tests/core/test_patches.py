"""A stored record and its patch give back the bytes that the fold packed."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack

from bluffwatch.streams.base.cells import cells_in
from bluffwatch.streams.fold.partition import patches
from bluffwatch.streams.fold.partition.patches import PATCH, Patcher, patched, read_peers
from tests.support.server import bluffing, claim, resolution
from tests.support.timeline import Timeline

PADDING = bytes(2 * patches.LARGE_BYTES)
KEYS = st.sampled_from(["a", "b", "c", 1, 2])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 2**40, "", "x" * 500, b"y" * 500]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


class Store:
    def __init__(self):
        self.patcher, self.records, self.cells = Patcher(), {}, {}

    def write(self, packed):
        """Returns the number of bytes written."""
        written = self.patcher.split({"ann": packed})
        self.records |= written[0]
        self.cells |= written[1]
        assert read_peers(cells_in(self.records), cells_in(self.cells), ["ann"]) == [packed]
        return sum(len(value or b"") for each in written for value in each.values())


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.none() | VALUES, min_size=2, max_size=5))
def test_any_value_comes_back_after_any_other(values):
    store = Store()
    for value in values:
        store.write(None if value is None else msgpack.encode([PADDING, value]))


def test_a_large_peers_commit_writes_a_small_part_of_it():
    line, store = Timeline(), Store()
    line.send(*bluffing("ann"))
    for n in range(400):
        line.play("ann", 0.3 + n % 40 / 60, [n % 3 > 0], domain=f"d{n % 30}")
    sizes = []
    for n in range(4):
        line.send(claim("ann", f"more-{n}", 0.7, domain="d1"), resolution("ann", f"more-{n}", True))
        line.store()
        sizes.append(store.write(line.state.peer(0, "ann")))
    assert sizes[0] > patches.LARGE_BYTES
    assert max(sizes[1:]) < sizes[0] / 3


def test_a_peer_that_changes_throughout_is_written_whole_for_a_while():
    store = Store()
    busy = [store.write(msgpack.encode([bytes([n]) * len(PADDING), 0])) for n in (1, 0)]
    calm = [store.write(msgpack.encode([PADDING, n])) for n in range(40)]
    assert min(busy + calm[:30]) > len(PADDING)
    assert max(calm[30:]) < 100


def test_a_patch_is_not_laid_over_a_later_record_and_a_damaged_one_shows():
    store = Store()
    first, second, later = (msgpack.encode([PADDING, n]) for n in range(3))
    store.write(first)
    store.write(second)
    patch = store.cells[PATCH + "ann"]
    assert (patched(later, patch), patched(first, patch[:-1])) == (later, b"")


@pytest.mark.parametrize("array_like", [True, False])
def test_a_struct_that_omits_its_defaults_comes_back_with_its_own_header(array_like):
    fields = [(f"f{number}", bytes, b"") for number in range(20)]
    wide = msgspec.defstruct("Wide", fields, array_like=array_like, omit_defaults=True)
    old, new = (msgspec.msgpack.encode([wide(PADDING, value)]) for value in (b"a", b"b"))
    patcher = Patcher()
    patcher.split({"p": old})
    records, cells = patcher.split({"p": new})
    assert patched(records.get("p", old), cells[PATCH + "p"]) == new
