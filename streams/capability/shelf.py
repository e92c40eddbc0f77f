"""Keeping a peer's record small, however many of its declared tools it uses.

The record holds the tools that were used last, and any that a finding may be about. The others are
on a shelf of cells, and come back when an event names them.
"""

from collections.abc import Collection

from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.paged_dict import PagedDict, Pages
from bluffwatch.streams.capability.reconciliation import is_proven_failing
from bluffwatch.streams.capability.record import Capabilities, Tool

# Beyond this many declared tools in the record, all but half as many are shelved.
MAX_AT_HAND = 128

_PAGE = CellKind("D", dict[str, Tool])


class _Shelf(PagedDict[Tool]):
    keys_per_page = 8


def shelve_surplus(record: Capabilities, ctx: Context) -> None:
    if len(record.tools) - record.unlisted <= MAX_AT_HAND:
        return
    alerted = {name for names in record.alerted.values() for name in names}
    idle = [name for name, tool in record.tools.items() if _is_idle(tool) and name not in alerted]
    idle.sort(key=lambda name: record.tools[name].last_used)
    surplus, shelf = idle[: -(MAX_AT_HAND // 2)], _shelf(record, ctx)
    shelf.prefetch(surplus)
    for name in surplus:
        tool = record.tools.pop(name)
        record.shelf_has_tests |= bool(tool.failure_test or tool.probe_test or tool.declared_after)
        shelf.put(name, tool)


def recall(record: Capabilities, ctx: Context, names: Collection[str]) -> None:
    if record.shelf is None:
        return
    shelf = _shelf(record, ctx)
    shelf.prefetch(names)
    for name in names:
        if tool := shelf.pop(name):
            record.tools[name] = tool


def recall_all(record: Capabilities, ctx: Context) -> None:
    record.tools = all_tools(record, ctx)
    clear_shelf(record, ctx)


def all_tools(record: Capabilities, ctx: Context) -> dict[str, Tool]:
    if record.shelf is None:
        return record.tools
    return dict(_shelf(record, ctx).items()) | record.tools


def clear_shelf(record: Capabilities, ctx: Context) -> None:
    if record.shelf is not None:
        _shelf(record, ctx).clear()
        record.shelf, record.shelf_has_tests = None, False


def _is_idle(tool: Tool) -> bool:
    return tool.declared and not (tool.in_grace or tool.undeclared or is_proven_failing(tool))


def _shelf(record: Capabilities, ctx: Context) -> _Shelf:
    head = record.shelf = record.shelf or Pages()
    return _Shelf(head, ctx.cells, _PAGE, _PAGE.key(ctx.peer_id, "tools"))
