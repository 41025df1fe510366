"""What is stored about each connection."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256

from asyncpg import Record
from msgspec import json

from db.postgres.pool import Db, DbOrPool, fetch_mapping, fetch_one, fetch_value
from domain.delivery.inbox import ParsingRules

# The other connections to $1's provider, whose ids are unique over all of its accounts.
SIBLINGS = """
    SELECT other.name FROM connections own JOIN connections other USING (provider)
    WHERE own.name = $1 AND other.name <> $1 AND provider <> 'standard'"""


async def register(db: Db, name: str, provider: str) -> Record:
    query = "INSERT INTO connections (name, provider) VALUES ($1, $2) ON CONFLICT DO NOTHING"
    await db.execute(query, name, provider)
    return await state(db, name)


async def state(db: DbOrPool, name: str) -> Record:
    return await fetch_one(db, "SELECT *, now() FROM connections WHERE name = $1", name)


async def providers(db: Db) -> dict[str, str]:
    return await fetch_mapping(db, "SELECT name, provider FROM connections")


async def lock(db: Db, name: str) -> int:
    """Take it before changing this connection's payments or aliases. Returns the current epoch."""
    query = "SELECT epoch FROM connections WHERE name = $1 FOR NO KEY UPDATE"
    return await fetch_value(db, query, name)


async def begin_epoch(db: Db, name: str) -> int:
    """Waits for the batch in hand, so every change of an earlier epoch is committed on return."""
    query = "UPDATE connections SET epoch = epoch + 1 WHERE name = $1 RETURNING epoch"
    return await fetch_value(db, query, name)


async def mark_checked(
    db: Db, name: str, epoch: int, sources: list[str], *, complete: bool
) -> None:
    query = """UPDATE connections SET checked_epoch = $2, checked_sources = $3,
                   complete_run_at = CASE WHEN $4 THEN now() ELSE complete_run_at END
               WHERE name = $1"""
    await db.execute(query, name, epoch, sources, complete)


async def set_books_from(db: Db, name: str, books_from: datetime | None) -> None:
    await db.execute("UPDATE connections SET books_from = $2 WHERE name = $1", name, books_from)


async def set_polled_until(db: Db, name: str, until: datetime) -> None:
    await db.execute("UPDATE connections SET polled_until = $2 WHERE name = $1", name, until)


async def store_rules(db: Db, rules: ParsingRules) -> int:
    body = json.encode(rules, order="deterministic")
    digest = sha256(body).digest()
    await db.execute(
        """INSERT INTO rules (digest, body) SELECT $1, $2
           WHERE NOT EXISTS (SELECT FROM rules WHERE digest = $1) ON CONFLICT DO NOTHING""",
        digest,
        body.decode(),
    )
    return await fetch_value(db, "SELECT id FROM rules WHERE digest = $1", digest)


async def all_rules(db: Db) -> dict[int, ParsingRules]:
    rows = await db.fetch("SELECT id, body FROM rules")
    return {row["id"]: json.decode(row["body"], type=ParsingRules) for row in rows}


async def any_unchecked(db: Db, connection: str, refs: Sequence[str]) -> bool:
    """Whether one of these payments has changed since the last run compared the connection."""
    query = """SELECT EXISTS (
        SELECT FROM payments p JOIN connections c ON c.name = p.connection
        WHERE ref = ANY($2) AND name = $1 AND p.epoch >= coalesce(checked_epoch, 0))"""
    return bool(await db.fetchval(query, connection, list(refs)))
