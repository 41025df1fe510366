"""Merchants, and the routes by which payments find them."""

from collections.abc import AsyncIterator, Collection
from datetime import date
from typing import Any

from msgspec import structs

from db.pool import Db, stream
from domain.errors import BadInputError
from domain.merchant import Merchant

_WITH_ROUTES = """SELECT m.*, ARRAY(SELECT route FROM routes WHERE merchant = m.id ORDER BY 1) AS routes
                  FROM merchants m"""


async def lock(db: Db, merchant_id: str) -> Merchant | None:
    row = await db.fetchrow(f"{_WITH_ROUTES} WHERE id = $1 FOR NO KEY UPDATE", merchant_id)
    return Merchant(**row) if row else None


async def exists(db: Db, merchant_id: str) -> bool:
    return bool(await db.fetchval("SELECT true FROM merchants WHERE id = $1", merchant_id))


async def save(db: Db, merchant: Merchant) -> None:
    await db.execute(
        """INSERT INTO merchants (id, name, paid_by, paid_from, timezone) VALUES ($1, $2, $3, $4, $5)
           ON CONFLICT (id) DO UPDATE SET name = $2, paid_by = $3, paid_from = $4, timezone = $5""",
        *structs.astuple(merchant)[:5],
    )
    await db.execute("DELETE FROM routes WHERE merchant = $1", merchant.id)
    taken = await db.fetchrow("SELECT * FROM routes WHERE route = ANY($1)", merchant.routes)
    if taken:
        raise BadInputError(f"{taken['route']} already leads to the merchant {taken['merchant']}")
    await db.execute(
        "INSERT INTO routes SELECT unnest($1::text[]), $2", merchant.routes, merchant.id
    )


async def resolve(db: Db, routes: Collection[str]) -> dict[str, str]:
    """A merchant's own id in a payment's metadata needs no route."""
    rows = await db.fetch(
        """SELECT 'metadata:' || id, id FROM merchants WHERE id = ANY($2)
           UNION ALL SELECT route, merchant FROM routes WHERE route = ANY($1)""",
        list(routes),
        [route.removeprefix("metadata:") for route in routes if route.startswith("metadata:")],
    )
    return {row[0]: row[1] for row in rows}


async def routed_accounts(db: Db, prefix: str) -> list[str]:
    rows = await db.fetch(
        "SELECT substr(route, 9) FROM routes WHERE starts_with(route, 'account:' || $1) ORDER BY 1",
        prefix,
    )
    return [row[0] for row in rows]


def listing(db: Db, after: str | None, limit: int | None) -> AsyncIterator[dict[str, Any]]:
    query = f"{_WITH_ROUTES} WHERE $1::text IS NULL OR id > $1 ORDER BY id LIMIT $2"
    return stream(db, query, after, limit)


async def today(db: Db) -> date:
    day: date = await db.fetchval("SELECT current_date")
    return day
