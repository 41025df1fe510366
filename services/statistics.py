"""Before work that reads many rows, see that Postgres knows how many there are.

After a bulk load it would otherwise plan for empty tables until autovacuum came by, and a query of
one second could take a minute. Webhooks and payment requests go by key, and never wait for this.
"""

import asyncio
import time
from contextlib import suppress
from weakref import WeakKeyDictionary

from asyncpg import PostgresError

from db.postgres import statistics
from db.postgres.pool import UNAVAILABLE
from services.database import Database

_CONNECT_SECONDS = 1
_CHECKED_FOR_SECONDS = 1
_checked_at = WeakKeyDictionary[Database, float]()


async def refresh_statistics(database: Database) -> None:
    """It never fails: the work that follows says what is wrong with the database, if it matters."""
    with suppress(PostgresError, ValueError, *UNAVAILABLE):
        async with asyncio.timeout(_CONNECT_SECONDS) as limit, database.pool.acquire() as db:
            limit.reschedule(None)
            await statistics.refresh(db)


async def refresh_statistics_if_due(database: Database) -> None:
    """For pages and other reads that come many times a second."""
    if time.monotonic() - _checked_at.get(database, 0) > _CHECKED_FOR_SECONDS:
        _checked_at[database] = time.monotonic()
        await refresh_statistics(database)
