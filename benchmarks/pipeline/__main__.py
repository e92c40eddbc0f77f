"""./run services -- python -m benchmarks.pipeline [PART...]

Measures the pipeline on the Kafka and Redis that BLUFFWATCH_KAFKA and BLUFFWATCH_REDIS name.
Nothing else should use that Redis or this machine meanwhile. A wrong count fails the run.
"""

import gc
import json
import os
import platform
import time
from dataclasses import asdict
from pathlib import Path

import click

from benchmarks.pipeline.contenders import RIVALS
from benchmarks.pipeline.counts import Miscount
from benchmarks.pipeline.parts.latency import latency
from benchmarks.pipeline.parts.memory import memory
from benchmarks.pipeline.parts.options import options
from benchmarks.pipeline.parts.profile import profile
from benchmarks.pipeline.parts.retention import retention
from benchmarks.pipeline.parts.scaling import scaling
from benchmarks.pipeline.parts.sizing import sizing
from benchmarks.pipeline.parts.split import split
from benchmarks.pipeline.parts.takeover import takeover
from benchmarks.pipeline.parts.throughput import throughput
from benchmarks.pipeline.parts.traces import traces
from benchmarks.pipeline.report import table
from benchmarks.pipeline.rig import tell
from benchmarks.pipeline.run import FULL_EVENTS, Run
from tests.services.cache import Missing

# In the order in which they run. The last two share a deployment, which would disturb the others.
_PARTS = (
    *(throughput, latency, scaling, options, traces, split, retention),
    *(sizing, profile, memory, takeover),
)
PARTS = {part.__name__: part for part in _PARTS}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--events",
    type=click.IntRange(3000),
    default=FULL_EVENTS,
    show_default=True,
    help="Measured events for each contender. Fewer shrink every part alike.",
)
@click.option(
    "--rival",
    "rivals",
    type=click.Choice([*RIVALS, "none"]),
    multiple=True,
    help="Measure these rivals only.",
)
@click.option("--json", "json_file", type=click.Path(dir_okay=False, path_type=Path))
def main(
    parts: tuple[str, ...], events: int, rivals: tuple[str, ...], json_file: Path | None
) -> None:
    if not (os.environ.get("BLUFFWATCH_KAFKA") and os.environ.get("BLUFFWATCH_REDIS")):
        raise click.UsageError("set BLUFFWATCH_KAFKA and BLUFFWATCH_REDIS, as ./run services does")
    # Millions of records are held, and a collection over them would be timed as latency.
    gc.disable()
    setting = f"{events:,} events, {os.cpu_count()} cores, Python {platform.python_version()}"
    if events < FULL_EVENTS:
        setting += ". A run this small overstates every cost"
    print(f"{setting}.\n", flush=True)
    results: dict[str, object] = {}
    failed = []
    with Run(events, [name for name in RIVALS if name in rivals or not rivals]) as run:
        for name in (name for name in PARTS if name in parts or not parts):
            began = time.monotonic()
            try:
                rows = PARTS[name](run)
            except (Miscount, Missing, ChildProcessError, TimeoutError) as error:
                tell(f"{name} failed: {error}")
                failed.append(name)
                continue
            print(table(name.capitalize(), rows), flush=True)
            tell(f"{name} took {time.monotonic() - began:.0f} s")
            results[name] = [asdict(row) for row in rows]
            if json_file:
                json_file.write_text(json.dumps({"setting": setting, "parts": results}, indent=2))
    if failed:
        raise click.ClickException(f"no figures for {', '.join(failed)}")


if __name__ == "__main__":
    main()
