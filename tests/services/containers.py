"""Kafka and Redis through testcontainers, where a Docker engine answers."""

from contextlib import closing, contextmanager

from tests.services.kafka import SINGLE_NODE, VERSION
from tests.services.process import HOST, free_port

_REDIS_IMAGE = "redis:7.4"


def docker_answers():
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            # The ports of an engine on another machine would not be on our loopback.
            return client.api.base_url.startswith("http+docker://") and client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def kafka_container():
    port = free_port()
    settings = SINGLE_NODE | {
        "controller.quorum.voters": "1@localhost:9093",
        "listeners": "CLIENT://:9092,CONTROLLER://:9093,INTERNAL://:9094",
        "advertised.listeners": f"CLIENT://{HOST}:{port},INTERNAL://localhost:9094",
        "inter.broker.listener.name": "INTERNAL",
        "listener.security.protocol.map": (
            "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT"
        ),
    }
    container = _container(f"apache/kafka:{VERSION}", 9092, port, "Kafka Server started")
    for name, value in settings.items():
        container.with_env(f"KAFKA_{name.upper().replace('.', '_')}", str(value))
    with container:
        yield f"{HOST}:{port}"


@contextmanager
def redis_container():
    port = free_port()
    with _container(_REDIS_IMAGE, 6379, port, "Ready to accept connections"):
        yield f"redis://{HOST}:{port}/0"


def _container(image, inner_port, port, ready):
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    container = DockerContainer(image).waiting_for(LogMessageWaitStrategy(ready))
    # Docker's client takes (address, port), which keeps the service off other interfaces.
    container.ports[str(inner_port)] = (HOST, port)
    return container
