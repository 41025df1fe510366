"""What was booked of a platform's money before transfers to sellers were understood."""

from collections.abc import Sequence

from asyncpg import Record

from db.evidence.reports import ROW
from db.ledger.journals import DATED_ENTRIES, TRUE_DAY
from db.postgres.pool import Db, DbOrPool, fetch_column
from domain.delivery.inbox import Reason
from domain.evidence.reports import Row
from domain.ledger.facts import Kind
from domain.ledger.journals import HOUSE, Account

# In every query $1 is the connection.
_SET_ASIDE = f"""deliveries WHERE connection = $1 AND id < $2 AND (
    (state, reason) = ('ignored', '{Reason.OTHER_ACCOUNT}')
    OR (state = 'ignored' AND event_type ~ '^(v1[.])?(transfer|application_fee)[.]')
    OR (state, event_type) = ('dead', 'payment.created'))"""


async def has_sellers(db: DbOrPool, connection: str, below: int) -> bool:
    return bool(
        await db.fetchval(
            f"""SELECT EXISTS (SELECT FROM payments WHERE connection = $1 AND provider_pays)
                    OR EXISTS (SELECT FROM (TABLE report_rows UNION ALL TABLE listed_rows) r
                               WHERE connection = $1
                               AND (account <> '' OR kind IN ('transfer', 'application_fee')))
                    OR EXISTS (SELECT FROM {_SET_ASIDE})""",
            connection,
            below,
        )
    )


async def set_aside(db: Db, connection: str, below: int) -> list[Record]:
    """Sellers' events, transfers and application fees that were ignored or dead, by state."""
    query = f"SELECT state, array_agg(id) FROM {_SET_ASIDE} GROUP BY state"
    return await db.fetch(query, connection, below)


async def booked_below(db: Db, connection: str, below: int, limit: int) -> list[Record]:
    return await db.fetch(
        """SELECT d.id, d.connection, d.origin, d.identity, d.payment_ref, b.body,
                  extract(epoch FROM d.received_at)::bigint AS received
           FROM deliveries d LEFT JOIN delivery_bodies b USING (id)
           WHERE d.connection = $1 AND d.id < $2 AND d.payment_ref IS NOT NULL
             AND d.state IN ('applied', 'duplicate', 'parked')
           ORDER BY d.id DESC LIMIT $3""",
        connection,
        below,
        limit,
    )


async def advance(db: DbOrPool, connection: str, below: int | None) -> None:
    await db.execute("UPDATE connections SET reread_below = $2 WHERE name = $1", connection, below)


async def unexplained_payments(db: Db, connection: str, limit: int) -> list[Record]:
    """Those on sellers' accounts that no stored event shows to be a direct charge, or no sale."""
    return await db.fetch(
        f"""SELECT ref, account, began_at FROM payments WHERE connection = $1 AND account <> ''
              AND facts !~ '\\["({Kind.DIRECT}|{Kind.NO_SALE})",' ORDER BY id LIMIT $2""",
        connection,
        limit,
    )


async def take_copies(db: Db, connection: str, prefixes: Sequence[str]) -> list[Row]:
    """Take the rows of sellers' copies of transfers from their payments. Returns the balance's."""
    copies = """connection = $1 AND account <> '' AND payment_ref ^@ ANY($2) AND NOT EXISTS (
        SELECT FROM payments p
        WHERE (p.ref, p.connection) = (payment_ref, $1) AND status <> 'no_sale')"""
    await db.execute(f"DELETE FROM listed_rows WHERE {copies}", connection, prefixes)
    records = await db.fetch(
        f"""WITH was AS (SELECT {ROW} FROM report_rows WHERE {copies}), taken AS (
                UPDATE report_rows SET kind = 'transfer', payment_ref = NULL, currency = NULL,
                    amount = NULL, rate = NULL WHERE {copies}
            ) TABLE was""",
        connection,
        prefixes,
    )
    return [Row(*record) for record in records]


async def sellers_rows_in_house(db: Db, connection: str) -> list[Record]:
    """What sellers' rows left in the house's accounts. A journal has one account's rows."""
    return await db.fetch(
        f"""WITH theirs AS (
                SELECT e.journal_id, min(a.scope) AS scope FROM {DATED_ENTRIES}
                WHERE e.merchant = '{HOUSE}' AND e.payment_id IS NULL AND a.scope ^@ ($1 || '/')
                GROUP BY 1 HAVING bool_and(a.name <> '{Account.SELLER_FUNDS}')
            )
            SELECT substr(theirs.scope, length($1) + 2), {TRUE_DAY}, e.line, a.name, a.scope,
                   e.currency, sum(e.amount)::bigint
            FROM {DATED_ENTRIES} JOIN theirs ON theirs.journal_id = e.journal_id
            GROUP BY 1, 2, 3, 4, 5, 6 HAVING sum(e.amount) <> 0 ORDER BY 1, 2, 3, 4, 5, 6""",
        connection,
    )


async def fees_earned_by_rows(db: Db, connection: str) -> list[Record]:
    """By day and currency, the application fees that rows put into the house's revenue."""
    return await db.fetch(
        f"""SELECT {TRUE_DAY}, e.currency, -sum(e.amount)::bigint FROM {DATED_ENTRIES}
            WHERE (a.merchant, a.name, a.scope) = ('{HOUSE}', '{Account.FEE_REVENUE}', $1)
              AND e.line = 'application_fee' AND e.payment_id IS NULL
            GROUP BY 1, 2 HAVING sum(e.amount) <> 0 ORDER BY 1, 2""",
        connection,
    )


async def payments_of_sellers(db: Db, connection: str, after: str, limit: int) -> list[str]:
    query = """SELECT ref FROM payments WHERE connection = $1 AND ref > $2 AND account = ''
               AND merchant IN (SELECT merchant FROM routes) ORDER BY ref LIMIT $3"""
    return await fetch_column(db, query, connection, after, limit)
