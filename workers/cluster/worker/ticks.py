"""The broker's time, and the ticks that write it to the ledger."""

import time
from collections.abc import Iterable, Mapping
from math import ceil

from bluffwatch.streams.intake.router import tick_record
from bluffwatch.workers.backend.clock import CheckedClock
from bluffwatch.workers.cluster.kafka.topics import LEDGER
from bluffwatch.workers.cluster.redis.owner import statuses
from bluffwatch.workers.cluster.worker.deployment import Clients
from bluffwatch.workers.cluster.worker.inputs import Inputs

_FRESH_SECONDS = 0.5
_GRACE_TICK_SECONDS = 1
_BUSY_TICK_SECONDS = 5
_IDLE_TICK_SECONDS = 300
# While events are live, a tick reaches all partitions within this many batches.
_BATCHES_PER_TICK = 6


class BrokerClock:
    """Learnt from the append times of our own ledger records. This machine's date plays no part."""

    def __init__(self) -> None:
        self.checked = CheckedClock("the brokers' clock")
        # A time, in milliseconds, that the broker is known to have passed.
        self.passed = 0
        self._learnt = time.monotonic()

    def learn(self, append_times: Iterable[int], asked: float) -> None:
        """`asked` is `time.monotonic()` from before those records were sent."""
        # Brokers' clocks differ a little, and the slowest is the safe one.
        if known := [each for each in append_times if each > 0]:
            self._learnt = time.monotonic()
            self.checked.learn(min(known), asked * 1000, self._learnt * 1000)
            self.passed = round(self.checked.earliest(self._learnt * 1000))

    @property
    def age(self) -> float:
        return time.monotonic() - self._learnt

    @property
    def now(self) -> int:
        return self.passed + int(self.age * 1000)

    @property
    def latest(self) -> int:
        """A record with a later time was appended during a jump."""
        return int(self.checked.latest(time.monotonic() * 1000))

    def seconds_since(self, append_time: int) -> float:
        return max(0.0, (self.passed - append_time) / 1000 + self.age)


class TickSchedule:
    """The ledger keeps every tick, so they are frequent only while something waits for one."""

    def __init__(self, now: float) -> None:
        self._ticked = float("-inf")
        self._last_input = now
        self._input_size = 0

    def is_due(self, now: float, input_size: int, grace_pending: bool) -> bool:
        """`input_size` covers every worker's inputs: the clock moves only when all of them tick."""
        if input_size != self._input_size:
            self._input_size, self._last_input = input_size, now
        interval = min(max((now - self._last_input) / 4, _BUSY_TICK_SECONDS), _IDLE_TICK_SECONDS)
        if now - self._ticked < (_GRACE_TICK_SECONDS if grace_pending else interval):
            return False
        self._ticked = now
        return True


class TickWriter:
    def __init__(self, clients: Clients, own_partition: int, clock: BrokerClock) -> None:
        self._clients = clients
        self._own_partition = own_partition
        self._schedule = TickSchedule(time.monotonic())
        self.clock = clock
        # The latest tick, for the ledger partitions that have yet to get it.
        self._unsent: dict[int, bytes] = {}

    async def sync_clock(self) -> None:
        """The broker tells its time only by stamping a record, so append an empty one."""
        empty = tick_record([], 0, self._clients.deployment.partitions)
        await self._append({self._own_partition: empty})

    async def tick_if_due(self, inputs: Inputs, input_size: int) -> None:
        """Call it between batches. `input_size` is the sum of the ends of every worker's inputs.

        The tick then waits for `take_some` or `flush`.
        """
        clients, partitions = self._clients, self._clients.deployment.partitions
        stored = statuses(clients.admin.settings, clients.redis, partitions)
        grace_pending = any(status and status.grace_pending for status in stored)
        due = self._schedule.is_due(time.monotonic(), input_size, grace_pending)
        if not (due and inputs.positions):
            return
        if self.clock.age > _FRESH_SECONDS:
            await self.sync_clock()
        # Read the time before the ends, so that the ends cover every record older than that time.
        passed = self.clock.passed
        if ticks := inputs.ticks(passed, await clients.admin.ends(inputs.positions)):
            record = tick_record(ticks, len(clients.all_inputs), partitions)
            self._unsent |= dict.fromkeys(range(partitions), record)

    def take_some(self) -> dict[int, bytes]:
        """For the caller to append. A tick sets off timers, and all at once would delay events."""
        count = ceil(self._clients.deployment.partitions / _BATCHES_PER_TICK)
        return {number: self._unsent.pop(number) for number in list(self._unsent)[:count]}

    async def flush(self) -> None:
        unsent, self._unsent = self._unsent, {}
        await self._append(unsent)

    async def _append(self, ticks: Mapping[int, bytes]) -> None:
        records = {(LEDGER, number): [(None, record)] for number, record in ticks.items()}
        asked = time.monotonic()
        receipts = await self._clients.publisher.send(records)
        self.clock.learn((receipt.time for receipt in receipts.values()), asked)
