"""A deployment that holds very many open claims, on two partitions."""

import re
from pathlib import Path

import psutil

from benchmarks.pipeline.contenders import check_workers, start_worker
from benchmarks.pipeline.load import Load
from benchmarks.pipeline.rig import Rig

PARTITIONS = 2


class Crowd:
    """One worker takes them all in, as fast as it can."""

    def __init__(self, rig: Rig, open_claims: int, policy: str = "") -> None:
        self.rig = rig
        self.load = Load(open_claims=open_claims)
        worker = start_worker(rig, policy)
        empty = rig.redis_bytes()
        rig.write(self.load.opening())
        rig.wait_until_done()
        self.open_claims = open_claims
        self.redis_bytes = rig.redis_bytes() - empty
        self.worker_peak_bytes = _peak_bytes(worker.pid)
        check_workers(rig, self.load.counts)


def _peak_bytes(pid: int) -> int:
    """Only Linux keeps the peak. Elsewhere this is the resident size now."""
    status = Path(f"/proc/{pid}/status")
    if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+) kB", status.read_text())):
        return 1024 * int(peak[1])
    return psutil.Process(pid).memory_info().rss
