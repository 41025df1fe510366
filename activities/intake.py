"""Commit signed deliveries to the inbox. Requests that arrive together share one commit."""

import asyncio
from collections import Counter
from collections.abc import Sequence

import structlog

from db import delivery
from db.delivery import Arrival
from db.pool import Pool
from domain.delivery import Origin
from providers.base import Received

log = structlog.get_logger()
MAX_WAITING_BYTES = 64 * 2**20
_BYTES_PER_COMMIT = 8 * 2**20
_COMMIT_TIMEOUT_SECONDS = 8  # Adyen gives up after ten
_OVERHEAD_BYTES = 2048  # what a waiting request costs beside its body


class FullError(Exception):
    """More is waiting for a commit than may."""


class Intake:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._waiting: list[tuple[list[Arrival], int, asyncio.Future[bool]]] = []
        self._waiting_bytes = 0
        self._wake = asyncio.Event()
        self._counts: Counter[tuple[str, str]] = Counter()

    def store(self, connection: str, received: Sequence[Received]) -> asyncio.Future[bool]:
        """Resolves to True once the bytes are committed, and to False if they may not be."""
        size = sum([len(each.body) + _OVERHEAD_BYTES for each in received])
        if self._waiting_bytes + size > MAX_WAITING_BYTES:
            raise FullError
        stored: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        arrivals = [Arrival(identity, connection, body) for identity, body in received]
        self._waiting.append((arrivals, size, stored))
        self._waiting_bytes += size
        self._wake.set()
        return stored

    def count(self, connection: str, outcome: str) -> None:
        self._counts[connection, outcome] += 1

    async def keep_committing(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            while self._waiting:
                await self._commit_some()

    async def _commit_some(self) -> None:
        taken = size = 0
        while taken < len(self._waiting) and size < _BYTES_PER_COMMIT:
            size += self._waiting[taken][1]
            taken += 1
        requests, self._waiting = self._waiting[:taken], self._waiting[taken:]
        committed = await self._commit([each for arrivals, _, _ in requests for each in arrivals])
        self._waiting_bytes -= size
        for _, _, stored in requests:
            if not stored.done():
                stored.set_result(committed)

    async def _commit(self, arrivals: list[Arrival]) -> bool:
        try:
            async with asyncio.timeout(_COMMIT_TIMEOUT_SECONDS), self._pool.acquire() as db:
                try:
                    new = await delivery.store(db, arrivals, Origin.WEBHOOK, dispatch=True)
                except asyncio.CancelledError:
                    db.terminate()  # or handing it back would wait on the silent server too
                    raise
        except Exception as error:
            log.error("deliveries_not_stored", count=len(arrivals), error=type(error).__name__)
            return False
        if len(new) < len(arrivals):
            repeats = Counter(each.connection for each in arrivals)
            repeats.subtract(row["connection"] for row in new)
            self._counts.update({(name, delivery.REDELIVERED): n for name, n in (+repeats).items()})
        return True

    async def keep_counting(self) -> None:
        """Once a second, so that a flood of bad requests costs the database nothing."""
        try:
            while True:
                await asyncio.sleep(1)
                await self._write_counts()
        finally:
            await self._write_counts()

    async def _write_counts(self) -> None:
        if counts := self._counts.copy():
            try:
                async with self._pool.acquire() as db:
                    await delivery.count_at_door(db, counts)
            except Exception as error:  # they are kept for the next try
                log.warning("counts_not_stored", error=type(error).__name__)
            else:
                self._counts -= counts
