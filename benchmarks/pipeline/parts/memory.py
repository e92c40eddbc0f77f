"""What 2,000,000 open claims take, in the worker and in Redis."""

from benchmarks.pipeline.contenders import WITHOUT_WORDS
from benchmarks.pipeline.crowd import PARTITIONS, Crowd
from benchmarks.pipeline.report import MIB, Row, figure
from benchmarks.pipeline.rig import Rig
from benchmarks.pipeline.run import Run


def memory(run: Run) -> list[Row]:
    # On a twentieth of the claims, since all else is the same in both and cancels out.
    few = run.scaled(100_000)
    words = _bytes_per_claim(few, "") - _bytes_per_claim(few, WITHOUT_WORDS)
    crowd = run.crowd
    each = crowd.redis_bytes / crowd.open_claims
    return [
        figure("Open claims, on one worker", crowd.open_claims, "{:,}"),
        figure("The worker's peak RSS", crowd.worker_peak_bytes / MIB, "{:.0f} MiB"),
        figure("Redis's `used_memory`, per claim", each, "{:.0f} bytes"),
        figure("… of which its words", words, "{:.0f} bytes"),
    ]


def _bytes_per_claim(open_claims: int, policy: str) -> float:
    with Rig(PARTITIONS) as rig:
        return Crowd(rig, open_claims, policy).redis_bytes / open_claims
