"""Verdicts straight from the verdict topic."""

import logging

from msgspec import DecodeError, json

from bluffwatch.schemas.outputs import Verdict
from bluffwatch.subscriber.place import Place
from bluffwatch.subscriber.seen import Seen
from bluffwatch.transport.settings import Settings
from bluffwatch.transport.topic_reader import TopicReader

log = logging.getLogger("bluffwatch")


class KafkaSource:
    def __init__(self, settings: Settings) -> None:
        self.name = f"kafka:{settings.prefix}"
        self._reader = TopicReader(settings, "verdicts")

    async def fetch(self, place: Place, seconds: float) -> None:
        try:
            if not self._reader.is_open:
                start = json.decode(place.cursor or "{}", type=dict[int, int])
                if not await self._reader.open(start) or place.cursor is None:
                    await self._take_snapshot(place)
            else:
                place.add(await self._read(seconds))
            place.cursor = json.encode(await self._reader.offsets()).decode()
        except BaseException:
            # What was read may not have been added, so start again from the cursor.
            await self._reader.close()
            raise

    async def _take_snapshot(self, place: Place) -> None:
        """The topic keeps every verdict, so reading it through shows what is firing."""
        seen = Seen()
        standing: dict[str, Verdict] = {}
        while not await self._reader.has_caught_up():
            for verdict in await self._read(1):
                if seen.is_new(verdict):
                    seen.add(verdict)
                    standing.pop(verdict.alert_id, None)
                    if verdict.status == "firing" or verdict.alert_id in place.firing:
                        standing[verdict.alert_id] = verdict
        place.begin_again(standing.values(), seen.latest)

    async def _read(self, seconds: float) -> list[Verdict]:
        verdicts = []
        for data in await self._reader.read(min(seconds, 1)):
            try:
                verdicts.append(json.decode(data, type=Verdict))
            except (DecodeError, UnicodeDecodeError) as error:
                log.warning("skipped a record that is not a verdict: %r", str(error))
        return verdicts

    async def close(self) -> None:
        await self._reader.close()
