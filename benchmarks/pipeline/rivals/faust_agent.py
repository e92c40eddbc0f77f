"""A Faust agent as its quick start shows one, with default settings. It only decodes."""

import atexit

import faust

from benchmarks.pipeline.rivals.tally import GROUP, KAFKA, TOPICS, count, print_counts

app = faust.App(GROUP, broker=f"kafka://{KAFKA}")
events = app.topic(*TOPICS, key_serializer="raw", value_serializer="json")


@app.agent(events)
async def decode(stream):
    async for event in stream:
        count(event)


if __name__ == "__main__":
    atexit.register(print_counts)
    app.main()
