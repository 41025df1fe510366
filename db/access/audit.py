"""The append-only trail of what people did."""

from collections.abc import Mapping
from datetime import datetime

from asyncpg import Record

from db.postgres.pool import Db, DbOrPool, RowStream, fetch_value, stream


async def write(
    db: Db, actor: str, action: str, detail: Mapping[str, object], once: str | None = None
) -> None:
    """`once` is an idempotency key: a second entry with the same one is not written."""
    query = """INSERT INTO audit (actor, action, detail, once) VALUES ($1, $2, $3, $4)
               ON CONFLICT DO NOTHING"""
    await db.execute(query, actor, action, detail, once)


async def find(db: Db, once: str) -> Record | None:
    return await db.fetchrow("SELECT action, detail FROM audit WHERE once = $1", once)


async def last_import(db: DbOrPool, digest: str) -> Record | None:
    query = """SELECT at, actor, detail ->> 'file' AS file FROM audit
               WHERE action IN ('import', 'orders.import') AND detail ->> 'sha256' = $1
               ORDER BY id DESC LIMIT 1"""
    return await db.fetchrow(query, digest)


def listing(db: Db, before: int | None, limit: int | None) -> RowStream:
    query = """SELECT id, at, actor, action, detail FROM audit
               WHERE $1::bigint IS NULL OR id < $1 ORDER BY id DESC LIMIT $2"""
    return stream(db, query, before, limit)


async def current_time(db: Db) -> datetime:
    """The time with which this transaction's entries are stamped."""
    return await fetch_value(db, "SELECT now()")
