"""The rows of providers' lists and reports, their imports, and which periods they cover."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from datetime import datetime

from asyncpg import Record
from msgspec import structs

from db.postgres.pool import (
    Db,
    DbOrPool,
    columns,
    count_of,
    fetch_mapping,
    fetch_one,
    fetch_value,
    unnest,
)
from domain.evidence.reports import Period, Row, Source

_FIELDS = Row.__struct_fields__
ROW = ", ".join(_FIELDS)
TABLES = {Source.PAYMENTS: "listed_rows", Source.SETTLEMENT: "report_rows"}


def payment_called(alias: str) -> str:
    """SQL for the id of the payment that has this other id, or else null. $1 is the connection."""
    return f"""coalesce(
        (SELECT a.ref FROM aliases a WHERE a.alias = {alias} AND a.connection = $1),
        (SELECT l.payment_ref FROM listed_rows l
         WHERE l.connection = $1 AND l.key IN ({alias}, 'authorization:' || {alias}) LIMIT 1))"""


async def lock(db: Db, connection: str) -> None:
    """For writing this connection's rows. Take it before the connection's own lock."""
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('rows of ' || $1))", connection)


async def net_since(db: Db, connection: str, account: str, start: datetime) -> dict[str, int]:
    rows = await db.fetch(
        f"""SELECT net_currency, sum(net) FROM report_rows WHERE connection = $1 AND account = $2
           AND source = '{Source.SETTLEMENT}' AND import_id IS NOT NULL AND at >= $3 GROUP BY 1""",
        connection,
        account,
        start,
    )
    return {row[0]: int(row[1]) for row in rows}


async def net_until(
    db: Db, connection: str, currency: str, start: datetime | None, end: datetime
) -> Record:
    """The imported rows' `net` from `start` to `end`, their `first` time, and the `opening`."""
    return await fetch_one(
        db,
        f"""SELECT coalesce(sum(net) FILTER (WHERE kind <> 'opening'), 0)::bigint AS net,
                   coalesce(sum(net) FILTER (WHERE kind = 'opening'), 0)::bigint AS opening,
                   min(first_at) FILTER (WHERE kind <> 'opening') AS first
            FROM (
                SELECT connection, net_currency, kind, at AS first_at, at, net FROM report_rows
                WHERE source = '{Source.SETTLEMENT}'
                  AND (kind = 'opening' OR import_id IS NOT NULL AND kind <> 'arrival')
                UNION ALL SELECT connection, net_currency, '', first_at, at, net FROM retired_net
            ) r WHERE (connection, net_currency) = ($1, $2) AND (
                kind = 'opening' OR at BETWEEN coalesce($3::timestamptz, '-infinity') AND $4)""",
        connection,
        currency,
        start,
        end,
    )


async def of_payments(
    db: Db, connection: str, refs: Collection[str]
) -> dict[str, dict[Source, list[Row]]]:
    """The evidence about each of these payments."""
    records = await db.fetch(
        f"""SELECT source, {ROW} FROM unnest($2::text[]) AS wanted (name), LATERAL (
                SELECT * FROM rows_of_payment($1, name) OFFSET 0
            ) r WHERE import_id IS NOT NULL""",
        connection,
        list(refs),
    )
    found: dict[str, dict[Source, list[Row]]] = {}
    for record in records:
        by_source = found.setdefault(record["payment_ref"], {})
        by_source.setdefault(Source(record[0]), []).append(Row(*record[1:]))
    return found


async def inexact_account_rows(db: Db, connection: str) -> list[Row]:
    """Rows about no payment whose gross less fee is not their net."""
    query = f"""SELECT {ROW} FROM report_rows
                WHERE payment_ref IS NULL AND starts_with(key, payment_ref || ':') IS NOT TRUE
                  AND connection = $1 AND gross - fee <> net"""
    records = await db.fetch(query, connection)
    return [Row(*record) for record in records]


async def begin_import(db: Db, connection: str, source: Source, format_: str, name: str) -> int:
    return await fetch_value(
        db,
        "INSERT INTO imports (connection, source, format, name) "
        "VALUES ($1, $2, $3, $4) RETURNING id",
        connection,
        source,
        format_,
        name,
    )


@asynccontextmanager
async def new_partition(db: Db, import_id: int) -> AsyncIterator[str | None]:
    """For a connection's first list, a table for its rows, which is indexed at the end."""
    table = await db.fetchval("SELECT create_listed_rows($1)", import_id)
    yield table
    if table:
        await db.execute("SELECT attach_listed_rows($1)", import_id)


async def mark_no_news(db: Db, import_id: int) -> None:
    """An import that brought nothing new makes its source no less overdue."""
    await db.execute("UPDATE imports SET has_news = false WHERE id = $1", import_id)


async def last_staged(db: Db) -> dict[str, datetime]:
    """The time of each account's last row in the current import."""
    query = "SELECT account, max(at) FROM incoming_sums GROUP BY 1"
    return await fetch_mapping(db, query)


async def add_periods(db: Db, connection: str, source: Source, periods: Sequence[Period]) -> int:
    """Returns how many periods were new, and not contained in a stored period."""
    if not periods:
        return 0
    typed = "account text, start_at timestamptz, end_at timestamptz, batch bigint, complete boolean"
    status = await db.execute(
        f"""INSERT INTO periods SELECT DISTINCT $1, $2, * FROM {unnest(typed, first=3)}
            WHERE NOT EXISTS (
                SELECT FROM periods p WHERE (p.connection, p.source) = ($1, $2)
                   AND (p.account, p.complete) = (given.account, given.complete)
                   AND p.batch IS NOT DISTINCT FROM given.batch
                   AND p.start_at <= given.start_at AND p.end_at >= given.end_at
            )""",
        connection,
        source,
        *columns([structs.astuple(period) for period in periods]),
    )
    return count_of(status)


async def extend_period(db: Db, connection: str, source: Source, period: Period) -> None:
    """Store a list's period as one with those that it overlaps, or each run would add a row."""
    await db.execute(
        """WITH joined AS (
               DELETE FROM periods WHERE (connection, source, account) = ($1, $2, $3)
                  AND complete AND batch IS NULL AND start_at <= $5 AND end_at >= $4
               RETURNING start_at, end_at
           ) INSERT INTO periods SELECT $1, $2, $3, least($4, min(start_at)),
                                        greatest($5, max(end_at)), NULL, true FROM joined""",
        connection,
        source,
        period.account,
        period.start,
        period.end,
    )


async def has(db: Db, connection: str, key: str) -> bool:
    """Whether a list or report has given this row of the balance."""
    query = f"""SELECT import_id IS NOT NULL FROM report_rows
                WHERE (key, connection, source) = ($2, $1, '{Source.SETTLEMENT}')"""
    return bool(await db.fetchval(query, connection, key))


async def periods(db: Db, connection: str, source: Source) -> list[Period]:
    query = """SELECT account, start_at, end_at, batch, complete FROM periods
               WHERE connection = $1 AND source = $2"""
    rows = await db.fetch(query, connection, source)
    return [Period(*row) for row in rows]


async def last_imports(db: DbOrPool, connection: str) -> dict[Source, datetime]:
    """When each source last brought anything that had not been imported before."""
    query = """SELECT source, coalesce(max(at) FILTER (WHERE has_news), min(at)) FROM imports
               WHERE connection = $1 GROUP BY source"""
    rows = await db.fetch(query, connection)
    return {Source(row[0]): row[1] for row in rows}


async def last_listed(db: DbOrPool, connection: str, account: str) -> datetime | None:
    """When the provider's lists were last read in full for this account."""
    query = f"""SELECT max(at) FROM imports
               WHERE connection = $1 AND source = '{Source.SETTLEMENT}'
                 AND format = 'list' AND name = $2"""
    return await fetch_value(db, query, connection, account)


async def payout_gaps(db: Db, connection: str) -> list[Record]:
    return await db.fetch("SELECT * FROM payout_gaps WHERE connection = $1", connection)
