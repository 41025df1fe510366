"""Recheck the final judgements in a second session, while the run compares what is new."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from db.postgres import snapshots
from db.postgres.pool import Db, alongside
from db.reconciliation import final_judgements
from domain.findings.kinds import FindingKind, is_break_by_default

_PAGE = 1000


class Recheck:
    """Its results are complete once `finish` has returned."""

    in_second: "asyncio.Task[None]"

    def __init__(self, connection: str, basis: int) -> None:
        self._connection, self._basis = connection, basis
        self._pages: Iterator[list[str]] = iter(())
        self.lapsed: set[str] = set()  # these payments must be judged again
        self.faulted: set[str] = set()  # these stand, and have a break

    async def run(self, url: str, snapshot: str) -> None:
        async with snapshots.joined(url, snapshot) as db:
            breaks = list(filter(is_break_by_default, FindingKind))
            refs, faulted = await final_judgements.stored(db, self._connection, breaks)
            self._pages = (refs[start : start + _PAGE] for start in range(0, len(refs), _PAGE))
            self.faulted = set(faulted)
            self.lapsed.update(await final_judgements.with_other_findings(db, self._connection))
            await self._take_pages(db)

    async def finish(self, db: Db) -> None:
        """The run's own session shares the pages that are left."""
        await self._take_pages(db)
        await self.in_second
        self.faulted -= self.lapsed

    async def _take_pages(self, db: Db) -> None:
        for page in self._pages:
            self.lapsed.update(
                await final_judgements.changed(db, self._connection, self._basis, page[0], page[-1])
            )


@asynccontextmanager
async def rechecking(url: str, db: Db, connection: str, basis: int) -> AsyncIterator[Recheck]:
    recheck = Recheck(connection, basis)
    async with alongside(recheck.run(url, await snapshots.export(db))) as recheck.in_second:
        yield recheck
