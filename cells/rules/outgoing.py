"""A merchant's endpoints are in its cell. Any other is in the home cell, and copied to the rest."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from cells.cell import Cell
from cells.group import Cells
from cells.rules.base import cell_of_id, cell_of_merchant, route, summed, unless_absent
from cells.rules.lists import rows_of
from cells.rules.sums import grouped_by
from domain.cells import IDS_IN_A_CELL
from domain.errors import NotFoundError
from domain.ledger.journals import HOUSE
from domain.outgoing import ENDPOINT_PREFIX, MessageState, read_id
from services.outgoing.endpoints import Webhooks, count_undelivered

Row = dict[str, Any]


def _number(row: Row) -> int:
    return int(row["id"].rpartition("_")[2])


@dataclass(frozen=True)
class _Routed:
    """Has the methods of `Webhooks`."""

    cells: Cells
    webhooks: Webhooks

    def _in(self, cell: Cell) -> Webhooks:
        return replace(self.webhooks, database=cell.runtime)

    async def _do(self, cell: Cell, work: Callable[[Webhooks], Awaitable[Row]]) -> Row:
        await self.cells.required([cell])
        with cell.named_in_outages():
            result = await work(self._in(cell))
        if cell is self.cells.home:
            await self.cells.copy_to(self.cells.named.values())
        return result

    async def _own(self, name: str) -> Cell:
        return await cell_of_id(self.cells, read_id(name, ENDPOINT_PREFIX, "endpoint"))

    async def add(self, url: str, merchant: str | None, events: Sequence[str]) -> Row:
        owner = merchant or self.webhooks.only_merchant or HOUSE
        is_one_cells = owner != HOUSE and owner.isprintable()
        own = await cell_of_merchant(self.cells, owner) if is_one_cells else None
        if own is None:  # a cell without its copy would drop the events that it has meanwhile
            await self.cells.required(self.cells.named.values())
        return await self._do(own or self.cells.home, lambda each: each.add(url, merchant, events))

    async def endpoints(self, after: str | None, limit: int | None) -> AsyncIterator[Row]:
        async def own(cell: Cell) -> AsyncIterator[Row]:
            async for row in self._in(cell).endpoints(after, None):
                if _number(row) // IDS_IN_A_CELL == cell.number:
                    yield row

        among = await self.cells.available(self.cells.chosen)
        async for row in rows_of({cell: own(cell) for cell in among}, _number, limit):
            yield row

    async def endpoint(self, name: str) -> Row:
        (cell,) = await self.cells.required([await self._own(name)])
        return await self._in(cell).endpoint(name)

    async def change(self, name: str, *changes: Any) -> Row:
        return await self._do(await self._own(name), lambda each: each.change(name, *changes))

    async def rotate(self, name: str, overlap: timedelta) -> Row:
        return await self._do(await self._own(name), lambda each: each.rotate(name, overlap))

    async def remove(self, name: str) -> Row:
        return await self._do(await self._own(name), lambda each: each.remove(name))

    async def _sending_to(self, name: str) -> list[Cell]:
        is_shared = (await self.endpoint(name))["merchant"] in (None, HOUSE)
        return self.cells.chosen if is_shared else [await self._own(name)]

    async def messages(
        self, name: str, state: MessageState | None, after: str | None, limit: int | None
    ) -> AsyncIterator[Row]:
        found = await self.cells.gather(
            await self._sending_to(name),
            lambda cell: unless_absent(self._in(cell).messages(name, state, after, limit)),
        )
        streams = {cell: rows for cell, rows in found.items() if rows}
        return rows_of(streams, _number, limit, reverse=True)

    async def replay(
        self, name: str, events: Sequence[str], state: MessageState, since: datetime | None
    ) -> int:
        among, count = await self._sending_to(name), 0

        def replaying(some: Sequence[str]) -> Callable[[Cell], Awaitable[int | None]]:
            return lambda cell: unless_absent(self._in(cell).replay(name, some, state, since))

        if not events:
            return sum(filter(None, (await self.cells.gather(among, replaying([]))).values()))
        for event in dict.fromkeys(events):
            if not await self.cells.find(among, replaying([event])):
                raise NotFoundError(f"{name} lacks {event}; the {count} before it were replayed")
            count += 1
        return count


route(lambda call: _Routed(call.cells, call.on(call.cells.home)), Webhooks)
route(summed(grouped_by("state", "endpoint", "error", since=min)), count_undelivered)
