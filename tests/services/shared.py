"""The one Kafka and Redis of a test run, started by whichever pytest process first needs them.

They live in a keeper process, which ends when the run's folder is removed or pytest is gone.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import psutil
from filelock import FileLock

from tests.services.cache import Missing
from tests.services.pair import Services
from tests.services.process import Process, wait_until

ROOT = Path(__file__).resolve().parents[2]
_RUN = "BLUFFWATCH_TEST_RUN"
_FIRST_FETCH_SECONDS = 1200


def begin_run():
    """Call in pytest's first process, before xdist starts the others."""
    os.environ[_RUN] = folder = tempfile.mkdtemp(prefix="bluffwatch-run-")
    Path(folder, "pytest.pid").write_text(str(os.getpid()))


def end_run():
    folder = Path(os.environ.pop(_RUN))
    keeper = folder / "keeper.pid"
    pid = int(keeper.read_text()) if keeper.exists() else None
    shutil.rmtree(folder, ignore_errors=True)
    if pid:
        wait_until(lambda: not _alive(pid), "the services to stop")


def shared_services():
    kafka, redis = (os.environ.get(f"BLUFFWATCH_TEST_{name}") for name in ("KAFKA", "REDIS"))
    if kafka and redis:
        return Services(kafka, redis)
    folder = Path(os.environ[_RUN])
    addresses, log = folder / "addresses.json", folder / "keeper.log"
    with FileLock(folder / "lock"):
        if not log.exists():
            keep = (sys.executable, "-m", __name__, folder)
            keeper = Process((sys.executable, "-m", "tests.services", "--", *keep), log, cwd=ROOT)
            (folder / "keeper.pid").write_text(str(keeper.pid))
            wait_until(
                lambda: addresses.exists() or not keeper.running, "Kafka", _FIRST_FETCH_SECONDS
            )
    if not addresses.exists():
        raise Missing(log.read_text().strip())
    return Services(*json.loads(addresses.read_text()))


def _alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _keep(folder):
    pytest_pid = int((folder / "pytest.pid").read_text())
    draft = folder / "addresses.draft"
    draft.write_text(json.dumps([os.environ["BLUFFWATCH_KAFKA"], os.environ["BLUFFWATCH_REDIS"]]))
    draft.replace(folder / "addresses.json")
    while folder.exists() and _alive(pytest_pid):
        time.sleep(0.2)


if __name__ == "__main__":
    _keep(Path(sys.argv[1]))
