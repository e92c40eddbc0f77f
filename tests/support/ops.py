"""What the tests of metrics, webhooks and deployment share."""

from base64 import b64encode
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
SECRET = f"whsec_{b64encode(b'a secret that only these tests use').decode()}"


def record_of(peer_id, confidence, right_in_ten, count=100):
    """A peer's claims, and their resolutions."""
    ids = [{"peer_id": peer_id, "claim_id": f"c{number}"} for number in range(count)]
    return (
        [{"type": "claim", "confidence": confidence, **each} for each in ids],
        [
            {"type": "resolution", "outcome": number * 3 % 10 < right_in_ten, **each}
            for number, each in enumerate(ids)
        ],
    )


def bluffer(peer_id):
    return record_of(peer_id, 0.95, 3)


def honest(peer_id):
    return record_of(peer_id, 0.8, 8)


def send_records(cluster, *records):
    cluster.send("claims", [claim for claims, _ in records for claim in claims])
    cluster.send("resolutions", [each for _, resolutions in records for each in resolutions])


class Scrape:
    def __init__(self, text):
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    def matching(self, name, **labels):
        return [
            sample
            for sample in self.samples
            if sample.name == f"bluffwatch_{name}" and labels.items() <= sample.labels.items()
        ]

    def total(self, name, **labels):
        """None if there is no such series."""
        samples = self.matching(name, **labels)
        return sum(sample.value for sample in samples) if samples else None

    def values_of(self, label):
        return {sample.labels[label] for sample in self.samples if label in sample.labels}


def get(url, **options):
    """The response, or None while nothing answers."""
    try:
        return httpx.get(url, timeout=20, **options)
    except httpx.TransportError:
        return None


def scrape(url):
    response = get(f"{url}/metrics")
    return Scrape(response.text if response else "")
