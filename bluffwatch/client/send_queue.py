"""The queue between the agent and the network, and the thread that empties it."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from bluffwatch.client import lifetime
from bluffwatch.client.backlog import BATCH_EVENTS, Backlog, Entry
from bluffwatch.client.channels import Channel, Choked, Parcel
from bluffwatch.client.packing import Packer, is_own_speech
from bluffwatch.client.problems import Problem, Reporter, Stats, log
from bluffwatch.client.spool import MAX_AGE_DAYS
from bluffwatch.client.suspects import Group, Packed, Suspects
from bluffwatch.transport.backoff import pause_after
from bluffwatch.transport.errors import Failure, Unavailable

LINGER_SECONDS = 0.01
# The cluster may refuse an event after acknowledging it, so the thread listens on for a while.
LISTEN_SECONDS = 30.0
_POLL_SECONDS = 0.5
_ADOPT_SECONDS = 5.0


class SendQueue:
    """One process's queue. Its thread starts with an event, and ends after a quiet while."""

    def __init__(
        self,
        open_channel: Callable[[], Channel],
        packer: Packer,
        reporter: Reporter,
        backlog: Backlog,
    ) -> None:
        self.reporter = reporter
        # After a fork, or once Python is exiting, the client needs a new queue.
        self.is_spent = False
        self._open_channel = open_channel
        self._packer = packer
        # The lock for all that follows.
        self._changed = threading.Condition()
        self._backlog = backlog
        self._closed = False
        self._thread: threading.Thread | None = None
        # Each waits for the batch of its number.
        self._flushes: dict[Future[bool], int] = {}
        self._hurry = False
        self._may_inherit = backlog.spool.has_files_of_other_tokens()
        # The thread's own.
        self._channel: Channel | None = None
        self._retry: Group | None = None
        self._suspects = Suspects()
        self._failures = 0
        lifetime.queues.add(self)
        with self._changed:
            self._adopt()

    @property
    def stats(self) -> Stats:
        return self.reporter.stats(waiting=self._backlog.waiting)

    def put(self, data: bytes) -> None:
        with self._changed:
            backlog, number = self._backlog, self._backlog.last_number
            kept = not self._closed and backlog.append(data + b"\n")
            if kept and (backlog.last_number > number or self._thread is None):
                lifetime.watch_exit()
                self._wake()
        if self._closed and not kept:
            self._drop(data, "closed", "the client is closed")
        elif not kept:
            self._drop(data, "buffer_full", f"{backlog.waiting} events already wait to be sent")

    def when_flushed(self) -> Future[bool]:
        """True once no event so far waits any more, or False once waiting cannot help."""
        flush: Future[bool] = Future()
        with self._changed:
            self._flushes[flush] = self._backlog.last_number
            self._hurry = True
            if not self._closed:
                self._adopt()
            self._settle_flushes(give_up=self._closed or self._thread is None)
        return flush

    def close(self) -> None:
        """Leave the spooled events for the next client, and report the others as dropped."""
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._settle_flushes(give_up=True)
            dropped = self._backlog.close()
            self._changed.notify_all()
        if count := self._backlog.waiting:
            folder = self._backlog.spool.folder
            log.warning("%d events wait in %s for this sender's next client", count, folder)
        for data in dropped:
            self._drop(data, "undelivered", "the client closed before this was acknowledged")

    def join(self) -> None:
        """After `close`, wait for the thread to close its connection."""
        thread = self._thread
        if thread is not None and thread is not threading.current_thread():
            thread.join(lifetime.EXIT_SECONDS)

    def end_with_process(self) -> None:
        self.is_spent, is_idle = not self._closed, not self._backlog.waiting
        self.close()
        if is_idle:
            self.join()

    def leave_to_parent(self) -> None:
        self.is_spent = not self._closed
        self._changed = threading.Condition()
        self._backlog.spool.close(tidy=False)

    def _drop(self, data: bytes, cause: str, message: str) -> None:
        self.reporter.report(Problem("dropped", cause, message, data.decode(errors="replace")))

    # With the lock held

    @property
    def _has_work(self) -> bool:
        return bool(self._backlog.waiting or self._may_inherit)

    def _adopt(self) -> None:
        self._backlog.adopt()
        if self._has_work:
            self._wake()

    def _wake(self) -> None:
        self._changed.notify_all()
        if self._thread is None:
            thread = threading.Thread(target=self._run, name="bluffwatch", daemon=True)
            with suppress(RuntimeError):  # No threads to be had: the next event tries again.
                thread.start()
                self._thread = thread

    def _settle_flushes(self, *, give_up: bool = False) -> None:
        for flush, number in list(self._flushes.items()):
            is_done = self._backlog.has_finished(number) and not self._may_inherit
            if is_done or give_up or flush.cancelled():
                del self._flushes[flush]
                with suppress(InvalidStateError):  # It was cancelled.
                    flush.set_result(is_done)

    # The thread

    def _run(self) -> None:
        while True:
            try:
                with lifetime.no_fork:
                    self._channel = self._open_channel()
                with closing(self._channel) as channel:
                    self._serve(channel)
            except Exception:
                log.exception("the client's thread failed, and starts again")
                self._pause(lifetime.EXIT_SECONDS)
            with self._changed:
                if self._closed or not self._has_work:
                    self._thread = self._channel = None
                    self._backlog.spool.close()
                    return

    def _serve(self, channel: Channel) -> None:
        worked = listened = adopted = time.monotonic()
        while not self._closed and time.monotonic() - worked < LISTEN_SECONDS:
            if self._try_next(channel) or self._has_work:
                worked = time.monotonic()
            if time.monotonic() - listened >= _POLL_SECONDS and not self._failures:
                self._listen(channel)
                listened = time.monotonic()
            with self._changed:
                if time.monotonic() - adopted >= _ADOPT_SECONDS and not self._closed:
                    self._adopt()
                    adopted = time.monotonic()

    def _try_next(self, channel: Channel) -> bool:
        """False if there was nothing to send. Every event has an id, so a repeat counts once."""
        try:
            if self._may_inherit:
                self._inherit(channel)
            if (group := self._next_group()) is None:
                return False
            # It stays next through an outage.
            self._retry = group
            self._send(channel, group)
            self._retry = None
        except Failure as error:
            self._wait_out(error)
        return True

    def _inherit(self, channel: Channel) -> None:
        identity = channel.identity()
        with self._changed:
            if identity is not None and not self._closed:
                self._backlog.spool.inherit(partial(is_own_speech, identity))
                self._backlog.adopt()
            self._may_inherit, self._failures = False, 0
            self._settle_flushes()

    def _next_group(self) -> Group | None:
        backlog, suspects = self._backlog, self._suspects
        if group := self._retry or suspects.next(others_wait=bool(backlog.unsent)):
            group.events = self._pack([each.entry for each in group.events])
            return group
        with self._changed:
            if not (backlog.unsent and suspects.has_room) and not self._closed:
                self._changed.wait(_POLL_SECONDS / 5 if backlog.waiting else _POLL_SECONDS)
                return None
        if backlog.waiting < BATCH_EVENTS and not self._flushes:
            time.sleep(LINGER_SECONDS)
        with self._changed:
            if self._closed:
                return None
            entries, lost = backlog.take()
            for _ in range(lost):
                self._drop(b"", "damaged", "its file in the spool cannot be read")
        return Group(self._pack(entries))

    def _pack(self, entries: Sequence[Entry]) -> list[Packed]:
        packed, invalid = [], []
        for entry in entries:
            result = self._packer.pack(entry.data)
            if isinstance(result, Parcel):
                packed.append(Packed(entry, result))
            else:
                invalid.append(entry)
                self.reporter.report(result)
        self._finish(invalid)
        return packed

    def _send(self, channel: Channel, group: Group) -> None:
        parcels = [each.parcel for each in group.events]
        self._hurry = False
        try:
            refused = channel.send(parcels) if parcels else []
        except Choked as error:
            self._set_aside(group, error)
            return
        self._failures = 0
        if self._closed:  # `close` has accounted for them.
            return
        self.reporter.delivered(len(parcels) - len(refused))
        for place, cause, message in refused:
            self.reporter.report(Problem("rejected", cause, message, parcels[place].data.decode()))
        overtaken = self._suspects.delivered(group)
        self._give_up(overtaken, "superseded", "a later declaration arrived first")
        self._finish([each.entry for each in group.events])

    def _set_aside(self, group: Group, error: Choked) -> None:
        self._expire(group)
        if not group.events:
            self._suspects.remove(group)
            return
        if len(group.events) == 1 and not group.attempts:
            self.reporter.warn("an event is kept and tried again later, since %s", error)
        self._pause(self._suspects.failed(group))

    def _wait_out(self, error: Failure) -> None:
        """Events are kept through any failure, as the operator can mend a token or an address."""
        if not self._failures:
            log.warning("events are being kept for later: %s", error)
        if self._retry is not None:
            self._expire(self._retry)
        with self._changed:
            # A flush that came during this attempt gets one of its own first.
            is_hopeless = not isinstance(error, Unavailable) and not self._hurry
            self._settle_flushes(give_up=is_hopeless)
            was_asked_to_wait = bool(getattr(error, "seconds", 0))
            self._changed.wait_for(
                lambda: self._closed or (self._hurry and not was_asked_to_wait),
                pause_after(self._failures, error),
            )
            self._hurry = False
        self._failures += 1

    def _expire(self, group: Group) -> None:
        oldest = datetime.now(UTC) - timedelta(days=MAX_AGE_DAYS)
        expired = [each for each in group.events if (each.parcel.at or oldest) < oldest]
        group.events = [each for each in group.events if (each.parcel.at or oldest) >= oldest]
        self._give_up(expired, "expired", f"it could not be delivered for {MAX_AGE_DAYS} days")

    def _give_up(self, events: Sequence[Packed], cause: str, message: str) -> None:
        for each in events:
            self._drop(each.parcel.data, cause, message)
        self._finish([each.entry for each in events])

    def _finish(self, entries: Sequence[Entry]) -> None:
        with self._changed:
            if not self._closed:
                self._backlog.finish(entries)
                self._settle_flushes()

    def _pause(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed, seconds)

    def _listen(self, channel: Channel) -> None:
        with suppress(Failure):
            for rejection in [] if self._closed else channel.later_rejections():
                if problem := self._packer.recognise(rejection):
                    self.reporter.report(problem)
