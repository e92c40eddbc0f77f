"""Public data sets, read in place: they are not part of the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("BLUFFWATCH_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "reference.csv").is_file():
        pytest.skip(f"no public data sets in {folder}; set BLUFFWATCH_TEST_DATA to their folder")
    return folder
