"""What the rows in each file of retired payments add up to, and which files a list must read."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum

from asyncpg import Record

from db.evidence.row_classes import CLASSES
from db.ledger.calendar import day_of
from db.postgres.pool import Db, fetch_column


class Total(StrEnum):
    """With what a total's `name` and `detail` are."""

    PAYMENTS = "payments"
    DELIVERIES = "deliveries"  # state and reason
    SPLITS = "splits"  # state and merchant
    REQUESTS = "requests"  # for a payment: state
    DISPUTES = "disputes"  # of one day: status, and whether they are inquiries
    NET = "net"  # of settlement rows: currency
    NET_UNKNOWN = "net unknown"  # the file was written before totals were kept
    CLASSIFIED = "classified"  # rows of a type that a person classified: the type


_SUMMED = ("payments", "deliveries", "splits", "requests", "disputes", "report_rows")
_GIVEN = ", ".join(
    f"{table} AS (SELECT * FROM json_populate_recordset(NULL::{table}, ${number}::text::json))"
    for number, table in enumerate(_SUMMED, 4)
)
_IDS = "int8range(min(id), max(id), '[]')"
# $1 is the connection, $2 the file and $3 the sign.
_ADD = f"""
    WITH {_GIVEN}, cuts AS (
        SELECT ARRAY(SELECT at + interval '1 microsecond' FROM stated_balances WHERE connection = $1
                     UNION SELECT books_from FROM connections
                           WHERE name = $1 AND books_from IS NOT NULL ORDER BY 1) AS cuts
    )
    INSERT INTO retired_totals (file_id, total, what, name, detail, first_at, last_at, ids)
    SELECT $2, $3::int * total, what, name, detail, first_at, last_at, ids FROM (
        SELECT count(*), '{Total.PAYMENTS}', NULL, NULL, to_timestamp(min(began_at)),
               NULL::timestamptz, {_IDS} FROM payments
        UNION ALL SELECT count(*), '{Total.DELIVERIES}', state, reason, NULL, NULL, {_IDS}
                  FROM deliveries GROUP BY state, reason
        UNION ALL SELECT count(*), '{Total.SPLITS}', state, CASE WHEN state <> 'verified'
                         THEN merchant END COLLATE "default", NULL, to_timestamp(max(at)), {_IDS}
                  FROM splits GROUP BY 3, 4
        UNION ALL SELECT count(*), '{Total.REQUESTS}', state, NULL, min(created_at),
                         max(created_at), int8range(min(number), max(number), '[]')
                  FROM requests WHERE kind = 'payment' GROUP BY state
        UNION ALL SELECT count(*), '{Total.DISPUTES}', status, is_inquiry::text, min(opened_at),
                         max(opened_at), {_IDS}
                  FROM disputes GROUP BY status, is_inquiry, {day_of("opened_at")}
        UNION ALL SELECT sum(net), '{Total.NET}', net_currency, NULL, min(at), max(at), NULL
                  FROM report_rows, cuts WHERE import_id IS NOT NULL AND kind <> 'arrival'
                  GROUP BY net_currency, {day_of("at")}, width_bucket(at, cuts)
        UNION ALL SELECT count(*), '{Total.CLASSIFIED}', label, NULL, NULL, NULL, NULL
                  FROM report_rows WHERE label IN (SELECT label FROM {CLASSES} c) GROUP BY label
    ) summed (total, what, name, detail, first_at, last_at, ids) WHERE total IS NOT NULL"""


async def add(db: Db, file_id: int, rows: Mapping[str, Sequence[str]], sign: int) -> None:
    """`rows` are by table. A file whose payments have all come back has no totals."""
    query = "SELECT connection FROM retired_files WHERE id = $1 FOR KEY SHARE"
    if connection := await db.fetchval(query, file_id):
        arrays = (f"[{','.join(rows.get(table, ()))}]" for table in _SUMMED)
        await db.execute(_ADD, connection, file_id, sign, *arrays)


async def files_with(
    db: Db, what: Total, connection: str | None = None, name: str | None = None
) -> list[int]:
    return await fetch_column(
        db,
        """SELECT DISTINCT file_id FROM retired_totals JOIN retired_files f ON f.id = file_id
           WHERE what = $1 AND connection = coalesce($2, connection)
             AND ($3::text IS NULL OR name = $3) ORDER BY 1""",
        *(what, connection, name),
    )


async def newest_files(
    db: Db,
    what: Total,
    before: int | None,
    *,
    connection: str | None = None,
    merchant: str | None = None,
    state: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Record]:
    """Files with such rows before that id, each with the id that is `beyond` its newest."""
    return await db.fetch(
        """SELECT file_id AS id, max(upper(ids)) AS beyond
           FROM retired_totals JOIN retired_files f ON f.id = file_id
           WHERE what = $1 AND ($2::bigint IS NULL OR lower(ids) < $2)
             AND connection = coalesce($3, connection) AND ($4::text IS NULL OR $4 = ANY(merchants))
             AND ($5::text IS NULL OR name = $5) AND ($6::timestamptz IS NULL OR last_at >= $6)
             AND ($7::timestamptz IS NULL OR first_at < $7)
           GROUP BY 1 ORDER BY 2 DESC""",
        *(what, before, connection, merchant, state, since, until),
    )


async def files_with_id(db: Db, what: Total, id_: int) -> list[int]:
    query = "SELECT DISTINCT file_id FROM retired_totals WHERE what = $1 AND ids @> $2::bigint"
    return await fetch_column(db, query, what, id_)


async def newest_disputes(db: Db, connection: str | None, after: int | None) -> list[Record]:
    """Like `newest_files`, but by the second of opening, for the page after that dispute."""
    return await db.fetch(
        f"""SELECT file_id AS id, extract(epoch FROM max(last_at))::bigint + 1 AS beyond
            FROM retired_totals JOIN retired_files f ON f.id = file_id
            WHERE what = '{Total.DISPUTES}' AND connection = coalesce($1, connection) AND (
                $2::bigint IS NULL OR first_at <= (SELECT opened_at FROM disputes WHERE id = $2))
            GROUP BY 1 ORDER BY 2 DESC""",
        *(connection, after),
    )


async def files_of_delivery(db: Db, delivery_id: int | None, identity: str | None) -> list[int]:
    return await fetch_column(
        db,
        f"""SELECT file_id FROM retired_totals
            WHERE what = '{Total.DELIVERIES}' AND ids @> $1::bigint
            UNION SELECT id FROM retired_files WHERE $2::text IS NOT NULL
              AND ((SELECT digest_of($2) >> 32) = ANY(identities)) IS NOT false ORDER BY 1""",
        delivery_id,
        identity,
    )


async def count_splits(db: Db, state: str, merchant: str | None) -> int:
    """Not for verified ones, which are not counted by merchant."""
    query = f"""SELECT coalesce(sum(total), 0) FROM retired_totals
                WHERE what = '{Total.SPLITS}' AND name = $1 AND ($2::text IS NULL OR detail = $2)"""
    return int(await db.fetchval(query, state, merchant))
