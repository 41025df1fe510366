"""API keys. Only their hashes are stored."""

import secrets
from datetime import datetime, timedelta

from asyncpg import Record

from db.postgres.pool import Db
from domain.access.oidc import KEY_TRUSTS_ROLE_FOR
from domain.access.operators import token_digest
from domain.access.roles import COMMAND_LINE, KeyHolder, Operator, Role

_WORKS = "(revoked_at IS NULL OR revoked_at > now())"
_OPERATOR = "(SELECT name FROM operators WHERE id = operator_id) AS operator"


async def create(
    db: Db, role: str, merchant: str | None, per_second: int, operator_id: int | None = None
) -> tuple[int, str]:
    key = "tg_" + secrets.token_urlsafe(32)
    key_id = await db.fetchval(
        """INSERT INTO api_keys (digest, role, merchant, per_second, operator_id)
           VALUES ($1, $2, $3, $4, $5) RETURNING id""",
        token_digest(key),
        role,
        merchant,
        per_second,
        operator_id,
    )
    return key_id, key


async def holder(db: Db, key_digest: bytes) -> KeyHolder | None:
    """An operator's key may do no more than the operator, whose role a provider may take away."""
    query = f"""SELECT k.*, o.name, o.role AS operator_role, o.issuer, o.email
                FROM api_keys k LEFT JOIN operators o ON o.id = operator_id
                WHERE digest = $1 AND {_WORKS}
                  AND (o.issuer IS NULL OR o.role_checked_at > now() - $2::interval)"""
    row = await db.fetchrow(query, key_digest, KEY_TRUSTS_ROLE_FOR)
    if row is None:
        return None
    role, operator = Role(row["role"]), None
    if row["operator_id"]:
        role = min(role, Role(row["operator_role"]), key=list(Role).index)
        issued = frozenset({COMMAND_LINE}), row["created_at"]
        at_provider = row["issuer"], row["email"]
        operator = Operator(row["operator_id"], row["name"], role, *issued, *at_provider)
    return KeyHolder(row["id"], role, row["merchant"], row["per_second"], operator)


async def works(db: Db, key_id: int) -> bool:
    query = "SELECT coalesce(revoked_at > clock_timestamp(), true) FROM api_keys WHERE id = $1"
    return bool(await db.fetchval(query, key_id))


async def revoke_all_of(db: Db, operator_id: int) -> None:
    query = f"UPDATE api_keys SET revoked_at = now() WHERE operator_id = $1 AND {_WORKS}"
    await db.execute(query, operator_id)


async def revoke(db: Db, key_id: int, after: timedelta) -> Record | None:
    query = f"""UPDATE api_keys SET revoked_at = least(revoked_at, now() + $2)
                WHERE id = $1::bigint AND {_WORKS}
                RETURNING role, merchant, per_second, {_OPERATOR}"""
    return await db.fetchrow(query, key_id, after)


async def end_by(db: Db, key_id: int, at: datetime) -> bool:
    """False if it ends by then already."""
    query = """UPDATE api_keys SET revoked_at = $2
               WHERE id = $1 AND coalesce(revoked_at, 'infinity') > $2 RETURNING true"""
    return bool(await db.fetchval(query, key_id, at))


async def listing(db: Db) -> list[Record]:
    return await db.fetch(
        f"""SELECT id, role, merchant, {_OPERATOR}, per_second, created_at, revoked_at
            FROM api_keys ORDER BY id"""
    )
