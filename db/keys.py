"""API keys. Only their hashes are stored."""

import secrets
from datetime import timedelta
from hashlib import sha256

from asyncpg import Record

from db.pool import Db
from domain.access import Holder, Role

_WORKS = "(revoked_at IS NULL OR revoked_at > now())"


def digest(key: str) -> bytes:
    """A key is 256 random bits, so a quick hash is as good as a slow one."""
    return sha256(key.encode(errors="replace")).digest()


async def create(db: Db, role: str, merchant: str | None, per_second: int) -> tuple[int, str]:
    key = "tg_" + secrets.token_urlsafe(32)
    key_id = await db.fetchval(
        """INSERT INTO api_keys (digest, role, merchant, per_second) VALUES ($1, $2, $3, $4)
           RETURNING id""",
        digest(key),
        role,
        merchant,
        per_second,
    )
    return key_id, key


async def holder(db: Db, key_digest: bytes) -> Holder | None:
    row = await db.fetchrow(
        f"SELECT id, role, merchant, per_second FROM api_keys WHERE digest = $1 AND {_WORKS}",
        key_digest,
    )
    return Holder(row["id"], Role(row["role"]), row["merchant"], row["per_second"]) if row else None


async def revoke(db: Db, key_id: int, after: timedelta) -> Record | None:
    return await db.fetchrow(
        f"""UPDATE api_keys SET revoked_at = least(revoked_at, now() + $2)
            WHERE id = $1::bigint AND {_WORKS} RETURNING role, merchant, per_second""",
        key_id,
        after,
    )


async def listing(db: Db) -> list[Record]:
    return await db.fetch(
        "SELECT id, role, merchant, per_second, created_at, revoked_at FROM api_keys ORDER BY id"
    )
