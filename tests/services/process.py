"""A server as a child process, and waiting without guessing how long."""

import random
import signal
import socket
import subprocess
import time
from pathlib import Path

HOST = "127.0.0.1"
_handed_out = set()


def free_port():
    """A free loopback port, below the ephemeral range so that it stays free over a restart."""
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def wait_until(condition, what="the condition", seconds=90, pause=0.1):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return value


class Process:
    """A child whose output goes to a log file. It has its own session, so Ctrl-C spares it."""

    def __init__(self, command, log, env=None, cwd=None):
        self.log_file = Path(log)
        with self.log_file.open("wb") as output:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def running(self):
        return self._child.poll() is None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def wait_until(self, condition, what, seconds=120):
        """Like `wait_until`, but fails at once, with the log, if the process has ended."""

        def met():
            running = self.running
            if not (value := condition()) and not running:
                raise ChildProcessError(f"it ended before {what}:\n{self.log[-3000:]}")
            return value

        try:
            return wait_until(met, what, seconds)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.log[-3000:]}") from None

    def wait_for_log(self, text, seconds=120):
        self.wait_until(lambda: text in self.log, f"{text!r} in the log", seconds)

    def wait(self, seconds=120):
        """The exit status."""
        try:
            return self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"still running after {seconds} s:\n{self.log[-3000:]}") from None

    def signal(self, number):
        self._child.send_signal(number)

    def stop(self, seconds=60):
        """SIGTERM, and SIGKILL if that is not enough. Returns the exit status."""
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        try:
            return self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self):
        self._child.kill()
        return self._child.wait()


class Server:
    """Keeps its ports and its data over `stop` or `kill` and the next `start`."""

    process = None

    def start(self):
        raise NotImplementedError

    def stop(self):
        if self.process:
            self.process.stop()

    def kill(self):
        if self.process:
            self.process.kill()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
