"""Merge the cells' lists into one, in order and a page at a time."""

from collections import OrderedDict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from cells.cell import Cell
from cells.rules.base import Call, Rule, cells_of_merchant
from cells.scope import current_scope
from domain.cells import CellDownError
from domain.errors import BadInputError

Row = dict[str, Any]
Key = Callable[[Any], Any]

BY_ID = itemgetter("id")
_PAGES_REMEMBERED = 1000
_LONG_AGO = datetime.min.replace(tzinfo=UTC)
# Where each cell's list had got to at the end of a page, so that the next need not start over.
_page_ends: OrderedDict[str, dict[str, Any]] = OrderedDict()


def time_of(field: str) -> Key:
    return lambda row: row[field] or _LONG_AGO


async def merge(
    streams: Mapping[Cell, AsyncIterator[Any]], key: Key, *, reverse: bool = False
) -> AsyncGenerator[tuple[Cell, Any], None]:
    """Each stream keeps its own order. One whose cell goes down is named as missing."""
    heads: dict[Cell, tuple[Any, Any]] = {}
    pick = max if reverse else min

    async def advance(cell: Cell) -> None:
        try:
            with cell.named_in_outages():
                row = await anext(streams[cell], None)
        except CellDownError as error:
            current_scope().missing.update(error.reasons)
            row = None
        if row is None:
            heads.pop(cell, None)
        else:
            heads[cell] = key(row), row

    try:
        for cell in streams:
            await advance(cell)
        while heads:
            cell = pick(heads, key=lambda each: heads[each][0])
            yield cell, heads[cell][1]
            await advance(cell)
    finally:
        for stream in streams.values():
            if isinstance(stream, AsyncGenerator):
                await stream.aclose()


async def rows_of(
    streams: Mapping[Cell, AsyncIterator[Any]],
    key: Key,
    limit: int | None = None,
    *,
    reverse: bool = False,
) -> AsyncIterator[Any]:
    """Of rows that are equal, as the house merchant's are, only the first is given."""
    count, last = 0, None
    async with aclosing(merge(streams, key, reverse=reverse)) as merged:
        async for cell, row in merged:
            if last and last[0] is not cell and last[1] == row:
                continue
            yield row
            count, last = count + 1, (cell, row)
            if count == limit:
                return


async def listing_cells(call: Call) -> list[Cell]:
    which = call.arguments.get("which")
    merchant = call.arguments.get("merchant") or getattr(which, "merchant", None)
    return await call.cells.available(await cells_of_merchant(call, merchant))


def in_order(key: Key = BY_ID, *, reverse: bool = False, is_limited: bool = True) -> Rule:
    """For a list whose cursor is a value of its `key`, and so means the same in every cell."""

    async def rule(call: Call) -> AsyncIterator[Row]:
        streams = {cell: call.on(cell) for cell in await listing_cells(call)}
        limit = call.arguments.get("limit") if is_limited else None
        async for row in rows_of(streams, key, limit, reverse=reverse):
            yield row

    return rule


def interleaved(key: Key, cursor: str, *, reverse: bool = False, id_of: Key = BY_ID) -> Rule:
    """For a list whose cursor is a row's id, which only that row's own cell can place."""

    async def rule(call: Call) -> AsyncIterator[Row]:
        def read(cell: Cell, after: object, limit: int | None) -> Any:
            return call.on(cell, **{cursor: after, "limit": limit})

        filters = [v for k, v in list(call.arguments.items())[1:] if k not in (cursor, "limit")]
        name = repr((call.cells.url, id(call.service), filters, list(current_scope().only)))
        pages = Pages(name, await listing_cells(call), read, key, id_of, reverse=reverse)
        async for row in pages.after(call[cursor], call["limit"]):
            yield row

    return rule


class Pages:
    def __init__(
        self,
        name: str,
        cells: list[Cell],
        read: Callable[[Cell, Any, int | None], AsyncIterator[Any]],
        key: Key,
        id_of: Key,
        *,
        reverse: bool,
    ) -> None:
        self._name, self._cells, self._read = name, cells, read
        self._key, self._id_of, self._reverse = key, id_of, reverse

    async def after(self, cursor: object, limit: int | None) -> AsyncIterator[Any]:
        """A page that this process did not end is found by merging again from the first row."""
        ends = _page_ends.get(f"{self._name} {cursor}")
        if len(self._cells) == 1 and not (ends or current_scope().missing):
            ends = {self._cells[0].name: cursor}
        is_skipping, reached, count = cursor is not None and ends is None, dict(ends or {}), 0
        streams = {
            cell: self._read(cell, reached.get(cell.name), None if is_skipping else limit)
            for cell in self._cells
        }
        async with aclosing(merge(streams, self._key, reverse=self._reverse)) as merged:
            async for cell, row in merged:
                reached[cell.name] = row_id = self._id_of(row)
                if is_skipping:
                    is_skipping = row_id != cursor
                    continue
                count += 1
                if limit and count >= limit - 1:  # a caller may ask for one row more than it shows
                    _page_ends[f"{self._name} {row_id}"] = dict(reached)
                    if len(_page_ends) > _PAGES_REMEMBERED:
                        _page_ends.popitem(last=False)
                yield row
                if count == limit:
                    return
        if is_skipping:
            raise BadInputError("that row has left the list, so begin again", field="after")
