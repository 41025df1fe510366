"""Commit signed deliveries to the inbox, and count the requests that were refused or repeats."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from db.delivery import inbox
from db.delivery.inbox import Arrival
from db.postgres.pool import Db
from domain.delivery.inbox import Origin, Received
from services.group_commit import GroupCommit
from services.repeating import repeat
from services.runtime import ProviderConnection, Runtime

# With more deliveries than this in a second, the workers are behind, and look without being woken.
_BUSY_PER_SECOND = 200


class Intake:
    def __init__(self, runtime: Runtime) -> None:
        self._pool = runtime.pool
        self._keyring = runtime.keyring
        self._commits = GroupCommit(runtime.webhook_pool, self._write)
        self._counts: Counter[tuple[str, str]] = Counter()
        self._second = self._stored_in_second = 0

    def receive(
        self, connection: ProviderConnection, headers: Mapping[str, str], body: bytes
    ) -> asyncio.Future[None]:
        """Resolves once the bytes are committed. Raises SignatureError unless they are signed."""
        received = connection.adapter.authenticate(headers, body, time.time())
        return self._commits.submit((connection.name, received), len(body))

    async def why_not_ready(self) -> str | None:
        return self._commits.recent_refusal()

    async def _write(self, db: Db, requests: Sequence[tuple[str, list[Received]]]) -> None:
        arrivals = [
            Arrival(identity, name, body) for name, items in requests for identity, body in items
        ]
        if (second := int(time.monotonic())) != self._second:
            self._second, self._stored_in_second = second, 0
        notify = self._stored_in_second < _BUSY_PER_SECOND
        new = await inbox.store(
            db, self._keyring, arrivals, Origin.WEBHOOK, dispatch=True, notify=notify
        )
        self._stored_in_second += len(new)
        if len(new) < len(arrivals):
            repeats = Counter(each.connection for each in arrivals)
            repeats.subtract(row["connection"] for row in new)
            self._counts.update({(name, inbox.REDELIVERED): n for name, n in (+repeats).items()})

    def count(self, connection: str, outcome: str) -> None:
        self._counts[connection, outcome] += 1

    async def keep_counting(self) -> None:
        """Store the counts once a second, so that a flood of bad requests adds no database load."""
        try:
            await repeat(self._write_counts, 1, "counts_not_stored")
        finally:
            with suppress(Exception):  # the process is stopping, and these are only statistics
                await self._write_counts()

    async def _write_counts(self) -> None:
        if counts := self._counts.copy():
            await inbox.count_unstored(self._pool, counts)
            self._counts -= counts
