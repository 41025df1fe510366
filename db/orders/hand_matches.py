"""Payments that may be an unpaid order's, and the matches that people confirm."""

from db.orders.comparison import LIVE_FINDINGS
from db.postgres.pool import Db, RowStream, count_of, stream
from domain.findings.kinds import FindingKind
from domain.orders.records import MICROSECONDS, SUBJECT_PREFIX
from domain.orders.suggestions import MOST_CANDIDATES, WITHIN_SECONDS

# The order $1, or else those that the last run found no money for.
IS_UNPAID = f"""o.id = ANY(CASE WHEN $1::text IS NOT NULL THEN ARRAY[$1] ELSE ARRAY(
    SELECT merchant_reference FROM {LIVE_FINDINGS} AND provider_ref IS NULL
       AND kind IN ('{FindingKind.ORDER_UNPAID}', '{FindingKind.IN_FLIGHT}')) END)"""


def candidates(db: Db, order_id: str | None, after: str | None, limit: int | None) -> RowStream:
    """For one order, or for `limit` of those that the last run found no money for.

    They are the payments that it found no order for, of that amount, the nearest in time first.
    """
    return stream(
        db,
        f"""WITH orphans AS MATERIALIZED (
                SELECT ref, connection, currency, captured, began_at, reference FROM (
                    SELECT provider_ref AS name FROM {LIVE_FINDINGS}
                       AND subject = '{SUBJECT_PREFIX}' || provider_ref
                    UNION SELECT ref FROM uncovered_payments
                ) named, LATERAL (SELECT * FROM payments WHERE ref = name OFFSET 0) p
                WHERE NOT EXISTS (SELECT FROM order_payments l WHERE l.ref = p.ref)
            ), unpaid AS MATERIALIZED (
                SELECT id, amount, currency, created_at / {MICROSECONDS} AS at FROM orders o
                WHERE {IS_UNPAID} AND ($2::text IS NULL OR id > $2)
                  AND NOT EXISTS (SELECT FROM order_payments
                                  WHERE order_id = o.id AND matched_by IS NOT NULL)
                  AND (currency, amount) IN (SELECT currency, captured FROM orphans)
                ORDER BY id
            )
            SELECT o.id AS order_id, o.currency, o.amount, to_timestamp(o.at) AS created_at,
                   p.ref AS provider_ref, p.connection, p.reference AS merchant_reference,
                   to_timestamp(p.began_at) AS began_at, abs(p.began_at - o.at) AS apart_seconds
            FROM (
                SELECT * FROM unpaid o WHERE EXISTS (
                    SELECT FROM orphans p WHERE (p.currency, p.captured) = (o.currency, o.amount)
                       AND abs(p.began_at - o.at) <= {WITHIN_SECONDS}
                ) ORDER BY id LIMIT $3
            ) o, LATERAL (
                SELECT * FROM orphans p WHERE (p.currency, p.captured) = (o.currency, o.amount)
                   AND abs(p.began_at - o.at) <= {WITHIN_SECONDS}
                ORDER BY abs(p.began_at - o.at), ref LIMIT {MOST_CANDIDATES}
            ) p ORDER BY o.id, apart_seconds, p.ref""",
        order_id,
        after,
        limit,
    )


async def lock(db: Db) -> None:
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('matching orders'))")


async def add(db: Db, order_id: str, ref: str, connection: str, person: str) -> None:
    await db.execute(
        """INSERT INTO order_payments VALUES ($1, $2, $2, true, $3, $4)
           ON CONFLICT (order_id, name) DO UPDATE SET connection = $3, matched_by = $4""",
        order_id,
        ref,
        connection,
        person,
    )
    await _note(db, order_id, ref, connection)


async def remove(db: Db, order_id: str, ref: str, connection: str) -> bool:
    query = """DELETE FROM order_payments
               WHERE (order_id, name) = ($1, $2) AND matched_by IS NOT NULL"""
    if removed := count_of(await db.execute(query, order_id, ref)) > 0:
        await _note(db, order_id, ref, connection)
    return removed


async def _note(db: Db, order_id: str, ref: str, connection: str) -> None:
    await db.execute("INSERT INTO order_changes VALUES ($1), ($2)", order_id, ref)
    # The next epoch, since a run may begin before this commits.
    query = """INSERT INTO hand_match_changes
               SELECT epoch + 1, name, $2 FROM connections WHERE name = $1"""
    await db.execute(query, connection, order_id)
