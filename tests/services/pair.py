"""One Kafka and one Redis, by whichever way this machine has."""

import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.services.cache import tell
from tests.services.containers import docker_answers, kafka_container, redis_container
from tests.services.kafka import Kafka
from tests.services.redis import Redis


class Services(NamedTuple):
    """Kafka's HOST:PORT and Redis's URL."""

    kafka: str
    redis: str


@contextmanager
def fresh_services():
    with ExitStack() as stack:
        yield (docker_answers() and _in_containers(stack)) or _as_processes(stack)


def _in_containers(stack):
    try:
        with ExitStack() as attempt:
            kafka = attempt.enter_context(kafka_container())
            redis = attempt.enter_context(redis_container())
            stack.push(attempt.pop_all())
    except Exception as error:
        tell(f"Docker could not start them ({error}); trying without it")
        return None
    return Services(kafka, redis)


def _as_processes(stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bluffwatch-services-")))
    redis = stack.enter_context(Redis(folder / "redis"))
    kafka = stack.enter_context(Kafka(folder / "kafka"))
    return Services(kafka.address, redis.url)
