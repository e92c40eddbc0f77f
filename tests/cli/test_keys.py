"""The `key` commands, from a new key to its revocation."""

import pytest

from tests.support.files import run


@pytest.mark.parametrize("key_id", ["plain", "-Axh_9", "--xh_9"])
def test_a_key_can_be_revoked_by_the_id_that_was_printed(key_id, tmp_path):
    data = ("--data", tmp_path / "data")
    assert run("key", "generate", tmp_path / "ann.key").status == 0
    added = run("key", "add", "ann", tmp_path / "ann.key.pub", f"--id={key_id}", *data)
    assert f"Registered key {key_id} for ann." in added.out
    assert run("key", "revoke", "ann", "-another", *data).status == 1
    assert f"Revoked key {key_id} of ann." in run("key", "revoke", "ann", key_id, *data).out
