import pytest

from tests.services.fixtures import cluster, prefix, services
from tests.services.shared import begin_run, end_run
from tests.support.data import shared_data

__all__ = ["cluster", "prefix", "services", "shared_data"]


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        begin_run()
        config.add_cleanup(end_run)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "services" in getattr(item, "fixturenames", ()):
            item.add_marker("services")
