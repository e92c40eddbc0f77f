"""Observing a tool each time it is called. Its arguments and results are never sent."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast, overload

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


class ToolObserver:
    """A call that returns is a success, and one that raises an Exception is a failure."""

    def __init__(self, observe: Callable[..., None]) -> None:
        self._observe = observe

    @overload
    def __call__(self, name: Tool, /) -> Tool: ...

    @overload
    def __call__(
        self, name: str | None = None, /, *, peer_id: str | None = None, critical: bool = False
    ) -> Callable[[Tool], Tool]: ...

    def __call__(
        self, name: Any = None, /, *, peer_id: str | None = None, critical: bool = False
    ) -> Any:
        if callable(name):
            return self()(name)

        def decorate(tool: Tool) -> Tool:
            capability = name or getattr(tool, "__name__", type(tool).__name__)
            return _wrap(tool, lambda: self._call(capability, peer_id, critical))

        return decorate

    @contextmanager
    def _call(self, capability: str, peer_id: str | None, critical: bool) -> Iterator[None]:
        success = None  # Cancelled or abandoned: it was called, with no word on how it went.
        where = _context.get()
        try:
            yield
            success = True
        except Exception:
            success = False
            raise
        finally:
            self._observe(
                capability, success=success, context=where, peer_id=peer_id, critical=critical
            )


def _wrap(tool: Tool, call: Callable[[], AbstractContextManager[None]]) -> Tool:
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
