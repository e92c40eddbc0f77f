"""What the Python rivals share: where to read, and the counts that they print."""

import json
import os

KAFKA = os.environ["BLUFFWATCH_KAFKA"]
PREFIX = os.environ["BLUFFWATCH_PREFIX"]
GROUP = f"{PREFIX}.workers"
TOPICS = [f"{PREFIX}.{name}" for name in ("claims", "resolutions", "capabilities")]

counts = {"claims": 0, "resolved": 0, "true": 0, "observations": 0}


def count(event: dict) -> None:
    """For those that join nothing: in this load each resolution has exactly one claim."""
    kind = event["type"]
    if kind == "claim":
        counts["claims"] += 1
    elif kind == "resolution":
        counts["resolved"] += 1
        counts["true"] += event["outcome"]
    elif kind == "observation":
        counts["observations"] += 1


def print_counts() -> None:
    # Straight to the descriptor, since Faust turns `print` into logging.
    os.write(1, f"counts {json.dumps(counts)}\n".encode())
