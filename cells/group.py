"""The cells of an installation: which are up, and which of them a request is about."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

import structlog

from cells.cell import Cell, reach
from cells.peers import Peers
from cells.scope import current_scope
from domain.cells import CellDownError
from domain.errors import BadInputError
from services.cells import Probe, give_number, join, read_copies, store_copies, take_revocations
from services.database import Clock
from services.gate.across_cells import recount_breaks
from services.operations.alerts import queue_cell_down
from services.payment import house_keys
from services.repeating import repeat
from services.restore.witness import Witness
from services.runtime import ProviderConnection, Runtime, open_runtime
from services.startup import prepare
from settings.loading import Locations
from settings.model import Settings

log = structlog.get_logger()

T = TypeVar("T")

_RETRY_SECONDS = 1
_WATCH_EVERY_SECONDS = 3
_DOWN_SECONDS_TO_ALERT = 30


class Cells(Runtime):
    """To a service that is not routed, such as signing in, this is the home cell."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.named = {each.name: each for each in cells}
        self.home = cells[0]
        self.writes = False  # then a cell counts as down until it is prepared
        vars(self).update(vars(self.home.runtime))

    @property
    def settings(self) -> Settings:  # type: ignore[override]
        return self.home.runtime.settings

    @property
    def connections(self) -> dict[str, ProviderConnection]:
        each = self.named.values()
        return {name: found for cell in each for name, found in cell.runtime.connections.items()}

    @property
    def witness(self) -> Witness:  # type: ignore[override]
        """That of a restored cell, if there is one: no payment is accepted until all are sound."""
        each = [cell.runtime.witness for cell in self.named.values()]
        return next((witness for witness in each if witness.held_because), each[0])

    def of_connection(self, name: str | None) -> Cell | None:
        each = self.named.values()
        return next((cell for cell in each if name in cell.runtime.settings.connections), None)

    @property
    def chosen(self) -> list[Cell]:
        """Those that --cell names, or all."""
        only = current_scope().only
        return [cell for name, cell in self.named.items() if not only or name in only]

    async def _why_down(self, cell: Cell) -> str | None:
        why = await cell.why_down()
        return why or ("it is starting" if self.writes and not cell.prepared.is_set() else None)

    async def split(self, among: Iterable[Cell]) -> tuple[list[Cell], dict[str, str]]:
        """Those that are up, in the order of their ids, and why the rest are down."""
        among = list(among)
        whys = dict(zip(among, await asyncio.gather(*map(self._why_down, among)), strict=True))
        up = sorted((each for each in among if not whys[each]), key=lambda each: each.number or 0)
        return up, {cell.name: why for cell, why in whys.items() if why}

    async def available(self, among: Iterable[Cell]) -> list[Cell]:
        """For an answer that can do without some cells, and then names them."""
        up, reasons = await self.split(among)
        if reasons and not up:
            raise CellDownError(reasons)
        current_scope().missing.update(reasons)
        return up

    async def required(self, among: Iterable[Cell]) -> list[Cell]:
        up, reasons = await self.split(among)
        if reasons:
            raise CellDownError(reasons)
        return up

    async def whole(self) -> list[Cell]:
        """For what is done to all cells or to none."""
        if len(self.chosen) < len(self.named):
            raise BadInputError("that is done in every cell, so none can be chosen")
        return await self.required(self.named.values())

    async def _attempt(
        self, among: Iterable[Cell], work: Callable[[Cell], Awaitable[T]]
    ) -> tuple[dict[Cell, T], dict[str, str]]:
        up, reasons = await self.split(among)

        async def attempt(cell: Cell) -> T:
            with cell.named_in_outages():
                return await work(cell)

        results: dict[Cell, T] = {}
        outcomes = await asyncio.gather(*map(attempt, up), return_exceptions=True)
        for cell, outcome in zip(up, outcomes, strict=True):
            if isinstance(outcome, CellDownError):
                reasons |= outcome.reasons
            elif isinstance(outcome, BaseException):
                raise outcome
            else:
                results[cell] = outcome
        return results, reasons

    async def gather(
        self, among: Iterable[Cell], work: Callable[[Cell], Awaitable[T]]
    ) -> dict[Cell, T]:
        """Work in each cell at once. One that is down is left out, and named as missing."""
        results, reasons = await self._attempt(among, work)
        if reasons and not results:
            raise CellDownError(reasons)
        current_scope().missing.update(reasons)
        return results

    async def find(
        self, among: Iterable[Cell], look: Callable[[Cell], Awaitable[T]]
    ) -> dict[Cell, T]:
        """What each cell that has it gives. It is absent only if every cell could say so."""
        results, reasons = await self._attempt(among, look)
        found = {cell: result for cell, result in results.items() if result}
        if reasons and not found:
            raise CellDownError(reasons)
        return found

    async def prepare(self) -> list[int]:
        """Make ready every cell that is up. Returns the migrations that any was given."""
        self.writes, applied, joined = True, set(), []
        for cell in self.named.values():  # all first, since settings may be mended by a command
            with self._noting_outage(cell):
                applied.update(await self._join(cell))
                joined.append(cell)
        for cell in joined:
            with self._noting_outage(cell):
                await self._prepare(cell)
        self.refusal = next((cell.runtime.refusal for cell in joined if cell.runtime.refusal), None)
        return sorted(applied)

    @contextmanager
    def _noting_outage(self, cell: Cell) -> Iterator[None]:
        try:
            with cell.named_in_outages():
                yield
        except CellDownError as error:
            log.warning("cell_down", cell=cell.name, detail=str(error))

    async def _join(self, cell: Cell) -> list[int]:
        await cell.probe.number()  # a silent server would hold the migration up for longer
        applied = await join(cell.runtime, partial(give_number, self.home.runtime))
        await cell.why_down(afresh=True)
        return applied

    async def _prepare(self, cell: Cell) -> None:
        await prepare(cell.runtime)
        cell.prepared.set()
        await self.copy_to([cell])

    async def once_prepared(self, cell: Cell) -> None:
        """For a cell that was down when this process started."""

        async def attempt() -> None:
            await self._join(cell)
            await self._prepare(cell)

        async with cell.preparing:
            if not cell.prepared.is_set():
                trying = asyncio.create_task(repeat(attempt, _RETRY_SECONDS, "cell_not_prepared"))
                try:
                    await cell.prepared.wait()
                finally:
                    trying.cancel()

    async def _copy(self, cell: Cell) -> None:
        if revoked := await store_copies(cell.runtime, partial(read_copies, self.home.runtime)):
            await take_revocations(self.home.runtime, cell.name, revoked)

    async def copy_to(self, among: Iterable[Cell]) -> dict[str, str]:
        """Returns why any missed it. Those take it from their worker, and before any approval."""
        if why := await self.home.why_down():
            return {self.home.name: why}
        return (await self._attempt((c for c in among if c is not self.home), self._copy))[1]

    async def copy_now(self, cell: Cell) -> None:
        if cell is not self.home:
            await self.required([self.home, cell])
            await self._copy(cell)

    async def tell_missed_keys(self, cell: Cell) -> None:
        """Tell the others of the house merchant's keys that it took while they were down."""
        for name in await house_keys.cells_to_tell(cell.runtime, list(self.named)):
            if not await (other := self.named[name]).why_down():
                note = partial(house_keys.note_taken, other.runtime, cell=cell.name)
                await house_keys.tell_missed(cell.runtime, name, note)

    async def keep_watch(self) -> None:
        """A worker's part: keep its cells' copies fresh, and alert of any cell that stays down."""
        since: dict[str, float] = {}

        async def look() -> None:
            nonlocal since
            # A cell that this worker does not serve need not be prepared in it.
            reasons = (await reach(self.named.values())).down | (await self.split(self.chosen))[1]
            up = [cell for name, cell in self.named.items() if name not in reasons]
            since = {name: since.get(name, time.monotonic()) for name in reasons}
            for name, why in reasons.items() if up else ():
                if time.monotonic() - since[name] > _DOWN_SECONDS_TO_ALERT:
                    await queue_cell_down(up[0].runtime, name, why)
            await self.copy_to(self.chosen)
            await self._attempt(self.chosen, tend)

        async def tend(cell: Cell) -> None:
            await recount_breaks(cell.runtime)
            await house_keys.forget_old(cell.runtime)
            await self.tell_missed_keys(cell)

        await repeat(look, _WATCH_EVERY_SECONDS, "cells_not_watched")


@asynccontextmanager
async def open_cells(
    locations: Locations, clock: Clock, settings: Settings
) -> AsyncIterator[Cells]:
    async with AsyncExitStack() as held:
        cells = []
        for name in settings.cell_names:
            opening = open_runtime(replace(locations, cell=name), clock, settings.of_cell(name))
            runtime = await held.enter_async_context(opening)
            probe = await Probe.open(name, runtime.url)
            held.callback(probe.pool.terminate)
            cells.append(Cell(name, runtime, probe))
        for each in cells:
            each.runtime.other_cells = Peers(each, cells)
        yield Cells(cells)


def runtimes_of(runtime: Runtime) -> list[Runtime]:
    return [c.runtime for c in runtime.named.values()] if isinstance(runtime, Cells) else [runtime]


def runtime_of(runtime: Runtime, connection: str) -> Runtime:
    """The runtime to store a connection's webhooks and requests in, which may be down."""
    if not isinstance(runtime, Cells):
        return runtime
    cell = runtime.of_connection(connection) or runtime.home
    if not cell.prepared.is_set():
        raise CellDownError({cell.name: "it has not been reached since this process started"})
    return cell.runtime


async def in_each_cell(runtime: Runtime, work: Callable[[Runtime], Awaitable[object]]) -> None:
    """Run a process's background work in each chosen cell, from when that cell is first up."""
    if not isinstance(runtime, Cells):
        await work(runtime)
        return

    async def run(cell: Cell) -> None:
        structlog.contextvars.bind_contextvars(cell=cell.name)
        await runtime.once_prepared(cell)
        await work(cell.runtime)

    async with asyncio.TaskGroup() as tasks:
        for cell in runtime.chosen:
            tasks.create_task(run(cell))


async def prepare_all(runtime: Runtime) -> list[int]:
    return await (runtime.prepare() if isinstance(runtime, Cells) else prepare(runtime))
