import os

import pytest

from tests.support.server import serve


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("BLUFFWATCH_")]:
        if not name.startswith("BLUFFWATCH_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
def server(tmp_path):
    with serve(tmp_path) as running:
        yield running
