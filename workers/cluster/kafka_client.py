"""How every Kafka client connects, and what its errors mean to an operator."""

import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiokafka import errors

from bluffwatch.workers.errors import Failure, Unavailable
from bluffwatch.workers.settings import BadSetting, Settings

REQUEST_SECONDS = 15
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_BROKER = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?")
_DENIALS = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
)

log = logging.getLogger(__name__)


class _LibraryLog(logging.Handler):
    """Keeps aiokafka's last complaint, which is the only place it says why it cannot connect."""

    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message.startswith(("Unable connect", "Unable to request metadata")):
            self.last = message.partition('": ')[2]
        log.debug("%s: %s", record.name, message)


_library_log = _LibraryLog()
for _name in ("aiokafka", "faust", "mode"):
    _logger = logging.getLogger(_name)
    # Below this level aiokafka prints whole requests, and one of them holds the password.
    _logger.setLevel(logging.WARNING)
    _logger.addHandler(_library_log)
    _logger.propagate = False


def client_options(settings: Settings) -> dict[str, Any]:
    """Arguments for any aiokafka producer, consumer or admin client. Raises BadSetting."""
    protocol = _protocol(settings)
    options: dict[str, Any] = {
        "bootstrap_servers": _brokers(settings),
        "client_id": "bluffwatch",
        "request_timeout_ms": REQUEST_SECONDS * 1000,
        "security_protocol": protocol,
    }
    if protocol.endswith("SSL"):
        options["ssl_context"] = _tls(settings)
    if protocol.startswith("SASL"):
        mechanism = settings.kafka_sasl_mechanism or "PLAIN"
        options["sasl_mechanism"] = _one_of("kafka_sasl_mechanism", mechanism, _MECHANISMS)
        options["sasl_plain_username"] = settings.require("kafka_username")
        options["sasl_plain_password"] = settings.require("kafka_password")
    return options


def _brokers(settings: Settings) -> list[str]:
    brokers = [each.strip() for each in settings.require("kafka").split(",") if each.strip()]
    matches = [_BROKER.fullmatch(broker) for broker in brokers]
    if not brokers or not all(match and int(match[2] or 0) < 65536 for match in matches):
        raise BadSetting("kafka must be HOST:PORT, or several of them separated by commas")
    return brokers


def _protocol(settings: Settings) -> str:
    if settings.kafka_security_protocol:
        return _one_of("kafka_security_protocol", settings.kafka_security_protocol, _PROTOCOLS)
    # A password travels in the clear only when that is asked for by name.
    if settings.kafka_username or settings.kafka_password:
        return "SASL_SSL"
    return "SSL" if settings.kafka_ca_file or settings.kafka_cert_file else "PLAINTEXT"


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value.upper() not in choices:
        raise BadSetting(f"{name} is {value!r}: use one of {', '.join(choices)}")
    return value.upper()


def _tls(settings: Settings) -> ssl.SSLContext:
    files = settings.kafka_ca_file
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            files = f"{settings.kafka_cert_file} and its key"
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, lambda: "")
    except OSError as error:
        raise BadSetting(f"cannot use {files} for Kafka: {error.strerror or error}") from None
    return context


@contextmanager
def kafka_errors(settings: Settings) -> Iterator[None]:
    """Turn the client's errors into Unavailable, or into Failure where waiting will not help."""
    where = f"Kafka at {settings.kafka}"
    try:
        yield
    except _DENIALS as error:
        user = f"the user {settings.kafka_username}" if settings.kafka_username else "this client"
        raise Failure(f"{where} denies {user} access: {_describe(error)}") from None
    except errors.MessageSizeTooLargeError:
        raise Failure(f"{where} refuses a record as too large: raise max.message.bytes") from None
    except errors.KafkaConnectionError as error:
        cause = _describe(error)
        if "bootstrap" in cause:
            cause = _library_log.last or "it does not answer"
        raise Unavailable(f"cannot reach {where}: {cause}") from None
    except TimeoutError:
        raise Unavailable(f"{where} did not answer in time") from None
    except (errors.KafkaError, ConnectionError) as error:
        raise Unavailable(f"{where} failed: {_describe(error)}") from None


def _describe(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__
