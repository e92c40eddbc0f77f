"""Makes the checkout's virtual environment for `./run`, with the standard library alone."""

import fcntl
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_SOURCES = ("bluffwatch", "schemas", "streams", "workers")


def pip_for(folder: Path) -> list[str]:
    """Creates the environment if need be, and returns the command that installs into it."""
    python = folder / "bin" / "python"
    has_ensurepip = find_spec("ensurepip") is not None
    if not python.exists():
        venv.create(folder, symlinks=True)
    if (folder / "bin" / "pip").exists():
        return [str(python), "-m", "pip"]
    if has_ensurepip:
        subprocess.run(
            [python, "-m", "ensurepip", "--default-pip"], check=True, capture_output=True
        )
        return [str(python), "-m", "pip"]
    # Debian ships ensurepip apart from Python.
    if find_spec("pip") is None:
        sys.exit("run: this Python has no pip; on Debian or Ubuntu, install python3-venv")
    return [sys.executable, "-m", "pip", "--python", str(python)]


def precompile(folder: Path) -> None:
    """Python has been told not to cache bytecode, so every command would compile it all again."""
    sources = [folder / "lib", *(ROOT / each for each in _SOURCES)]
    command = [folder / "bin" / "python", "-W", "ignore", "-m", "compileall", "-qq", "-j", "0"]
    subprocess.run([*command, "-x", "/site-packages/(pip|.*/tests)/", *sources], check=False)


def main(folder: Path, lock: Path, name: str, stamp: str) -> None:
    folder.mkdir(exist_ok=True)
    # Several commands may start at once in a fresh clone.
    with (folder / ".lock").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        done = folder / f".{name}"
        if done.exists() and done.read_text() == stamp and (folder / "bin" / "python").exists():
            return
        print(f"run: installing {lock.relative_to(ROOT)} into .venv, once", flush=True)
        options = ["--quiet", "--no-deps", "--no-compile", "--disable-pip-version-check"]
        install = [*pip_for(folder), "install", *options]
        if subprocess.run([*install, "-r", str(lock), "-e", str(ROOT)], check=False).returncode:
            sys.exit("run: the installation failed; pip's reason is above")
        if sys.dont_write_bytecode:
            precompile(folder)
        done.write_text(stamp)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4])
