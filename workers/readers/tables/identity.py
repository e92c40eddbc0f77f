"""Row ids: a digest of the row's values and its occurrence number among equal rows.

Stored claims are known by these ids, so how they are made must never change.
"""

from collections.abc import Iterable

from bluffwatch.workers.readers.digests import DigestTable, digests_of

# Within a file, rows whose digests collide still differ in their occurrence number.
_DIGEST_BYTES = 8


class RowIds(DigestTable):
    """The ids of one file's rows."""

    def of(self, contents: Iterable[tuple[object, ...]]) -> list[str]:
        digests = digests_of(contents, _DIGEST_BYTES)
        seen = self.holding(digests)
        ids = []
        for digest in digests:
            seen[digest] = occurrence = seen.get(digest, 0) + 1
            ids.append(f"row-{digest}-{occurrence}")
        return ids
