"""Follows a page of the manual as a reader would, in an empty folder.

A code block's opening line says what to do with it:

    ```sh, ```python     Run it. It must succeed. Exported variables last to the end of the page.
    ```sh                If it ends in `&`, leave it running.
    ```LANGUAGE NAME     Save it as the file NAME.
    ```text              The block before must print this, and may print more. `...` is any text.
    ```text eventually   The same, but the block before is run again until it does.
    ```LANGUAGE not-run  Pass over it.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from bluffwatch.schemas.http import DEFAULT_PORT
from tests.services.process import HOST, Process, free_port, wait_until
from tests.support.server import plain_environment

_PATIENCE = 90


@dataclass
class Step:
    language: str
    name: str
    code: str
    prints: str = ""
    eventually: bool = False


def steps(page):
    found = []
    for language, name, code in re.findall(r"^```(\w*) ?(.*)\n((?s:.*?))^```", page, re.MULTILINE):
        if language == "text":
            found[-1].prints, found[-1].eventually = code, name == "eventually"
        else:
            found.append(Step(language, name, code))
    return [each for each in found if each.name != "not-run"]


def shows(output, excerpt):
    """Whether the excerpt's lines come in that order, however the columns are spaced."""
    pieces = (r"\s+".join(map(re.escape, each.split())) for each in re.split(r"\.{3}|\n", excerpt))
    for piece in pieces:
        if not (found := re.search(piece, output)):
            return False
        output = output[found.end() :]
    return True


class Reader(ExitStack):
    """A shell in `folder`, where a free port stands in for the server's usual one."""

    def __init__(self, folder, **env):
        super().__init__()
        self.port = free_port()
        self.folder, self._own = folder / "work", folder / "bin"
        self.folder.mkdir(exist_ok=True)
        self._own.mkdir()
        python = shlex.quote(sys.executable)
        self._program(
            "bluffwatch",
            f'[ "$1" = serve ] && set -- "$@" --port {self.port}',
            f'exec {python} -m bluffwatch "$@"',
        )
        self._program(
            "python",
            f"export BLUFFWATCH_URL=${{BLUFFWATCH_URL:-http://{HOST}:{self.port}}}",
            f'exec {python} "$@"',
        )
        # It succeeds only for packages that the tests have installed.
        self._program("pip", f'exec {python} -m pip "$@" --no-index --disable-pip-version-check')
        self._exports = self._own / "exports"
        self._exports.touch()
        path = f"{self._own}{os.pathsep}{os.environ['PATH']}"
        self._env = plain_environment() | {"PATH": path, "no_proxy": f"{HOST},localhost"} | env

    def _program(self, name, *lines):
        (self._own / name).write_text("\n".join(["#!/bin/sh", *lines, ""]))
        (self._own / name).chmod(0o755)

    def follow(self, page):
        for step in steps(page.replace(f":{DEFAULT_PORT}", f":{self.port}")):
            if step.name:
                (self.folder / step.name).write_text(step.code)
            elif step.language == "python":
                self._finish(f"python -c {shlex.quote(step.code)}", step)
            elif step.language == "sh" and step.code.endswith("&\n"):
                self._start(step.code.removesuffix("&\n"), step)
            elif step.language == "sh":
                self._finish(step.code, step)

    def _shell(self, script):
        exports = shlex.quote(str(self._exports))
        return ["sh", "-ec", f". {exports}\n{script}\nexport -p > {exports}"]

    def _start(self, command, step):
        log = self._own / f"{len(list(self._own.iterdir()))}.log"
        process = Process(self._shell(f"exec {command}"), log, self._env, self.folder)
        self.callback(process.kill)
        process.wait_until(lambda: shows(process.log, step.prints), f"{command}:\n{step.prints}")

    def _finish(self, script, step):
        done = None

        def worked():
            nonlocal done
            done = subprocess.run(
                self._shell(script),
                env=self._env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=_PATIENCE,
            )
            print(f"$ {step.code}{done.stdout}")
            return done.returncode == 0 and shows(done.stdout, step.prints)

        with suppress(TimeoutError):
            wait_until(worked, seconds=_PATIENCE if step.eventually else 0, pause=1)
            return
        raise AssertionError(
            f"{step.code}should print:\n{step.prints}\n"
            f"It exited with {done.returncode}, and printed:\n{done.stdout}"
        )
