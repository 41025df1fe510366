"""Let several sessions read the database as it was at one moment."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from db.postgres.pool import Db, fetch_value, session


async def export(db: Db) -> str:
    """Others can join it until this transaction ends. It waits for them, however long."""
    await db.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    return await fetch_value(db, "SELECT pg_export_snapshot()")


@asynccontextmanager
async def joined(url: str, snapshot: str) -> AsyncIterator[Db]:
    async with session(url) as db:
        await db.transaction(isolation="repeatable_read", readonly=True).start()
        await db.execute(
            f"""SET TRANSACTION SNAPSHOT '{snapshot}';
                SET LOCAL idle_in_transaction_session_timeout = 0;
                SET LOCAL max_parallel_workers_per_gather = 0"""  # the sessions fill the cores
        )
        yield db
