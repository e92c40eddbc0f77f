"""Where fetched programs are kept, for every checkout of one user."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

_FETCH_SECONDS = 900


class Missing(Exception):
    """A program or a service cannot be had on this machine."""


def tell(message):
    print(f"services: {message}", file=sys.stderr, flush=True)


def cached(name, fetch):
    """The cache's folder `name`, which `fetch(folder)` fills on first use."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bluffwatch"
    home.mkdir(parents=True, exist_ok=True)
    folder = home / name
    complete = folder / ".complete"
    with FileLock(home / f"{name}.lock"):
        if not complete.exists():
            tell(f"fetching {name} into {folder}, once")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fetch(folder)
            complete.touch()
    return folder


def run_tool(*command, cwd=None):
    """Run a package manager quietly. Raises Missing, with its last words, if it fails."""
    if not shutil.which(command[0]):
        raise Missing(f"{command[0]} is not installed")
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=_FETCH_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Missing(f"{command[0]} did not finish in {_FETCH_SECONDS} s") from None
    if done.returncode:
        raise Missing(f"{command[0]} failed: {' '.join(done.stdout.split())[-500:]}")
