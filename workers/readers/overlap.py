"""Files of one command that overlap.

The fold knows a repeat for a limited time, and a file of history can span far more. So an event
that an earlier file held too is dropped here, if it is of a kind that counts once.
"""

from bluffwatch.schemas.events import Claim, Event, Observation, Resolution
from bluffwatch.workers.readers.batch import Batch
from bluffwatch.workers.readers.digests import DigestTable, digests_of

_DIGEST_BYTES = 16


class Overlap(DigestTable):
    """Knows the first file that held each event."""

    def new_in(self, batch: Batch, file_number: int) -> Batch:
        digests = digests_of(batch.events, _DIGEST_BYTES)
        first_in = self.holding(digests).setdefault
        repeats = {
            index
            for index, digest in enumerate(digests)
            if first_in(digest, file_number) != file_number and _counts_once(batch.events[index])
        }
        if not repeats:
            return batch
        rest = Batch(batch.file, from_table=batch.from_table)
        for index, event in enumerate(batch.events):
            if index not in repeats:
                rest.add(event, batch.places[index], batch.signed.get(index))
        return rest


def _counts_once(event: Event) -> bool:
    if type(event) is Observation:
        return event.observation_id is not None
    return type(event) is Claim or type(event) is Resolution
