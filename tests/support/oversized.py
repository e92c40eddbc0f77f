"""Small inputs that stand for huge ones, and a cap on the processes that are given them."""

import gzip
import re
import resource
import sys
from functools import cache
from pathlib import Path

import cramjam
import pytest

CAP_BYTES = 2 * 2**30
MOST_MIB = 600
LONG_HEADERS = {"specversion": "1.0", "type": "claim", "id": "1", "source": "s" * 30_000}

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads peak memory from /proc")


def cap(process):
    resource.prlimit(process.pid, resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    return process


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) >> 10


def array(element, count):
    return b"[" + (element + b",") * (count - 1) + element + b"]"


def zeros(size):
    return array(b"0", size // 2)


def zstd(data):
    return bytes(cramjam.zstd.compress(data))


def nested(number, content):
    """A field of protobuf that has a length."""
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


@cache
def empty_spans():
    """4,000,000 of them, in 8 KB."""
    return gzip.compress(nested(1, nested(2, nested(2, b"") * 4_000_000)))


@cache
def empty_objects():
    """One line of 20,000,000, in 58 KB."""
    return gzip.compress(b"[") + gzip.compress(b"{}," * 10**6) * 20 + gzip.compress(b"{}]")
