"""From an event's sending to a consumer's receiving what it caused.

Full load is one core's worth of events at the measured cost. Events go out every 10 ms, and are
timed from when they were due, so a producer that falls behind hides nothing. The ordinary load
causes few verdicts, so new peers join it that are wrong at 99% until they are accused.
"""

import asyncio
import time
from collections import defaultdict
from datetime import datetime
from math import ceil
from typing import Any

import orjson
from aiokafka import AIOKafkaConsumer, TopicPartition

from benchmarks.pipeline.contenders import check_workers, start_worker, wait_for_shares
from benchmarks.pipeline.counts import Miscount
from benchmarks.pipeline.load import Load
from benchmarks.pipeline.report import Row, figure
from benchmarks.pipeline.rig import Flush, Rig
from benchmarks.pipeline.run import Run

_TICK_SECONDS = 0.01
_TICKS = 2000
_UNTIMED_TICKS = 100
_MOST_TICKS_AT_ONCE = 20
_TICKS_PER_BLUFFER = 18
# A run of failures is passed over at first, as an outage would be.
BLUNDERS = 30
_DRAIN_SECONDS = 300
# The share of full load, and the workers that it is spread over.
_TRIALS = {
    "Half load, one worker": (0.5, 1),
    "Half load, two workers": (0.5, 2),
    "A tenth, one worker": (0.1, 1),
}


def percentile(values: list[float], share: float) -> float:
    """By nearest rank, so it is always a value that was seen."""
    return sorted(values)[ceil(share * len(values)) - 1]


def latency(run: Run) -> list[Row]:
    full, rows = 1e6 / run.cost.total, []
    for title, (share, workers) in _TRIALS.items():
        rows += _at(run, title, share * full, workers)
    return rows


def _at(run: Run, title: str, rate: float, workers: int) -> list[Row]:
    load = Load(open_claims=run.open_claims)
    with Rig() as rig:
        rig.write([*load.opening(), *load.events(len(run.script.warm_up))])
        for _ in range(workers):
            start_worker(rig)
        wait_for_shares(rig)
        rig.wait_until_done()
        assessed = load.counts.claims
        flushes = _plan(rig, load, rate, _UNTIMED_TICKS + run.scaled(_TICKS))
        trial = _Trial(rig, flushes)
        rig.run(trial.play(load.counts.claims - assessed))
        rig.wait_until_done()
        check_workers(rig, load.counts)
    events = sum(len(records) for flush in flushes for records in flush.values())
    rows = [
        figure(title, events / (len(flushes) * _TICK_SECONDS), "{:,.0f} events/s"),
        figure("… workers and Redis, per event", 1e6 * trial.cpu / events, "{:.1f} µs"),
        figure("… to the broker's receipt, p99", percentile(trial.sends, 0.99), "{:.0f} ms"),
    ]
    for name, delays in (("verdict", trial.verdicts()), ("assessment", trial.assessments())):
        if not delays:
            raise Miscount(f"no {name} arrived")
        rows += [
            figure(f"… to {name}, p50 of {len(delays):,}", percentile(delays, 0.5), "{:.0f} ms"),
            figure(f"… to {name}, p99", percentile(delays, 0.99), "{:.0f} ms"),
        ]
    return [*rows, figure("… verdicts that a timer gave, not timed", trial.from_timers, "{:,}")]


def _plan(rig: Rig, load: Load, rate: float, ticks: int) -> list[Flush]:
    flushes, planned = [], 0
    for tick in range(ticks):
        records = []
        if tick % _TICKS_PER_BLUFFER == 0:
            records = [each for _ in range(BLUNDERS) for each in load.blunder(f"new-{tick}")]
        records += load.events(round((tick + 1) * _TICK_SECONDS * rate) - planned - len(records))
        planned += len(records)
        flushes.append(rig.flush_of(records))
    return flushes


class _Trial:
    """Events are encoded before it and outputs decoded after it, to leave the worker its core."""

    def __init__(self, rig: Rig, flushes: list[Flush]) -> None:
        self._rig = rig
        self._flushes = flushes
        self._began = 0.0
        # By append time: the topic and the partition of each request, and the ticks in it.
        self._requests: dict[int, list[tuple[tuple[str, int], range]]] = defaultdict(list)
        self._received: dict[str, list[tuple[float, Any]]] = {"assessments": [], "verdicts": []}
        self.sends: list[float] = []
        self.cpu = 0.0
        self.from_timers = 0

    async def play(self, claims: int) -> None:
        rig = self._rig
        async with AIOKafkaConsumer(bootstrap_servers=rig.settings.kafka) as consumer:
            ends = {TopicPartition(*at): end for at, end in rig.ends([*self._received]).items()}
            consumer.assign(list(ends))
            for part, end in ends.items():
                consumer.seek(part, end)
            before = sum(rig.cpu_seconds()) + rig.redis_cpu_seconds()
            async with asyncio.timeout(_DRAIN_SECONDS), asyncio.TaskGroup() as tasks:
                tasks.create_task(self._receive(consumer, claims))
                tasks.create_task(self._send())
            self.cpu = sum(rig.cpu_seconds()) + rig.redis_cpu_seconds() - before

    async def _send(self) -> None:
        """As a producer does, it sends together whatever came due during its last request."""
        self._began, first = time.monotonic(), 0
        while first < len(self._flushes):
            await asyncio.sleep(-self._since(first, time.monotonic()) / 1000)
            late = int((time.monotonic() - self._began) / _TICK_SECONDS) - first
            due = self._flushes[first : first + 1 + max(0, min(late, _MOST_TICKS_AT_ONCE - 1))]
            merged: Flush = defaultdict(list)
            for flush in due:
                for place, records in flush.items():
                    merged[place] += records
            for receipt in await self._rig.send(self._rig.pack(merged)):
                place = (receipt.topic.rpartition(".")[2], receipt.partition)
                self._requests[receipt.timestamp].append((place, range(first, first + len(due))))
            now = time.monotonic()
            timed = range(max(first, _UNTIMED_TICKS), first + len(due))
            self.sends += [self._since(tick, now) for tick in timed]
            first += len(due)

    async def _receive(self, consumer: Any, claims: int) -> None:
        """Until every claim is assessed, and then until a quiet second."""
        while (fetched := await consumer.getmany(timeout_ms=1000)) or claims > 0:
            now = time.monotonic()
            for part, records in fetched.items():
                topic = part.topic.rpartition(".")[2]
                self._received[topic].append((now, records))
                claims -= len(records) if topic == "assessments" else 0

    def _since(self, tick: int, now: float) -> float:
        return 1000 * (now - self._began - tick * _TICK_SECONDS)

    def _outputs(self, topic: str) -> list[tuple[float, dict[str, Any]]]:
        batches = self._received[topic]
        return [(now, orjson.loads(each.value)) for now, records in batches for each in records]

    def assessments(self) -> list[float]:
        ticks = {
            orjson.loads(value)["claim_id"]: tick
            for tick, flush in enumerate(self._flushes)
            for (topic, _), records in flush.items()
            if topic == "claims"
            for _, value in records
        }
        timed = ((ticks[each["claim_id"]], now) for now, each in self._outputs("assessments"))
        return [self._since(tick, now) for tick, now in timed if tick >= _UNTIMED_TICKS]

    def verdicts(self) -> list[float]:
        """A verdict's `at` is the append time of the event that caused it.

        Those that wait for a timer on purpose are left out: all on capabilities, for the policy's
        grace, and a few on calibration, for outcomes that came after their turn.
        """
        delays = []
        for now, verdict in self._outputs("verdicts"):
            if verdict["kind"] in ("calibration_divergence", "projection"):
                appended = round(1000 * datetime.fromisoformat(verdict["at"]).timestamp())
                tick = self._first_tick(verdict["peer_id"].encode(), appended)
                if tick is None:
                    self.from_timers += 1
                elif tick >= _UNTIMED_TICKS:
                    delays.append(self._since(tick, now))
        return delays

    def _first_tick(self, peer: bytes, appended: int) -> int | None:
        """When the first of the peer's events with that append time was due."""
        ticks = (
            tick
            for place, request in self._requests[appended]
            for tick in request
            if any(key == peer for key, _ in self._flushes[tick].get(place, ()))
        )
        return min(ticks, default=None)
