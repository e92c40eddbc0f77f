"""Checks of the brokers, the topics, their retention and their timestamps. Nothing is changed."""

from collections.abc import AsyncIterator, Iterator, Mapping

from bluffwatch.schemas.events import INPUT_TOPICS
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.kafka import client_options
from bluffwatch.transport.settings import BadSetting, Settings
from bluffwatch.workers.cluster.kafka.admin import Admin, Topic, open_admin
from bluffwatch.workers.cluster.kafka.topics import (
    ALL_TOPICS,
    LEDGER,
    MIN_IN_SYNC,
    parts_of,
    topic_problems,
)
from bluffwatch.workers.doctor.findings import Check, ok, problem, warning

_DAY = 86_400_000
# A weekend's outage should lose nothing.
_LEAST_RETENTION = 3 * _DAY
_RELIED_ON = ("message.timestamp.type", "cleanup.policy", "retention.ms", "retention.bytes")
_BACKLOG = 10_000
_CONNECT = "check --kafka, and the kafka_* settings for TLS and SASL"
_BRING_BACK = "bring back the brokers that hold it"
_ROLE = "run doctor as a user with the operator's or the worker's ACLs"


async def check_kafka(settings: Settings) -> list[Check]:
    checks: list[Check] = []
    try:
        async with open_admin(settings) as admin:
            checks += _connection(admin)
            async for check in _topics(admin):
                checks.append(check)
    except BadSetting:
        raise
    except Failure as error:
        checks.append(problem("Kafka", str(error), _ROLE if "denies" in str(error) else _CONNECT))
    return checks


def _connection(admin: Admin) -> Iterator[Check]:
    protocol = client_options(admin.settings)["security_protocol"]
    yield ok("Kafka", f"connected over {protocol}; brokers: {admin.brokers}")
    if protocol == "SASL_PLAINTEXT":
        yield warning("Kafka", "the login is not encrypted", "use SASL_SSL")


async def _topics(admin: Admin) -> AsyncIterator[Check]:
    topics = await admin.describe(ALL_TOPICS)
    if missing := [admin.settings.topic(name) for name in ALL_TOPICS if name not in topics]:
        fix = "check --prefix, or start a worker, which creates them"
        yield problem("Topics", f"missing: {', '.join(missing)}", fix)
    if not topics:
        return
    faults = await topic_problems(admin, topics)
    for fault in faults:
        found, _, fix = fault.message.partition("; fix it with: ")
        yield (problem if fault.fatal else warning)("Topics", found, fix or None)
    if not missing and not any(fault.fatal for fault in faults):
        size = topics[LEDGER].partitions
        yield ok("Topics", f"all exist, and brokers stamp the times; ledger partitions: {size}")
    configs = await admin.configs(topics)
    retention = [*_retention(admin, configs)] or [ok("Retention", "input is kept 3 days or more")]
    for check in (*_unreported(configs), *retention, *_replication(admin, topics, configs)):
        yield check
    if not missing:
        async for check in _offsets(admin, topics):
            yield check


def _alter(admin: Admin, name: str, change: str) -> str:
    return f"kafka-configs.sh --alter --topic {admin.settings.topic(name)} --add-config {change}"


def _unreported(configs: Mapping[str, Mapping[str, str]]) -> Iterator[Check]:
    if keys := [key for key in _RELIED_ON if any(key not in each for each in configs.values())]:
        found = f"the brokers do not report {', '.join(keys)}, so that was not checked"
        yield warning("Topics", found, "look it up in their own configuration")


def _retention(admin: Admin, configs: Mapping[str, Mapping[str, str]]) -> Iterator[Check]:
    for name in (name for name in INPUT_TOPICS if name in configs):
        full, kept = admin.settings.topic(name), int(configs[name].get("retention.ms", -1))
        if 0 <= kept < _LEAST_RETENTION:
            found = f"{full} keeps records for {kept / 3_600_000:.3g} h: a longer outage loses some"
            yield warning("Retention", found, _alter(admin, name, f"retention.ms={7 * _DAY}"))
        if (size := int(configs[name].get("retention.bytes", -1))) >= 0:
            found = f"{full} keeps {size:,} bytes a partition, so a flood can push out the unread"
            yield warning("Retention", found, _alter(admin, name, "retention.bytes=-1"))
    if (size := int(configs.get("rejected", {}).get("retention.bytes", -1))) >= 0:
        full = admin.settings.topic("rejected")
        found = f"{full} keeps {size:,} bytes, so one sender's flood can push out the others'"
        yield warning("Retention", found, _alter(admin, "rejected", "retention.bytes=-1"))
    if "compact" in configs.get("verdicts", {}).get("cleanup.policy", ""):
        full = admin.settings.topic("verdicts")
        found = f"{full} is compacted, so all but a peer's last verdict can vanish"
        yield problem("Retention", found, _alter(admin, "verdicts", "cleanup.policy=delete"))


def _replication(
    admin: Admin, topics: Mapping[str, Topic], configs: Mapping[str, Mapping[str, str]]
) -> Iterator[Check]:
    if single := [name for name, topic in topics.items() if topic.replicas == 1]:
        found = f"one copy only of {', '.join(single)}, so one lost disk loses events"
        yield warning("Replication", found, "in production, use 3 brokers and 3 replicas")
    if double := [name for name, topic in topics.items() if topic.replicas == 2]:
        found = f"two copies only of {', '.join(double)}, so none is spare while a broker is down"
        yield warning("Replication", found, "give them a third with kafka-reassign-partitions.sh")
    for name, topic in topics.items():
        full, config = admin.settings.topic(name), configs[name]
        needed = int(config.get(MIN_IN_SYNC, 1))
        if leaderless := [str(number) for number, leader in topic.leaders.items() if leader < 0]:
            found = f"{full} has no leader for partition {', '.join(leaderless)}"
            yield problem("Replication", found, _BRING_BACK)
        elif topic.in_sync < topic.replicas:
            found = f"{full} has only {topic.in_sync} of its {topic.replicas} replicas in sync"
            if topic.in_sync < needed:
                yield problem("Replication", f"{found}, so it refuses records", _BRING_BACK)
            else:
                yield warning("Replication", found, _BRING_BACK)
        if config.get("unclean.leader.election.enable") == "true":
            found = f"{full} can lose acknowledged records when its leader changes"
            fix = _alter(admin, name, "unclean.leader.election.enable=false")
            yield warning("Replication", found, fix)


async def _offsets(admin: Admin, topics: Mapping[str, Topic]) -> AsyncIterator[Check]:
    parts = parts_of(topics, (LEDGER, *INPUT_TOPICS))
    committed = await admin.committed(parts)
    starts, ends = await admin.starts(parts), await admin.ends(parts)
    for part, (offset, _) in sorted(committed.items()):
        if part[0] != LEDGER and offset < starts[part]:
            found = (
                f"{starts[part] - offset:,} records of {admin.settings.topic(part[0])}/{part[1]} "
                "were deleted before a worker read them"
            )
            yield problem("Retention", found, "send them again, and lengthen retention.ms")
    if any(starts[part] for part in parts if part[0] == LEDGER):
        found = "the ledger has been trimmed, so lost state can be rebuilt only from a snapshot"
        yield warning("Retention", found, "keep the latest file of `bluffwatch snapshot` safe")
    waiting = sum(
        ends[part] - max(starts[part], committed[part].offset if part in committed else 0)
        for part in parts
    )
    if waiting > _BACKLOG:
        yield warning("Backlog", f"{waiting:,} records wait", "start a worker, or more of them")
    else:
        yield ok("Backlog", f"{waiting:,} records wait")
