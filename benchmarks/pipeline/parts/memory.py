"""What 2,000,000 open claims take, in the worker and in Redis."""

from benchmarks.pipeline.report import MIB, Row, at_most, figure
from benchmarks.pipeline.run import Run


def memory(run: Run) -> list[Row]:
    crowd = run.crowd
    each = crowd.redis_bytes / crowd.open_claims
    return [
        figure("Open claims, on one worker", crowd.open_claims, "{:,}"),
        at_most("The worker's peak RSS", crowd.worker_peak_bytes / MIB, 512, "{:.0f} MiB"),
        at_most("Redis's `used_memory`, per claim", each, 300, "{:.0f} bytes"),
    ]
