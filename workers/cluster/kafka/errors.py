"""What the Kafka client's errors and logs mean to an operator."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from aiokafka import errors

from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.settings import Settings

_DENIALS = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
)

log = logging.getLogger(__name__)


class MixedReleases(Unavailable):
    """The workers' group has members of another release."""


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


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """aiokafka finishes a request that we have cancelled, and asyncio would report its failure."""
    if record.exc_info and isinstance(record.exc_info[1], errors.KafkaError):
        log.debug("a cancelled request failed: %s", record.exc_info[1])
        return False
    return True


logging.getLogger("asyncio").addFilter(_is_worth_showing)


@contextmanager
def kafka_errors(settings: Settings) -> Iterator[None]:
    """Turn the client's errors into Unavailable, or into Failure where waiting will not help."""
    where = f"Kafka at {settings.kafka}"
    try:
        yield
    except _DENIALS as error:
        user = f"the user {settings.kafka_username}" if settings.kafka_username else "this client"
        raise Failure(f"{where} denies {user} access: {_describe(error)}") from None
    except errors.InconsistentGroupProtocolError:
        raise MixedReleases(
            f"workers of another release are running on the prefix {settings.prefix}, and "
            "releases cannot mix: stop them all, and then start the new ones"
        ) from None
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
