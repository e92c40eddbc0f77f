"""A few seconds of a wrong clock, on a real broker and on the real embedded server."""

import time
from contextlib import suppress

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import json

from bluffwatch.schemas.policy import Policy
from bluffwatch.transport.errors import Unavailable
from bluffwatch.workers.backend.clock import LASTING_MILLIS, TRIAL_MILLIS, WallClock
from bluffwatch.workers.cluster.worker.inputs import believable
from tests.services.cluster import Cluster
from tests.services.faked_clock import FakedClock
from tests.services.fixtures import or_skip
from tests.services.kafka import Kafka
from tests.services.process import wait_until
from tests.support.server import serve
from tests.support.signing import key_of, signed
from tests.support.worker import claim, stored_peers, working

YEAR = 365 * 86_400
NOW = 1_800_000_000_000


def live_through_jumps(clock, send, peer, rejections):
    """`send` takes a topic and an event, and `peer` gives a peer's figures, or None."""
    key = Ed25519PrivateKey.generate()
    send("control", key_of("ann", key))
    send("capabilities", {"type": "declaration", "peer_id": "sly", "capabilities": ["search"]})
    send("claims", signed(claim("ann", "before", 0.5), key))
    wait_until(lambda: peer("ann"), "the first claim")
    for number, seconds in enumerate((YEAR, -YEAR, 0)):
        clock.set(seconds)
        time.sleep(2.2)
        send("claims", signed(claim("ann", f"c{number}", 0.5), key))
        # Its grace period keeps ticks coming.
        send("capabilities", {"type": "observation", "peer_id": "sly", "capability": f"t{number}"})
        time.sleep(1.5)

    wait_until(lambda: len(peer("sly")["undeclared"]) == 3, "every grace period to end", 60)
    assert rejections() == []
    assert (peer("ann")["claims"], peer("ann")["open"]) == (4, 4)


def test_a_brokers_short_jump_expires_nothing_and_makes_nothing_stale(cluster, tmp_path, caplog):
    with or_skip():
        # Or retention may delete the record that is stamped a year ago before its stamp is checked.
        clock, kafka = FakedClock(tmp_path), Kafka(tmp_path / "kafka", {"log.retention.hours": -1})
    kafka.env = clock.env
    ours = Cluster(kafka.address, cluster.settings.redis, cluster.settings.prefix, tmp_path)

    def peer(peer_id):
        with suppress(Unavailable, KeyError):
            return json.decode(json.encode(stored_peers(ours)[peer_id]))

    with or_skip(), kafka:
        ours.create_topics()
        with working(ours, policy=Policy(declaration_grace_seconds=4)):
            send = lambda topic, event: ours.send(topic, [event])  # noqa: E731
            live_through_jumps(clock, send, peer, lambda: ours.read("rejected"))
        stamps = [each.timestamp()[1] / 1000 - time.time() for each in ours.records("claims")]

    assert sorted(round(each / YEAR) for each in stamps) == [-1, 0, 0, 1]
    assert "the brokers' clock has jumped by +3153" in caplog.text


def test_the_embedded_server_rides_out_a_short_jump_too(tmp_path):
    with or_skip():
        clock = FakedClock(tmp_path)
    (tmp_path / "policy.toml").write_text("declaration_grace_seconds = 4")
    refused = []

    with serve(tmp_path, "--policy", "policy.toml", env=clock.env) as server:

        def send(_, event):
            event = json.decode(event) if isinstance(event, bytes) else event
            refused.extend(server.post([event])["rejected"])

        live_through_jumps(clock, send, server.wait_for_peer, lambda: refused)

    assert "this machine's clock has jumped by +3153" in server.process.log


def readings(floor, *offsets):
    """How far the clock is from true time at each (steady time, error of the wall clock)."""
    at = [0, 0]
    clock = WallClock(floor, lambda: (NOW + sum(at)) * 10**6, lambda: at[0] * 10**6)
    return [(clock.now() - NOW - at[0], clock.is_settled) for at[:] in offsets]


def test_a_jump_is_believed_only_once_it_has_lasted():
    day, end = 86_400_000, 1000 + LASTING_MILLIS
    errors = readings(NOW, (0, 0), (1000, day), (end - 1, day), (end, day), (end + 1, day))
    assert [error for error, _ in errors] == [0, 0, 0, day, day]
    # Two short jumps do not add up to a long one.
    assert readings(NOW, (0, 0), (1000, day), (2000, 0), (end, day))[-1] == (0, True)


def test_a_first_reading_long_after_the_last_stop_is_on_trial():
    day = 86_400_000
    assert readings(NOW - 60_000, (0, 0)) == [(0, True)]
    assert readings(NOW - day, (0, 0), (TRIAL_MILLIS, 0)) == [(0, False), (0, True)]
    assert readings(NOW - 60_000, (0, day), (4000, 0)) == [(day, False), (0, True)]


@pytest.mark.parametrize(
    ("stamps", "times", "last"),
    [
        ([50_000, 49_000, 60_000], [50_000, 49_000, 60_000], 60_000),
        ([50_000, NOW, NOW, 60_000], [50_000, 60_000, 60_000, 60_000], 60_000),
        ([50_000, 7, 60_000, NOW], [50_000, 60_000, 60_000, 90_000], 60_000),
        ([7, 0], [90_000, 90_000], 0),
    ],
)
def test_a_stamp_from_a_jump_takes_the_next_believable_time(stamps, times, last):
    assert believable(stamps, passed=40_000, now=90_000, latest=92_000) == (times, last)
