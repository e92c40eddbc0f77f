"""An event loop for a blocking caller that has to use aiokafka."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class _Inline(ThreadPoolExecutor):
    """Python stops its thread pools before `atexit`, and the last flush still looks up hosts."""

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def private_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_Inline())
    return loop


def close_loop(loop: asyncio.AbstractEventLoop) -> None:
    if tasks := asyncio.all_tasks(loop):
        for task in tasks:
            task.cancel()
        loop.run_until_complete(asyncio.wait(tasks, timeout=1))
    loop.close()


async def stop_quietly(client: Any) -> None:
    """Stop an aiokafka client, which may wait for a broker that is gone, or leak a cancellation."""

    async def stop() -> None:
        with suppress(Exception, asyncio.CancelledError):
            await client.stop()

    stopping = asyncio.ensure_future(stop())
    await asyncio.wait([stopping], timeout=2)
    stopping.cancel()
