"""Which payments and payouts are to have their days checked."""

from asyncpg import Record

from db.postgres.pool import Db, DbOrPool, fetch_column


async def payments_below(db: DbOrPool, connection: str, below: int, limit: int) -> list[Record]:
    return await db.fetch(
        "SELECT id, ref FROM payments WHERE connection = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        connection,
        below,
        limit,
    )


async def with_undone_movements(db: DbOrPool, connection: str) -> list[str]:
    """The payments that have a row for a failure or a reversal."""
    return await fetch_column(
        db,
        """SELECT DISTINCT payment_ref FROM (TABLE report_rows UNION ALL TABLE listed_rows) r
           WHERE connection = $1 AND payment_ref IS NOT NULL AND coalesce(amount, gross) * CASE
               WHEN kind = 'capture' THEN -1 WHEN kind IN ('refund', 'dispute') THEN 1 END > 0""",
        connection,
    )


async def joined_payments(db: Db, connection: str) -> list[int]:
    """Payments that were merged into another, so that only their entries are left."""
    return await fetch_column(
        db,
        """SELECT DISTINCT j.payment_id FROM journals j JOIN deliveries d ON d.id = j.delivery_id
           WHERE j.memo LIKE '%joined to another' AND d.connection = $1""",
        connection,
    )


async def deliveries_of_no_payment(db: Db, connection: str, after: int, limit: int) -> list[Record]:
    return await db.fetch(
        """SELECT d.id, d.connection, d.origin, d.identity, b.body,
                  extract(epoch FROM d.received_at)::bigint AS received
           FROM deliveries d LEFT JOIN delivery_bodies b USING (id)
           WHERE d.connection = $1 AND d.id > $2 AND d.state = 'applied' AND d.payment_ref IS NULL
           ORDER BY d.id LIMIT $3""",
        connection,
        after,
        limit,
    )


async def advance(db: DbOrPool, connection: str, below: int | None) -> None:
    await db.execute("UPDATE connections SET redate_below = $2 WHERE name = $1", connection, below)


async def check_arrivals(db: Db, connection: str) -> None:
    """Have the next run read the stored payouts again, though no payment."""
    query = "UPDATE connections SET redate_below = coalesce(redate_below, 0) WHERE name = $1"
    await db.execute(query, connection)
