"""`python -m tests.services -- COMMAND`: run COMMAND beside a fresh Kafka and Redis."""

import os
import signal
import subprocess
import sys

from tests.services.cache import Missing, tell
from tests.services.pair import fresh_services

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _on_ending(handler):
    for number in _ENDINGS:
        signal.signal(number, handler)


def _in_foreground():
    try:
        with open("/dev/tty") as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _run(command, services):
    addresses = {"BLUFFWATCH_KAFKA": services.kafka, "BLUFFWATCH_REDIS": services.redis}
    try:
        child = subprocess.Popen(command, env=os.environ | addresses)
    except OSError as error:
        tell(f"cannot run {command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126

    def forward(number, _frame):
        # A terminal has sent its Ctrl-C to the command already.
        if number != signal.SIGINT or not _in_foreground():
            child.send_signal(number)

    _on_ending(forward)
    status = child.wait()
    return status if status >= 0 else 128 - status


def main(arguments):
    command = arguments[1:] if arguments[:1] == ["--"] else arguments
    if not command or arguments[0] in ("-h", "--help"):
        tell("usage: ./run services -- COMMAND [ARGUMENT...]")
        return 0 if command else 2
    _on_ending(lambda number, _frame: sys.exit(128 + number))
    tell("starting Apache Kafka and Redis")
    try:
        with fresh_services() as services:
            tell(f"BLUFFWATCH_KAFKA={services.kafka} BLUFFWATCH_REDIS={services.redis}")
            return _run(command, services)
    except (Missing, ChildProcessError, TimeoutError) as error:
        tell(str(error))
        return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
