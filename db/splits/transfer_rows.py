"""Both sides of the platform's transfers and application fees: our entries, and its rows."""

from collections.abc import Collection, Sequence
from datetime import date

from db.evidence.reports import ROW
from db.ledger.calendar import between, day_of
from db.ledger.journals import TRUE_DAY
from db.postgres.pool import Db, fetch_column, fetch_mapping
from domain.evidence.reports import Row, Source
from domain.ledger.journals import Account
from domain.splits.transfer_rows import Unsent

# In every query $1 is the connection, and $2 the labels of its sellers' rows.
_ROWS = f"""report_rows WHERE kind IN ('transfer', 'application_fee') AND account = ''
    AND connection = $1 AND source = '{Source.SETTLEMENT}' AND label = ANY($2) AND gross <> 0
    AND import_id IS NOT NULL
    AND at >= coalesce((SELECT books_from FROM connections WHERE name = $1), '-infinity')"""
_ROWS_ON_DAYS = f"""unnest($3::date[]) AS wanted (day),
    LATERAL (SELECT * FROM {_ROWS} AND {between("at", "day", "day")} OFFSET 0) r"""
_ACCOUNTS = f"""(SELECT merchant, id FROM accounts
                 WHERE name = '{Account.PROCESSOR_TRANSFERS}' AND scope = $1) a"""
# All are by key, so that no other entries are read.
_JOURNAL = """LATERAL (SELECT * FROM journals
                       WHERE (merchant, id) = (e.merchant, e.journal_id) OFFSET 0) j"""
_OF_ACCOUNT = "SELECT * FROM entries WHERE (merchant, account_id) = (a.merchant, a.id)"
_NEW_ENTRIES = f"""{_ACCOUNTS}, LATERAL ({_OF_ACCOUNT} AND seq > (
        SELECT coalesce(max(last_seq), 0) FROM transfer_entry_ranges WHERE account_id = a.id
    ) OFFSET 0) e, {_JOURNAL}"""


def _entries_on(days: str) -> str:
    """SQL for the payments' entries on those days, as `e`."""
    columns = f"{TRUE_DAY} AS day, e.payment_id, e.line, e.currency, e.amount"
    return f"""(
        SELECT {columns} FROM transfer_entry_ranges r JOIN {_ACCOUNTS} ON a.id = r.account_id,
            LATERAL ({_OF_ACCOUNT} AND seq BETWEEN first_seq AND last_seq OFFSET 0) e, {_JOURNAL}
        WHERE r.day = ANY({days}) AND r.day = {TRUE_DAY}
        UNION ALL SELECT {columns} FROM {_NEW_ENTRIES}
    ) e WHERE day = ANY({days}) AND payment_id IS NOT NULL"""


# Stripe makes a destination charge's transfer and fee with it, or a few seconds later.
_MADE_TOGETHER = "interval '10 seconds'"


async def mark_unproved(db: Db, connection: str, days: Collection[date]) -> None:
    query = "INSERT INTO unproved_transfer_days SELECT $1, unnest($2::date[])"
    await db.execute(query, connection, list(days))


async def mark_all_unproved(db: Db, connection: str, labels: Sequence[str]) -> None:
    await db.execute(
        f"""INSERT INTO unproved_transfer_days
            SELECT $1, day FROM transfer_entry_ranges JOIN {_ACCOUNTS} ON a.id = account_id
            UNION SELECT $1, {day_of("at")} FROM {_ROWS}""",
        connection,
        labels,
    )


async def take_unproved_days(db: Db, connection: str) -> list[date]:
    """Every day then counts as proved, until the caller or a change marks it again."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('transfers of ' || $1))", connection)
    return await fetch_column(
        db,
        f"""WITH taken AS (
                DELETE FROM unproved_transfer_days WHERE connection = $1 RETURNING day
            ), noted AS (
                INSERT INTO transfer_entry_ranges SELECT min(seq), max(seq), a.id, {TRUE_DAY}
                FROM {_NEW_ENTRIES} GROUP BY 3, 4 RETURNING day
            ) SELECT day FROM taken UNION SELECT day FROM noted ORDER BY 1""",
        connection,
    )


async def unproved_days(db: Db, connection: str) -> list[date]:
    """Only these need be looked at."""
    query = f"""SELECT day FROM unproved_transfer_days WHERE connection = $1
                UNION SELECT {TRUE_DAY} FROM {_NEW_ENTRIES} ORDER BY 1"""
    return await fetch_column(db, query, connection)


async def differing(
    db: Db, connection: str, labels: Sequence[str], days: Sequence[date]
) -> list[date]:
    """What came in is summed apart from what went out, so that no two faults cancel."""
    if not days:
        return []
    return await fetch_column(
        db,
        f"""SELECT DISTINCT day FROM (
                SELECT day, line, currency, sum(amount) > 0 AS came_in, sum(amount) AS amount
                FROM {_entries_on("$3")} GROUP BY 1, 2, 3, payment_id
                UNION ALL SELECT day, kind, net_currency, sum(gross) > 0, -sum(gross)
                FROM {_ROWS_ON_DAYS} GROUP BY 1, 2, 3, movement_ref
            ) sides GROUP BY day, line, currency, came_in HAVING sum(amount) <> 0 ORDER BY 1""",
        connection,
        labels,
        days,
    )


async def rows_on(
    db: Db, connection: str, labels: Sequence[str], days: Sequence[date]
) -> list[Row]:
    query = f"SELECT {ROW} FROM {_ROWS_ON_DAYS} ORDER BY at, key"
    return [Row(*record) for record in await db.fetch(query, connection, labels, days)]


async def payments_on(db: Db, connection: str, days: Sequence[date]) -> list[str]:
    query = f"""SELECT ref FROM payments WHERE id IN (
                    SELECT payment_id FROM {_entries_on("$2")}) ORDER BY ref"""
    return await fetch_column(db, query, connection, days)


async def unsent(db: Db, connection: str, routes: Collection[str]) -> list[Unsent]:
    query = """SELECT ref, route, currency, captured - fee, began_at
               FROM payments JOIN routes USING (merchant)
               WHERE connection = $1 AND route = ANY($2) AND captured > 0 AND NOT provider_pays"""
    return [Unsent(*row) for row in await db.fetch(query, connection, list(routes))]


async def made_with_a_charge(db: Db, connection: str, keys: Sequence[str]) -> dict[str, str]:
    """A file names no charge for these rows. Each gets the only one that was made just before.

    The payment is that of a capture on the platform's own balance, or else on the row's seller's.
    """
    return await fetch_mapping(
        db,
        f"""WITH near AS (
                SELECT r.key, c.payment_ref, rank() OVER (
                    PARTITION BY r.key ORDER BY r.at - c.at, c.account = '') AS rank
                FROM report_rows r CROSS JOIN generate_series(-1, 0) step
                JOIN report_rows c ON (c.connection, c.source, c.kind) = ($1, r.source, 'capture')
                 AND date_trunc('minute', c.at) = date_trunc('minute', r.at + step * interval '1m')
                 AND c.at BETWEEN r.at - {_MADE_TOGETHER} AND r.at
                 AND CASE WHEN c.account <> ''
                          THEN r.gross > 0 AND r.route = 'account:' || c.account
                          ELSE (c.route ^@ 'account:' AND c.route <> r.route) IS NOT TRUE END
                 AND c.net_currency = r.net_currency AND c.gross >= abs(r.gross)
                WHERE r.key = ANY($2) AND (r.connection, r.source) = ($1, '{Source.SETTLEMENT}')
                  AND (r.kind = 'transfer') = (r.gross < 0)
            )
            SELECT key, min(payment_ref) FROM near WHERE rank = 1
            GROUP BY key HAVING count(DISTINCT payment_ref) = 1""",
        connection,
        keys,
    )
