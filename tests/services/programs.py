"""Finds a program on PATH, or fetches it from Debian or conda-forge into the user's cache."""

import os
import shlex
import shutil
from dataclasses import dataclass
from functools import cache

from tests.services.cache import Missing, cached, run_tool


@dataclass(frozen=True)
class Source:
    debian: str | None = None
    conda: str | None = None
    # Its name in other distributions.
    alias: str | None = None
    # Its place in the Debian package, if that is not usr/bin.
    path: str | None = None
    # It starts no service and works best with its files in their places, so root installs it.
    install: bool = False


_SOURCES = {
    "redis-server": Source("redis-server", "redis-server"),
    "redis-cli": Source("redis-server", "redis-server"),
    "prometheus": Source("prometheus", "prometheus"),
    "promtool": Source("prometheus", "prometheus"),
    "prometheus-alertmanager": Source("prometheus-alertmanager", alias="alertmanager"),
    "amtool": Source("prometheus-alertmanager"),
    "chromium": Source(
        "chromium", alias="chromium-browser", path="usr/lib/chromium/chromium", install=True
    ),
    "docker-compose": Source(conda="docker-compose"),
}


@cache
def program(name):
    """The full path of a program. Raises Missing, with the reasons, if it cannot be had."""
    source = _SOURCES.get(name, Source())
    if found := shutil.which(name) or shutil.which(source.alias or name):
        return found
    reasons = ["it is not on PATH"]
    for package, fetch in ((source.debian, _from_debian), (source.conda, _from_conda)):
        if package:
            try:
                return fetch(name, source)
            except Missing as reason:
                reasons.append(str(reason))
    raise Missing(f"cannot get {name}: {'; '.join(reasons)}")


def _from_debian(name, source):
    if not shutil.which("apt-get"):
        raise Missing("apt-get is not installed")
    if source.install and os.geteuid() == 0:
        cached(f"installed-{source.debian}", lambda _: _install(source.debian))
        if found := shutil.which(name):
            return found
    root = cached(f"debian-{source.debian}", lambda folder: _unpack(source.debian, folder))
    binary = root / (source.path or f"usr/bin/{name}")
    if not binary.exists():
        raise Missing(f"the package {source.debian} has no {name}")
    return _launcher(root, name, binary)


def _install(package):
    patient = ("apt-get", "-o", "DPkg::Lock::Timeout=300")
    run_tool(*patient, "update")
    run_tool(*patient, "install", "--yes", "--no-install-recommends", package)


def _unpack(package, root):
    """The package and what it needs, unpacked: this takes no root and starts no service."""
    state = root / "apt"
    for folder in ("lists", "archives"):
        (state / folder / "partial").mkdir(parents=True)
    (state / "apt.conf").write_text(
        f'Dir::State::Lists "{state}/lists"; Dir::Cache "{state}";\n'
        f'Dir::Cache::archives "{state}/archives"; Debug::NoLocking "true";\n'
        "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
    )
    apt = ("apt-get", "--config-file", str(state / "apt.conf"))
    run_tool(*apt, "update")
    only_download = ("--yes", "--download-only", "--reinstall", "--no-install-recommends")
    run_tool(*apt, "install", *only_download, package)
    for archive in (state / "archives").glob("*.deb"):
        run_tool("dpkg-deb", "--extract", str(archive), str(root))
    shutil.rmtree(state)


def _launcher(root, name, binary):
    """A script that runs the binary with the libraries that were unpacked beside it."""
    launcher = root / name
    if not launcher.exists():
        libraries = ":".join(str(folder) for folder in root.glob("**/lib/*-linux-gnu*"))
        setting = f"export LD_LIBRARY_PATH={shlex.quote(libraries)}\n" if libraries else ""
        draft = root / f"{name}.{os.getpid()}"
        draft.write_text(f'#!/bin/sh\n{setting}exec {shlex.quote(str(binary))} "$@"\n')
        draft.chmod(0o755)
        draft.replace(launcher)
    return str(launcher)


def _from_conda(name, source):
    def create(folder):
        channel = ("--override-channels", "--channel", "conda-forge")
        run_tool("micromamba", "create", "--yes", "-p", str(folder / "env"), *channel, source.conda)

    environment = cached(f"conda-{source.conda}", create) / "env"
    for binary in (environment / "bin" / name, *environment.glob(f"**/{name}")):
        if binary.is_file():
            return str(binary)
    raise Missing(f"the package {source.conda} has no {name}")
