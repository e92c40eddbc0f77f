import asyncio
import gc
import json
import subprocess
import sys

import pytest
from aiokafka.errors import UnknownMemberIdError

import bluffwatch.workers.cluster.kafka.errors  # noqa: F401

PROGRAM = """
import logging, sys
from bluffwatch.workers.console.logs import configure_logs
from bluffwatch.transport.settings import Settings

secrets = dict(token="t0ken", kafka_password="k4fka", redis="redis://ann:r%40dis@store/0")
configure_logs(Settings(log_format=sys.argv[1], log_level="info", **secrets))
log = logging.getLogger("test")
log.debug("too fine")
log.info("peer %s", "ann\\n2026 error forged\\x1b[2J", extra={"partition": 3, "with": "t0ken"})
log.warning("%s, r@dis and https://bob:other@host/", secrets)
raise RuntimeError("k4fka")
"""


def logged(log_format):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, log_format], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_secret_and_no_forged_line_is_logged(log_format):
    log = logged(log_format)
    for unwanted in ("t0ken", "k4fka", "r%40dis", "r@dis", "other", "\x1b", "\n2026 error", "fine"):
        assert unwanted not in log
    assert "RuntimeError: [hidden]" in log


def test_each_json_line_is_one_object_with_its_fields():
    info, warning, crash = map(json.loads, logged("json").splitlines())
    assert (info["level"], info["logger"], info["partition"]) == ("info", "test", 3)
    assert info["time"].endswith("Z")
    assert (warning["level"], crash["level"]) == ("warning", "critical")
    assert crash["exception"].startswith("Traceback")


@pytest.mark.parametrize(("error", "shown"), [(UnknownMemberIdError, False), (KeyError, True)])
async def test_the_failure_of_a_request_that_was_given_up_is_no_error(caplog, error, shown):
    async def request():
        raise error

    await asyncio.wait([asyncio.create_task(request())])
    await asyncio.sleep(0)
    gc.collect()
    levels = [each.levelname for each in caplog.records if error.__name__ in each.getMessage()]
    assert ("ERROR" in levels) == shown
