"""One cell, and whether it is up."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from domain.cells import CellDownError
from domain.errors import is_failed_write
from services.cells import Probe, down
from services.database import DATABASE_ERRORS
from services.runtime import Runtime

_PROBE_STANDS_SECONDS = 1
_PATIENCE_WHILE_DOWN_SECONDS = 0.25


class Cell:
    def __init__(self, name: str, runtime: Runtime, probe: Probe) -> None:
        self.name, self.runtime = name, runtime
        self.number: int | None = None  # known once it has answered
        self.prepared = asyncio.Event()  # this process may write to it
        self.preparing = asyncio.Lock()
        self.probe = probe
        self._why_down: str | None = None
        self._answer: asyncio.Task[None] | None = None
        self._answered_at = 0.0

    async def why_down(self, *, afresh: bool = False) -> str | None:
        """Callers that ask together share one question. A cell that was down gets little time."""
        is_old = afresh or time.monotonic() - self._answered_at > _PROBE_STANDS_SECONDS
        if self._answer is None or (self._answer.done() and is_old):
            self._answer = asyncio.create_task(self._ask())
        patience = _PATIENCE_WHILE_DOWN_SECONDS if self._why_down and not afresh else None
        done, _ = await asyncio.wait([self._answer], timeout=patience)
        for each in done:
            each.result()  # it raises if the database is another cell's
        return self._why_down

    async def _ask(self) -> None:
        try:
            self.number = await self.probe.number()
            self._why_down = "it needs `tallygate migrate`" if self.number is None else None
        except CellDownError as error:
            self._why_down = error.reasons[self.name]
        finally:
            self._answered_at = time.monotonic()

    @contextmanager
    def named_in_outages(self) -> Iterator[None]:
        try:
            yield
        except DATABASE_ERRORS as error:
            if is_failed_write(error):
                raise
            self._answered_at = 0.0
            raise down(self.name, error) from error


class Reached(NamedTuple):
    up: list[Cell]
    down: dict[str, str]  # why, by name


async def reach(cells: Iterable[Cell]) -> Reached:
    """Asks each afresh, and keeps their order."""
    cells = list(cells)
    whys = await asyncio.gather(*(each.why_down(afresh=True) for each in cells))
    reasons = {cell.name: why for cell, why in zip(cells, whys, strict=True) if why}
    return Reached([each for each in cells if each.name not in reasons], reasons)
