"""A call of a service over cells, and the ways of finding the one cell that it is about."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from cells.cell import Cell
from cells.group import Cells
from domain.cells import IDS_IN_A_CELL, CellDownError
from domain.errors import BadInputError, NotFoundError
from domain.ledger.journals import HOUSE
from services.merchant.profiles import merchant_exists

T = TypeVar("T")
Service = Callable[..., Any]


class Call:
    """`call["limit"]` is an argument, by the name that the service gives it."""

    def __init__(
        self, cells: Cells, service: Service, given: Iterable[object], named: Mapping[str, object]
    ) -> None:
        self.cells, self.service = cells, service
        self._signature = inspect.signature(service)
        bound = self._signature.bind(cells, *given, **named)
        bound.apply_defaults()
        self._first = next(iter(bound.arguments))
        self.arguments = bound.arguments

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    def on(self, cell: Cell, **changes: object) -> Any:
        """What the service returns in that cell, with some arguments changed."""
        bound = self._signature.bind_partial()
        bound.arguments.update(self.arguments | {self._first: cell.runtime} | changes)
        return self.service(*bound.args, **bound.kwargs)

    @property
    def among(self) -> list[Cell]:
        """The chosen cells. A call about one connection has no need of the others."""
        named = self.arguments.get("connection") or self.arguments.get("connection_name")
        named = named or getattr(self.arguments.get("which"), "connection", None)
        own = self.cells.of_connection(getattr(named, "name", named))
        return [own] if own in self.cells.chosen and own else self.cells.chosen

    async def gather(self, **changes: object) -> dict[Cell, Any]:
        return await self.cells.gather(self.among, lambda cell: self.on(cell, **changes))

    async def find(self) -> dict[Cell, Any]:
        """The cells in which the service neither gives nothing nor raises NotFoundError."""
        return await self.cells.find(self.among, lambda cell: unless_absent(self.on(cell)))

    async def in_one(self, cell: Cell, **changes: object) -> Any:
        await self.cells.required([cell])
        with cell.named_in_outages():
            return await self.on(cell, **changes)

    async def in_turn(self, changes: Mapping[Cell, Mapping[str, object]]) -> list[Any]:
        """No transaction spans cells, so a refusal says in which the change was made."""
        await self.cells.required(changes)
        results: dict[str, Any] = {}
        for cell, changed in changes.items():
            try:
                results[cell.name] = await self.in_one(cell, **changed)
            except (BadInputError, CellDownError) as error:
                if results:
                    done = f"That is in the cell {cell.name}. It was done in {', '.join(results)}."
                    error.args = (f"{str(error).rstrip('.')}. {done}",)
                raise
        return list(results.values())


async def unless_absent(found: Awaitable[T]) -> T | None:
    try:
        return await found
    except NotFoundError:
        return None


Rule = Callable[[Call], Any]
Locator = Callable[[Call], Awaitable[Cell]]
R = TypeVar("R", bound=Rule)

RULES: dict[Service, Rule] = {}


def rule_for(*services: Service) -> Callable[[R], R]:
    def register(rule: R) -> R:
        route(rule, *services)
        return rule

    return register


def route(rule: Rule, *services: Service) -> None:
    RULES.update(dict.fromkeys(services, rule))


def one(locate: Locator) -> Rule:
    async def rule(call: Call) -> Any:
        return await call.in_one(await locate(call))

    return rule


def one_stream(locate: Locator) -> Rule:
    async def rule(call: Call) -> AsyncIterator[Any]:
        (cell,) = await call.cells.required([await locate(call)])
        with cell.named_in_outages():
            async for row in call.on(cell):
                yield row

    return rule


def one_block(locate: Locator) -> Rule:
    """For a service that is used in a `with` statement."""

    @asynccontextmanager
    async def rule(call: Call) -> AsyncIterator[Any]:
        (cell,) = await call.cells.required([await locate(call)])
        async with call.on(cell) as opened:
            yield opened

    return rule


def summed(add: Callable[[list[Any]], Any]) -> Rule:
    async def rule(call: Call) -> Any:
        return add(list((await call.gather()).values()))

    return rule


async def everywhere(call: Call) -> Any:
    """For what every cell has a copy of. Gives the home cell's result."""
    return (await call.in_turn({cell: {} for cell in await call.cells.whole()}))[0]


async def wherever_found(call: Call) -> Any:
    found = await call.find()
    if len(found) > 1:
        names = " and ".join(cell.name for cell in found)
        raise BadInputError(f"the cells {names} both have that id: say which with --connection")
    return next(iter(found.values())) if found else await call.in_one(call.among[0])


async def at_home(call: Call) -> Cell:
    return call.cells.home


async def anywhere(call: Call) -> Cell:
    """For what is the same in every cell, such as the calendar."""
    up, reasons = await call.cells.split(call.cells.named.values())
    if not up:
        raise CellDownError(reasons)
    return up[0]


async def cell_of_id(cells: Cells, row_id: int, ids_in_a_cell: int = IDS_IN_A_CELL) -> Cell:
    """An id that is no cell's goes to the home cell, which then does not find it."""
    number = row_id // ids_in_a_cell
    reasons: dict[str, str] = {}
    if all(cell.number != number for cell in cells.named.values()):
        _, reasons = await cells.split(c for c in cells.named.values() if c.number is None)
    found = next((cell for cell in cells.named.values() if cell.number == number), None)
    if found is None and reasons:
        raise CellDownError(reasons)
    return found or cells.home


async def by_cell(cells: Cells, ids: Iterable[int]) -> dict[Cell, list[int]]:
    grouped: dict[Cell, list[int]] = {}
    for each in ids:
        grouped.setdefault(await cell_of_id(cells, each), []).append(each)
    return grouped


def by_id(name: str, ids_in_a_cell: int = IDS_IN_A_CELL) -> Locator:
    return lambda call: cell_of_id(call.cells, call[name], ids_in_a_cell)


def by_connection(name_of: Callable[[Call], str | None]) -> Locator:
    async def locate(call: Call) -> Cell:
        name = name_of(call)
        return call.cells.of_connection(call.cells.connection(str(name)).name) or call.cells.home

    return locate


async def _having_merchant(cells: Cells, merchant: str) -> dict[Cell, bool]:
    """Several only for a seller whom events have added in each."""
    return await cells.find(cells.named.values(), lambda c: merchant_exists(c.runtime, merchant))


async def cell_of_merchant(cells: Cells, merchant: str) -> Cell | None:
    """The house has accounts in every cell, so it is that of the chosen cell, or the home cell."""
    if merchant == HOUSE:
        return cells.chosen[0]
    found = await _having_merchant(cells, merchant)
    return next((cell for cell in cells.chosen if cell in found), None) or next(iter(found), None)


def by_merchant(name: str) -> Locator:
    async def locate(call: Call) -> Cell:
        return await cell_of_merchant(call.cells, call[name]) or call.cells.home

    return locate


async def cells_of_merchant(call: Call, merchant: str | None) -> list[Cell]:
    """Those that a list or a total needs, where it may be narrowed to a merchant."""
    if merchant in (None, HOUSE):
        return call.among
    found = await _having_merchant(call.cells, str(merchant))
    return [cell for cell in call.among if cell in found] or call.among
