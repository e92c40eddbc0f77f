"""A deployment's topics: how they are created, and what they must be like."""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

from bluffwatch.schemas.events import INPUT_TOPICS
from bluffwatch.schemas.limits import MAX_LEDGER_RECORD_BYTES
from bluffwatch.schemas.outputs import OUTPUT_TOPICS
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.kafka import REQUEST_SECONDS
from bluffwatch.workers.cluster.kafka.admin import (
    BROKERS_DEFAULT,
    Admin,
    Creation,
    NewTopic,
    Part,
    Topic,
)

LEDGER = "ledger"
CONTROL: Part = ("control", 0)
ALL_TOPICS: tuple[str, ...] = (LEDGER, *INPUT_TOPICS, *OUTPUT_TOPICS)
DEFAULT_PARTITIONS = 6
# The largest batch that we send: one full ledger record and its framing.
MAX_BATCH_BYTES = MAX_LEDGER_RECORD_BYTES + 1024
MIN_IN_SYNC = "min.insync.replicas"

_BROKER_TIME = {"message.timestamp.type": "LogAppendTime", "cleanup.policy": "delete"}
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1"}
_IF_EXPIRED = {
    LEDGER: "lost state can be rebuilt only from a snapshot",
    "verdicts": "a new subscriber would miss an old alert that still fires",
}

log = logging.getLogger(__name__)


class TopicProblem(NamedTuple):
    """Something wrong with a topic, and its remedy. A worker will not run with a fatal one."""

    message: str
    fatal: bool


async def ensure_topics(admin: Admin, partitions: int | None = None) -> dict[str, Topic]:
    """Create the topics that are missing, with as many partitions and replicas as the ledger has.

    How many brokers are up just now plays no part: the `replication` setting decides, or else the
    brokers' own default.
    """
    topics = await admin.describe(ALL_TOPICS)
    replicas = int(admin.settings.replication or 0)
    # The ledger comes first, so that those who race to create the rest agree on their size.
    if LEDGER not in topics:
        size = partitions or DEFAULT_PARTITIONS
        topics |= await _create(admin, [LEDGER], size, replicas or BROKERS_DEFAULT)
    if missing := [name for name in ALL_TOPICS if name not in topics]:
        ledger = topics[LEDGER]
        topics |= await _create(admin, missing, ledger.partitions, replicas or ledger.replicas)
    return topics


async def _create(admin: Admin, names: list[str], size: int, replicas: int) -> dict[str, Topic]:
    sizes = {name: 1 if name in ("control", "rejected") else size for name in names}
    wanted = {name: NewTopic(sizes[name], replicas, _config(name)) for name in names}
    plans = {name: await _plan(admin, name, topic) for name, topic in wanted.items()}
    for name, creation in (await admin.create(plans)).items():
        if creation.refusal:
            raise _refused(admin, name, creation)
    for _ in range(REQUEST_SECONDS * 20):
        if len(topics := await admin.describe(names)) == len(names):
            return topics
        await asyncio.sleep(0.05)
    raise Unavailable(f"Kafka at {admin.settings.kafka} is slow to create topics")


def _config(name: str) -> dict[str, str]:
    if name == LEDGER:
        return _BROKER_TIME | _FOR_EVER | {"unclean.leader.election.enable": "false"}
    if name == "verdicts":
        return _FOR_EVER
    if name == "rejected":
        # Under a limit on size, one sender's flood would push out the others' rejections.
        return {"retention.bytes": "-1"}
    return _BROKER_TIME if name in INPUT_TOPICS else {}


async def _plan(admin: Admin, name: str, wanted: NewTopic) -> NewTopic:
    """The topic with as many of our settings as the brokers allow, found by dry runs."""

    async def dry_run(config: Mapping[str, str]) -> Creation:
        return (await admin.create({name: wanted._replace(config=config)}, dry_run=True))[name]

    config = dict(wanted.config)
    first = await dry_run(config)
    in_sync = int(first.config.get(MIN_IN_SYNC, 1))
    if max(wanted.replicas, first.replicas) >= 3 and in_sync < 2:
        config[MIN_IN_SYNC] = "2"
    elif not first.refusal:
        return wanted
    for count in range(len(config), -1, -1):
        for keys in combinations(config, count):
            kept = {key: config[key] for key in keys}
            if (allowed := await dry_run(kept)).refusal:
                continue
            if refused := [f"{key}={config[key]}" for key in config if key not in kept]:
                full = admin.settings.topic(name)
                log.warning(
                    "Kafka refuses %s for %s, and its default holds", ", ".join(refused), full
                )
            if wanted.replicas == BROKERS_DEFAULT and allowed.replicas >= 3 and first.refusal:
                # Only now is the default known, and with it the minimum to ask for.
                return await _plan(admin, name, NewTopic(wanted.partitions, allowed.replicas, kept))
            return wanted._replace(config=kept)
    raise _refused(admin, name, first)


def _refused(admin: Admin, name: str, creation: Creation) -> Failure:
    full = admin.settings.topic(name)
    return Failure(f"the topic {full} is missing and cannot be created: {creation.refusal}")


def parts_of(topics: Mapping[str, Topic], names: Iterable[str]) -> list[Part]:
    return [(name, partition) for name in names for partition in range(topics[name].partitions)]


async def topic_problems(admin: Admin, topics: Mapping[str, Topic]) -> list[TopicProblem]:
    """What is wrong with those topics that exist."""
    configs = await admin.configs(topics)
    problems = [
        problem
        for name, topic in topics.items()
        for problem in _problems(admin.settings.topic(name), name, topic, configs[name])
    ]
    few = [name for name, topic in topics.items() if topic.replicas < min(3, admin.brokers)]
    if few:
        fewest = min(topics[name].replicas for name in few)
        message = (
            f"Kafka has {admin.brokers} brokers, but {', '.join(few)} have as few replicas as "
            f"{fewest}, so a lost broker can lose events or stop workers; fix it with: "
            "kafka-reassign-partitions.sh, and set replication for new topics"
        )
        problems.append(TopicProblem(message, fatal=False))
    return problems


def _problems(full: str, name: str, topic: Topic, config: dict[str, str]) -> Iterator[TopicProblem]:
    """A setting that the brokers do not report is given the benefit of the doubt."""

    def bad_config(key: str, wanted: object, why: str, *, fatal: bool = True) -> TopicProblem:
        fix = f"kafka-configs.sh --alter --topic {full} --add-config {key}={wanted}"
        return TopicProblem(f"{full} has {key}={config[key]}, so {why}; fix it with: {fix}", fatal)

    if name == "control" and topic.partitions != 1:
        yield TopicProblem(
            f"{full} has {topic.partitions} partitions, and needs exactly 1 to keep its order; "
            "delete it and start a worker, which creates it",
            fatal=True,
        )
    if name not in OUTPUT_TOPICS:
        if config.get("message.timestamp.type", "LogAppendTime") != "LogAppendTime":
            yield bad_config(
                "message.timestamp.type", "LogAppendTime", "a sender could forge the time"
            )
        if "compact" in config.get("cleanup.policy", ""):
            yield bad_config("cleanup.policy", "delete", "events could vanish before they are read")
    largest = int(config.get("max.message.bytes", MAX_BATCH_BYTES))
    if name not in INPUT_TOPICS and largest < MAX_BATCH_BYTES:
        yield bad_config("max.message.bytes", 1 << 20, "a full batch would be refused")
    for key in _FOR_EVER:
        if name in _IF_EXPIRED and int(config.get(key, -1)) >= 0:
            yield bad_config(key, -1, _IF_EXPIRED[name], fatal=False)
    if topic.replicas >= 3 and int(config.get(MIN_IN_SYNC, 2)) < 2:
        yield bad_config(MIN_IN_SYNC, 2, "it acknowledges what a single broker has", fatal=False)
