"""What `replay` costs beside a bare `csv` read of the same table, and how its memory grows.

    python -m benchmarks.replay [--rows N] [--peers N]

Each measurement is a fresh process. Its CPU time leaves out the interpreter's start and imports.
"""

import argparse
import contextlib
import csv
import io
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

DOMAINS = 8
_START = datetime(2025, 1, 1, tzinfo=UTC)
_YEAR_SECONDS = 365 * 86_400
_BARE_READS = 5


def write_table(path: Path, rows: int, peers: int, *, dated: bool) -> None:
    """Honest peers, each row on its own question. Dated rows are out of order, over one year."""
    chance = random.Random(0)
    with path.open("w") as file:
        file.write("peer,question,confidence,outcome,domain,claimed_at,resolved_at\n")
        for row in range(rows):
            confidence = chance.randrange(50, 100) / 100
            outcome = int(chance.random() < confidence)
            dates = ","
            if dated:
                claimed = _START + timedelta(seconds=chance.randrange(_YEAR_SECONDS))
                dates = f"{claimed.isoformat()},{(claimed + timedelta(days=2)).date()}"
            peer, domain = chance.randrange(peers), chance.randrange(DOMAINS)
            file.write(f"peer-{peer},q{row},{confidence},{outcome},domain-{domain},{dates}\n")


def bare_read(path: str, rows: int) -> float:
    best = float("inf")
    for _ in range(_BARE_READS):
        start = time.process_time()
        with Path(path).open(newline="") as file:
            for _ in csv.reader(file):
                pass
        best = min(best, time.process_time() - start)
    return best


def reader_alone(path: str, rows: int) -> float:
    from bluffwatch.workers.offline.file_run import RunSummary, batches
    from bluffwatch.workers.readers.base.options import ReadOptions
    from bluffwatch.workers.readers.files import open_files

    start = time.process_time()
    with open_files([path], ReadOptions()) as readers:
        events = sum(len(batch.events) for batch in batches(readers, RunSummary(), "Reading"))
    seconds = time.process_time() - start
    assert events == 2 * rows
    return seconds


def whole_replay(path: str, rows: int) -> float:
    from bluffwatch.workers.cli.commands.replay import command

    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()) as out:
        command.main([path, "--json", "--strict"], standalone_mode=False)
    seconds = time.process_time() - start
    assert sum(peer["resolved"] for peer in json.loads(out.getvalue())["peers"]) == rows
    return seconds


STAGES = {"csv": bare_read, "reader": reader_alone, "replay": whole_replay}


def measure(stage: str, path: Path, rows: int) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    command = [sys.executable, __file__, "--rows", str(rows), "--stage", stage, str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, mebibytes = json.loads(done.stdout)
    return seconds, mebibytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="also run at a quarter of it")
    parser.add_argument("--peers", type=int, default=4, help="each retains up to 100,000 claims")
    parser.add_argument("--stage", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.stage:
        seconds = STAGES[given.stage[0]](given.stage[1], given.rows)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(json.dumps([seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)]))
        return
    print(f"{given.peers} peers")
    print("| Table | Rows | Stage | µs a row | Times csv | Peak MiB |\n|---|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for kind in ("undated", "dated"):
            for rows in (given.rows // 4, given.rows):
                write_table(path, rows, given.peers, dated=kind == "dated")
                results = {stage: measure(stage, path, rows) for stage in STAGES}
                for stage, (seconds, peak) in results.items():
                    cost, ratio = seconds / rows * 1e6, seconds / results["csv"][0]
                    print(
                        f"| {kind} | {rows:,} | {stage} | {cost:.1f} | {ratio:.0f} | {peak:.0f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
