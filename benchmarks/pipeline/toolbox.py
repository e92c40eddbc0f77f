"""The rivals' libraries and the profiler, kept in the user's cache and out of the product."""

import shutil
import sys
from hashlib import sha256
from pathlib import Path

from deploy.bootstrap import pip_for
from tests.services.cache import cached, run_tool
from tests.services.programs import program as system_program

_RIVALS = Path(__file__).with_name("rivals")
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def _stamp(*files: Path) -> str:
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def program(name: str) -> Path:
    """A program of the rivals' own virtual environment, on the Python that runs bluffwatch."""
    requirements = _RIVALS / "requirements.txt"

    def install(folder: Path) -> None:
        run_tool(*pip_for(folder), "install", "--quiet", "-r", str(requirements))

    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return cached(f"rivals-{python}-{_stamp(requirements)}", install) / "bin" / name


def kafka_streams_command() -> list[object]:
    pom, source = _RIVALS / "pom.xml", _RIVALS / "StreamsJob.java"

    def build(folder: Path) -> None:
        shutil.copy(pom, folder)
        run_tool("mvn", "--batch-mode", "--quiet", _COPY_JARS, "-DoutputDirectory=jars", cwd=folder)
        run_tool("javac", "-cp", "jars/*", "-d", "classes", str(source), cwd=folder)

    java = system_program("java")
    folder = cached(f"kafka-streams-{_stamp(pom, source)}", build)
    options = ("-Xms1g", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
    return [java, *options, "-cp", f"{folder}/jars/*:{folder}/classes", "StreamsJob"]
