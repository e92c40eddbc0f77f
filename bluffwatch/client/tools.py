"""Observing a tool each time it is called. Its arguments and results are never sent."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

Tool = TypeVar("Tool", bound=Callable[..., Any])

_context: ContextVar[str | None] = ContextVar("bluffwatch_context", default=None)


@contextmanager
def context(name: str) -> Iterator[None]:
    """Name the task or conversation that decorated tools are called in, in this thread or task."""
    token = _context.set(name)
    try:
        yield
    finally:
        _context.reset(token)


def observed(tool: Tool, observe: Callable[..., None]) -> Tool:
    """A call that returns is a success, and one that raises an Exception is a failure."""

    @contextmanager
    def call() -> Iterator[None]:
        success = None  # Cancelled or abandoned: it was called, with no word on how it went.
        where = _context.get()
        try:
            yield
            success = True
        except Exception:
            success = False
            raise
        finally:
            observe(success=success, context=where)

    async def streaming(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with call():
            async for item in tool(*args, **kwargs):
                yield item

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        with call():
            return await tool(*args, **kwargs)

    def yielding(*args: Any, **kwargs: Any) -> Any:
        with call():
            return (yield from tool(*args, **kwargs))

    def plain(*args: Any, **kwargs: Any) -> Any:
        with call():
            return tool(*args, **kwargs)

    wrapper: Callable[..., Any] = plain
    if inspect.isasyncgenfunction(tool):
        wrapper = streaming
    elif inspect.iscoroutinefunction(tool):
        wrapper = awaiting
    elif inspect.isgeneratorfunction(tool):
        wrapper = yielding
    return cast(Tool, wraps(tool)(wrapper))
