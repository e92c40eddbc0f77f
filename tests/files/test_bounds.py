"""A small file that stands for a huge one is refused before the work."""

import gzip
import json
import struct
import subprocess
import sys

import pytest

from bluffwatch.transport.errors import Failure
from bluffwatch.workers.readers.base import source
from bluffwatch.workers.readers.evals import archive as archives
from bluffwatch.workers.readers.evals.junit import read_reports
from tests.support.files import archive, read, run, write
from tests.support.oversized import LONG_HEADERS, empty_objects, empty_spans, on_linux, zeros, zstd

MEASURED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from bluffwatch.workers.cli.main import main
try:
    main()
finally:
    print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


def packed(start, middle, millions):
    return gzip.compress(start) + gzip.compress(middle * 10**6) * millions


def cloud_event():
    envelope = json.dumps(LONG_HEADERS | {"data": [{}] * 100_000})
    return f"{envelope}\n".encode()


@on_linux
@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("bomb.jsonl.gz", empty_objects, "4,000,000 commas and brackets"),
        ("bomb.pb.gz", empty_spans, "400,000 spans"),
        ("bomb.json", lambda: zeros(980_000), "100,000 rejections and no event"),
        ("bomb.json.gz", lambda: gzip.compress(zeros(60_000_000), 1), "4,000,000 commas"),
        ("bomb.json.zst", lambda: zstd(zeros(60_000_000)), "zstd"),
        ("bomb.jsonl", cloud_event, "the limit is 65536"),
    ],
)
def test_replay_refuses_each_oversized_input_under_a_cap(tmp_path, name, make, message):
    command = [sys.executable, "-c", MEASURED, "replay", write(tmp_path, make(), name)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr[-500:]
    assert int(result.stdout.split()[-1]) < 200 * 1024


@pytest.mark.parametrize(
    ("start", "middle", "millions", "message"),
    [
        (b"[\n", b"{},\n", 3, "a document of more than 4,000,000"),
        (b'{"a":', b"[", 5, "a line of more than 4,000,000"),
        (b"peer,confidence\n", b",", 5, "a line of more than 4,000,000"),
        (b"peer,confidence\n", b"a", 68, "a line of more than 64 MiB"),
        (b"", b'{"a":1}\n', 1, "no column for peer"),
    ],
)
def test_its_siblings(tmp_path, start, middle, millions, message):
    with pytest.raises(Failure, match=message):
        read(write(tmp_path, packed(start, middle, millions), "bomb.gz"))


def test_a_flood_of_bad_lines_is_not_read_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr("bluffwatch.workers.offline.file_run.MAX_REJECTED_FIRST", 1000)
    result = run("replay", write(tmp_path, packed(b"", b"{}\n", 1), "bomb.jsonl.gz"))
    assert (result.status, "1,000 rejections and no event" in result.err) == (1, True)


def test_packing_and_members_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 2**20)
    members = {"header.json": b"{}", "samples/1_epoch_1.json": b" " * 2**21}
    for content in (packed(b"peer,confidence", b"\n", 2), archive(members)):
        with pytest.raises(Failure, match="200 times its size"):
            read(write(tmp_path, content, "bomb"))
    monkeypatch.setattr(archives, "MAX_MEMBERS", 1)
    with pytest.raises(Failure, match="more than 1 files"):
        read(write(tmp_path, archive(members), "bomb"))


@pytest.mark.parametrize("with_zstd", [False, True])
def test_a_member_is_bounded_whatever_size_it_states(tmp_path, with_zstd):
    bomb = bytearray(archive({"header.json": b" " * (2**26 + 9)}, with_zstd=with_zstd))
    with pytest.raises(Failure, match="more than 64 MiB"):
        read(write(tmp_path, bytes(bomb), "bomb.eval"))
    struct.pack_into("<I", bomb, bomb.rindex(b"header.json") - 22, 10)
    with pytest.raises(Failure, match="damaged"):
        read(write(tmp_path, bytes(bomb), "bomb.eval"))


def test_deep_and_wide_rows_cost_only_their_depths(tmp_path):
    start = '{"peer":"a","confidence":1,"more":'
    wide = "{" + ",".join(f'"k{n}":1' for n in range(5000)) + "}"
    rows = (start + more + "}" for more in ("[" * 500 + "]" * 500, "[" * 9000 + "]" * 9000, wide))
    result = read(write(tmp_path, "\n".join(rows), "rows.jsonl"))
    assert (result.places, result.rejected) == ([1, 3], [(2, "malformed")])


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ('<!DOCTYPE t [<!ENTITY a "b">]><testsuite>&a;</testsuite>', "DOCTYPE"),
        ('<!DOCTYPE t [<!ENTITY a SYSTEM "other.xml">]><testsuite>&a;</testsuite>', "DOCTYPE"),
        ("<testsuite>" * 101, "deeper than 100"),
        ("<testsuite>" + "".join(f"<t{n}/>" for n in range(10_001)), "10,000 different names"),
        ("<testsuite a='" + "b" * 6 * 2**20, "one tag 4 MiB"),
    ],
    ids=range(5),
)
def test_a_report_is_bounded(tmp_path, report, message):
    with pytest.raises(Failure, match=message):
        read_reports([str(write(tmp_path, report, "report.xml"))])
