"""What one operator has asked for, and a second must agree to."""

from collections.abc import AsyncIterator, Mapping
from datetime import timedelta
from typing import Any

from asyncpg import Record

from db.pool import Db, stream

_LISTED = "id, action, merchant, detail, requested_by, requested_at, approved_by"
_LASTS = timedelta(days=3)
# A later request about the same thing replaces an earlier one.
_IS_OPEN = """approved_by IS NULL AND requested_at > now() - $1::interval AND NOT EXISTS (
    SELECT FROM approvals later WHERE later.id > a.id AND later.merchant = a.merchant
       AND later.detail -> 'settlement' IS NOT DISTINCT FROM a.detail -> 'settlement'
)"""


async def add(
    db: Db, action: str, merchant: str, detail: Mapping[str, object], person: str
) -> Record:
    (row,) = await db.fetch(
        f"""INSERT INTO approvals (action, merchant, detail, requested_by) VALUES ($1, $2, $3, $4)
            RETURNING {_LISTED}""",
        action,
        merchant,
        detail,
        person,
    )
    return row


async def lock_open(db: Db, approval_id: int) -> Record | None:
    query = f"SELECT {_LISTED} FROM approvals a WHERE id = $2 AND {_IS_OPEN} FOR NO KEY UPDATE"
    return await db.fetchrow(query, _LASTS, approval_id)


async def grant(db: Db, approval_id: int, person: str) -> None:
    query = "UPDATE approvals SET approved_by = $2, approved_at = now() WHERE id = $1"
    await db.execute(query, approval_id, person)


def waiting(db: Db, after: int | None, limit: int | None) -> AsyncIterator[dict[str, Any]]:
    query = f"SELECT {_LISTED} FROM approvals a WHERE {_IS_OPEN} AND id > $2 ORDER BY id LIMIT $3"
    return stream(db, query, _LASTS, after or 0, limit)
