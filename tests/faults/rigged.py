"""The real `bluffwatch` command, with trip wires patched into the worker from outside.

The harness writes an order such as "kill after_ledger_ack" to RIGGED_FOLDER/order.PID, or the name
of an input topic to RIGGED_FOLDER/held. RIGGED_WITHOUT takes a protection away, to show that the
judge notices.
"""

import os
import signal
from contextlib import suppress
from pathlib import Path

STEPS = (
    "before_ledger_append",
    "amid_ledger_append",
    "after_ledger_ack",
    "before_outputs",
    "before_state_commit",
    "after_state_commit",
    "after_offset_commit",
)


def _read(name):
    with suppress(FileNotFoundError):
        return Path(os.environ["RIGGED_FOLDER"], name).read_text()
    return ""


def _ordered(step):
    return _read(f"order.{os.getpid()}").endswith(f" {step}")


def _reach(step):
    if _ordered(step):
        action = _read(f"order.{os.getpid()}").split()[0]
        Path(os.environ["RIGGED_FOLDER"], f"order.{os.getpid()}").unlink()
        os.kill(os.getpid(), signal.SIGKILL if action == "kill" else signal.SIGSTOP)


def _rig_sending():
    from bluffwatch.schemas.events import Observation
    from bluffwatch.streams.intake.ledger import decode_record
    from bluffwatch.workers.cluster.kafka.publisher import Publisher

    send = Publisher.send

    async def rigged_send(self, records):
        ledger = [part for part in records if part[0] == "ledger"]

        def has_observation(part):
            """It has no id of its own, so it is the event that a repeat would count twice."""
            entries = (entry for _, each in records[part] for entry in decode_record(each).entries)
            return any(isinstance(entry[3], Observation) for entry in entries)

        if ledger and decode_record(records[ledger[0]][0][1]).entries:
            _reach("before_ledger_append")
            if len(ledger) > 1 and _ordered("amid_ledger_append"):
                await send(self, {ledger[0]: records[ledger[0]]})
                _reach("amid_ledger_append")
        if any(topic == "assessments" for topic, _ in records):
            _reach("before_outputs")
        appended = await send(self, records)
        if _ordered("after_ledger_ack") and any(map(has_observation, ledger)):
            _reach("after_ledger_ack")
        return appended

    Publisher.send = rigged_send


def _rig_commits():
    from bluffwatch.workers.cluster.kafka.consumer import GroupConsumer
    from bluffwatch.workers.cluster.redis.owner import PartitionStore

    commit_state, commit_offsets = PartitionStore._send, GroupConsumer.commit

    def rigged_state(self, commands, *arguments):
        has_peers = len(commands) > 1
        if has_peers:
            _reach("before_state_commit")
        commit_state(self, commands, *arguments)
        if has_peers:
            _reach("after_state_commit")

    async def rigged_offsets(self, *arguments):
        committed = await commit_offsets(self, *arguments)
        _reach("after_offset_commit")
        return committed

    PartitionStore._send, GroupConsumer.commit = rigged_state, rigged_offsets


def _rig_backlog():
    from bluffwatch.workers.cluster.kafka.consumer import GroupConsumer

    fetch, paused = GroupConsumer._fetch, set()

    async def rigged_fetch(self, *arguments):
        consumer, held = self._client, self.settings.topic(_read("held"))
        ours = consumer.assignment()
        wanted = {each for each in ours if each.topic == held}
        consumer.resume(*(paused - wanted) & ours)
        consumer.pause(*wanted)
        paused.clear()
        paused.update(wanted)
        return await fetch(self, *arguments)

    GroupConsumer._fetch = rigged_fetch


def _remove_fencing():
    from bluffwatch.workers.cluster.redis import owner as store

    script = store.script

    def unfenced(name):
        lines = script(name).splitlines()
        return "\n".join(line for line in lines if not line.startswith("if found[1] ~= ARGV[1]"))

    assert unfenced("commit_open").count("return") == 1, "the commit script's checks have moved"
    store.script = unfenced
    store.PartitionStore._verify = lambda *_: None


def _remove_deduplication():
    from bluffwatch.streams.fold.fold import Fold

    assert hasattr(Fold, "not_yet_passed"), "the fold's check of positions has moved"
    Fold.not_yet_passed = lambda _, record: record.entries


PROTECTIONS = {"fencing": _remove_fencing, "deduplication": _remove_deduplication}


def main():
    from bluffwatch.workers.cli.main import main as bluffwatch
    from bluffwatch.workers.cluster.kafka import consumer

    _rig_sending()
    _rig_commits()
    _rig_backlog()
    if protection := os.environ.get("RIGGED_WITHOUT"):
        PROTECTIONS[protection]()
    if session := os.environ.get("RIGGED_SESSION_MS"):
        consumer._CONSUMER.update(session_timeout_ms=int(session), heartbeat_interval_ms=300)
    bluffwatch()


if __name__ == "__main__":
    main()
