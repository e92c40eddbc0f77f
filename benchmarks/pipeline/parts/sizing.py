"""A fleet for 1,000,000 events a second, on paper, from the measured costs.

Workers and Redis shards each use one core, and are kept half busy, which is the load at which
latency is measured. Replicas come on top, and the brokers are not sized.
"""

from math import ceil

from benchmarks.pipeline.load import OPEN_CLAIMS, PEERS
from benchmarks.pipeline.report import Row, figure
from benchmarks.pipeline.run import Run
from bluffwatch.schemas.policy import Policy

_RATE = 1_000_000
_BUSY = 0.5
_SHARD_BYTES = 8 << 30


def sizing(run: Run) -> list[Row]:
    cost = run.cost
    worker = cost.total - cost.redis
    workers = ceil(_RATE * worker / 1e6 / _BUSY)
    for_cpu = ceil(_RATE * cost.redis / 1e6 / _BUSY)
    claims = PEERS * Policy().settled_claims_kept + OPEN_CLAIMS
    stored = claims * cost.redis_bytes_per_claim
    for_memory = ceil(stored / _SHARD_BYTES)
    return [
        figure(f"Workers, half busy at {worker:.1f} µs an event", workers, "{:,}"),
        figure("Partitions, so that the workers can double", 2 * workers, "{:,}"),
        figure(f"Redis shards for CPU, half busy at {cost.redis:.1f} µs an event", for_cpu, "{:,}"),
        figure(
            f"Redis memory: {PEERS:,} peers at full retention, {claims:,} claims at "
            f"{cost.redis_bytes_per_claim:.0f} bytes",
            stored / (1 << 30),
            "{:,.0f} GiB",
        ),
        figure(f"Redis shards for memory, at {_SHARD_BYTES >> 30} GiB each", for_memory, "{:,}"),
        figure("Redis Cluster shards", max(for_cpu, for_memory), "{:,}"),
    ]
