"""What users can read from stored state, and how a later reading is held to an earlier one."""

import gzip
import re
from fnmatch import fnmatchcase

import msgspec
import pytest

from tests.compat.corrected import MIGRATED
from tests.support.data import ROOT

RELEASES = ROOT / "tests" / "compat" / "releases"

# Wording may improve, and a digest follows the wording.
_PROSE = {"message", "sentence", "warning", "reasoning", "manifest_digest", "digest"}
# Counts, lifetime figures and stakes.
_NEVER_CORRECTED = re.compile(
    r"peers(\.(claims|resolved|mean_confidence|accuracy|brier|ece|mcb|dsc|unc|stakes.*"
    r"|coverage(\.(claims|decided))?))?"
)


def everything_in(fleet):
    peer_ids = [peer.peer_id for peer in fleet.peers()]
    reading = {
        "policy": fleet.policy(),
        "peers": [fleet.peer(peer_id) for peer_id in peer_ids],
        "claims": [list(fleet.claims(peer_id)) for peer_id in peer_ids],
        "journal": list(fleet.journal()),
    }
    return plain(reading)


def plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def assert_whole(then, now, except_at=MIGRATED, path=""):
    """All that was there then is there now, but for these paths. Fields may have been added."""
    field = re.sub(r"\[\d+\]", "", path).lstrip(".")
    if not _NEVER_CORRECTED.fullmatch(field) and any(fnmatchcase(field, p) for p in except_at):
        return
    if isinstance(then, dict):
        for name in then.keys() - _PROSE:
            assert name in now, f"{path}.{name} is gone"
            assert_whole(then[name], now[name], except_at, f"{path}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for place, pair in enumerate(zip(then, now, strict=True)):
            assert_whole(*pair, except_at, f"{path}[{place}]")
    else:
        assert isinstance(now, bool) == isinstance(then, bool), path
        assert now == (pytest.approx(then) if isinstance(then, float) else then), path


def assert_whole_after_folding(then, now, corrected):
    """For a reading after today's fold has run. Its timers may drop surplus claims sooner."""
    kept, claims = then["policy"]["policy"]["settled_claims_kept"], []
    for old, new in zip(then["claims"], now["claims"], strict=True):
        assert len(new) >= min(len(old), kept)
        remaining = {each["claim_id"] for each in new}
        claims.append([c for c in old if c["claim_id"] in remaining or c["status"] == "open"])
    assert_whole(then | {"claims": claims}, now, corrected)


def save(path, value):
    path.write_bytes(gzip.compress(msgspec.msgpack.encode(value), mtime=0))


def load(path):
    return msgspec.msgpack.decode(gzip.decompress(path.read_bytes()))
