"""Answer a service's questions about the other cells, by calling a service in each of them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, TypeVar

from cells.cell import Cell, Reached, reach
from domain.bank.reconciliation import BankBooks
from domain.cells import CellDownError, describe_down
from domain.orders.matching import Group
from services.bank.balances import bank_books
from services.gate import across_cells as gate
from services.orders import across_cells as orders
from services.other_cells import ByCell
from services.reconciliation import across_cells as payments
from services.runtime import Runtime

T = TypeVar("T")


class Peers:
    """The `OtherCells` of one cell."""

    def __init__(self, own: Cell, every: Sequence[Cell]) -> None:
        self._own, self._every = own, every
        self._others = [each for each in every if each is not own]

    async def reach(self) -> Reached:
        """All cells, the home cell first. Raises CellDownError if its own is down."""
        if self._own.name in (cells := await reach(self._every)).down:
            raise CellDownError(cells.down)
        return cells

    async def _ask(self, question: Callable[[Runtime], Awaitable[T]]) -> ByCell[T]:
        async def answer(cell: Cell) -> T | None:
            with suppress(CellDownError), cell.named_in_outages():
                return None if await cell.why_down() else await question(cell.runtime)
            return None

        answers = await asyncio.gather(*map(answer, self._others))
        return {cell.name: each for cell, each in zip(self._others, answers, strict=True)}

    async def count_breaks(self, most: int) -> ByCell[int]:
        return await self._ask(lambda cell: gate.count_breaks(cell, most))

    async def merchants_of(self, routes: Collection[str]) -> ByCell[dict[str, str]]:
        return await self._ask(lambda cell: payments.merchants_of(cell, routes))

    async def found_twice(self, provider: str) -> ByCell[list[str]]:
        return await self._ask(lambda cell: payments.found_twice(cell, provider))

    async def twins_of(self, provider: str, accounts: Mapping[str, str]) -> ByCell[dict[str, str]]:
        return await self._ask(lambda cell: payments.twins_of(cell, provider, accounts))

    async def bank_books(self, day: date) -> list[BankBooks]:
        up, down = await reach(self._others)
        if down:
            raise CellDownError(down)
        return [await bank_books(each.runtime, day) for each in up]

    async def for_orders(self) -> "_Payments":
        return _Payments(await reach(self._others))


class _Payments:
    """An `OtherPayments`."""

    def __init__(self, others: Reached) -> None:
        self._up = {each.name: each.runtime for each in others.up}
        self.why_lacking = describe_down(others.down) or None

    async def states(self) -> list[dict[str, Any]]:
        return [await orders.state_of(each) for each in self._up.values()]

    async def changed(self, since: Mapping[str, int]) -> AsyncIterator[list[str]]:
        for each in self._up.values():
            async for names in orders.changed_in(each, since):
                yield names

    async def groups_around(self, names: Collection[str]) -> list[Group]:
        return [g for each in self._up.values() for g in await orders.groups_in(each, names)]

    async def retired_as_stated(self, digests: Mapping[str, int]) -> set[str]:
        return {n for each in self._up.values() for n in await orders.retired_in(each, digests)}

    async def with_findings(self, order_ids: Collection[str]) -> list[tuple[str, bool]]:
        return [f for each in self._up.values() for f in await orders.faulted_in(each, order_ids)]

    async def hand_over(self, cell: str, names: Collection[str]) -> None:
        if cell in self._up:
            await orders.take_over(self._up[cell], names)
