"""API keys. Only their hashes are stored."""

import secrets
from hashlib import sha256

from asyncpg import Record

from db.pool import Db, count_of


def _digest(key: str) -> bytes:
    """A key is 256 random bits, so a quick hash is as good as a slow one."""
    return sha256(key.encode(errors="replace")).digest()


async def create(db: Db, role: str, merchant: str | None) -> tuple[int, str]:
    key = "tg_" + secrets.token_urlsafe(32)
    key_id = await db.fetchval(
        "INSERT INTO api_keys (digest, role, merchant) VALUES ($1, $2, $3) RETURNING id",
        _digest(key),
        role,
        merchant,
    )
    return key_id, key


async def holder(db: Db, key: str) -> Record | None:
    return await db.fetchrow(
        "SELECT id, role, merchant FROM api_keys WHERE digest = $1 AND revoked_at IS NULL",
        _digest(key),
    )


async def revoke(db: Db, key_id: int) -> bool:
    query = "UPDATE api_keys SET revoked_at = now() WHERE id = $1::bigint AND revoked_at IS NULL"
    return count_of(await db.execute(query, key_id)) == 1


async def listing(db: Db) -> list[Record]:
    return await db.fetch(
        "SELECT id, role, merchant, created_at, revoked_at FROM api_keys ORDER BY id"
    )
