"""Disputes and inquiries."""

from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from msgspec import json, structs

from db.ledger.calendar import between, day_of
from db.postgres import pool
from db.postgres.pool import Db, DbOrPool, RowStream, columns, names, stream, unnest
from domain.disputes import AWAITING_US, Dispute, Notice, Status

_FIELDS = """ref text, payment_ref text, status text, outcome text, is_inquiry boolean, reason text,
             amount bigint, currency text"""
_CHANGING = f"{names(_FIELDS)}, opened_at, due_by, notices".split(", ")[1:]
# A dispute whose payment retired without it, as they once did, has a copy of what is shown of that.
_LISTED = """
    SELECT d.id, d.ref AS dispute_ref, coalesce(p.ref, retired_ref, d.payment_ref) AS provider_ref,
           d.connection, coalesce(p.merchant, retired_merchant) AS merchant,
           coalesce(p.reference, retired_reference) AS merchant_reference, d.status,
           d.is_inquiry AS inquiry, d.reason, d.amount, d.currency, d.opened_at, d.due_by, d.outcome
    FROM {} d LEFT JOIN LATERAL (
        SELECT * FROM payments WHERE connection = d.connection AND ref = coalesce(
            (SELECT ref FROM aliases WHERE alias = d.payment_ref AND connection = d.connection),
            d.payment_ref
        ) OFFSET 0
    ) p ON true"""
_decode = json.Decoder(list[Notice]).decode


def is_open(now: str) -> str:
    """No file says that a chargeback has become final, and no scheme takes longer to decide."""
    return f"""d.outcome IS NULL AND (d.status <> '{Status.CHARGED_BACK}'
                                      OR d.opened_at > {now}::timestamptz - interval '180 days')"""


_IS_OPEN = is_open("$1")


async def notices_about(db: Db, connection: str, refs: Collection[str]) -> dict[str, list[Notice]]:
    """By dispute, for the payments that these ids name, directly or through a dispute."""
    rows = await db.fetch(
        """SELECT ref, notices FROM disputes WHERE connection = $1 AND payment_ref = ANY(
               $2::text[] || ARRAY(
                   SELECT payment_ref FROM disputes WHERE ref = ANY($2) AND connection = $1
               ))""",
        connection,
        list(refs),
    )
    return {row[0]: _decode(row[1]) for row in rows}


async def save(db: Db, connection: str, disputes: Sequence[Dispute], merged: Sequence[str]) -> None:
    """`merged` are ids that have turned out to name another dispute."""
    if merged:
        query = "DELETE FROM disputes WHERE ref = ANY($2) AND connection = $1"
        await db.execute(query, connection, merged)
    rows = [(*structs.astuple(each)[:-1], json.encode(each.notices).decode()) for each in disputes]
    await db.execute(
        f"""INSERT INTO disputes (connection, ref, {", ".join(_CHANGING)})
            SELECT $1, {names(_FIELDS)}, to_timestamp(opened), to_timestamp(due), notices
            FROM {unnest(_FIELDS + ", opened bigint, due bigint, notices text", first=2)}
            ORDER BY opened ON CONFLICT (ref, connection)
            DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _CHANGING)}""",
        connection,
        *columns(rows),
    )


def listing(
    db: Db,
    now: datetime,
    state: str,
    connection: str | None,
    after: int | None,
    before: int | None,
    limit: int | None,
    since: int,
) -> RowStream:
    """Open ones by their deadline, those that await us first. Otherwise the newest first.

    They were opened from the Unix time `since`, and before `before`.
    """
    order = "-extract(epoch FROM d.opened_at), -d.id"
    if state == "open":
        order = "d.status <> ALL($5), coalesce(d.due_by, 'infinity'), d.id"
    wanted = {"open": _IS_OPEN, "closed": f"NOT ({_IS_OPEN})", "any": "$1::timestamptz IS NOT NULL"}
    page = f"""(
        SELECT * FROM disputes d WHERE {wanted[state]} AND $5::text[] IS NOT NULL
          AND ($2::text IS NULL OR connection = $2)
          AND opened_at >= to_timestamp($6::bigint)
          AND ($7::bigint IS NULL OR opened_at < to_timestamp($7::bigint))
          AND ($3::bigint IS NULL OR ({order}) > (SELECT {order} FROM disputes d WHERE id = $3))
        ORDER BY {order} LIMIT $4)"""
    query = f"{_LISTED.format(page)} ORDER BY {order}"
    return stream(db, query, now, connection, after, limit, AWAITING_US, since, before)


async def of_payment(db: Db, connection: str, ref: str) -> list[dict[str, Any]]:
    own = "(SELECT * FROM disputes WHERE payment_ref = $2 AND connection = $1)"
    return await pool.fetch_dicts(db, f"{_LISTED.format(own)} ORDER BY d.id", connection, ref)


async def earliest_open(db: DbOrPool, connection: str, now: datetime) -> datetime | None:
    query = f"SELECT min(opened_at) FROM disputes d WHERE {_IS_OPEN} AND connection = $2"
    return await pool.fetch_value(db, query, now, connection)


async def take_due(db: Db, now: datetime, warning: timedelta, limit: int) -> list[dict[str, Any]]:
    """Those whose deadline is near, each only once for one deadline."""
    return await pool.fetch_dicts(
        db,
        f"""WITH due AS (
                UPDATE disputes SET alerted_for = due_by WHERE id = ANY(ARRAY(
                    SELECT id FROM disputes
                    WHERE outcome IS NULL AND due_by > $1 AND due_by <= $1::timestamptz + $2
                      AND status = ANY($3) AND alerted_for IS DISTINCT FROM due_by
                    ORDER BY due_by LIMIT $4 FOR UPDATE SKIP LOCKED
                )) RETURNING *
            ) {_LISTED.format("due")} ORDER BY d.due_by, d.id""",
        now,
        warning,
        AWAITING_US,
        limit,
    )


async def counts_by_month(
    db: Db, first: date, last: date, connection: str | None
) -> list[dict[str, Any]]:
    """Disputes by the month in which they were opened, beside that month's payments."""
    began = "to_timestamp(began_at)"
    return await pool.fetch_dicts(
        db,
        f"""SELECT to_char(day, 'YYYY-MM') AS month, connection, sum(payments) AS payments,
                   sum(disputes) AS disputes, sum(inquiries) AS inquiries, sum(won) AS won,
                   sum(lost) AS lost
            FROM (
                SELECT {day_of(began)} AS day, connection, count(*) AS payments,
                       0 AS disputes, 0 AS inquiries, 0 AS won, 0 AS lost
                FROM payments WHERE captured > 0 AND ($3::text IS NULL OR connection = $3)
                  AND began_at >= extract(epoch FROM $1::date - 1)::bigint
                GROUP BY 1, 2
                UNION ALL
                SELECT sold_on, connection, count(*), 0, 0, 0, 0
                FROM retired_files f JOIN retired_payments p
                  ON p.id >= lower(payments) AND p.id < upper(payments) AND file_id = f.id
                WHERE last_day >= $1 AND ($3::text IS NULL OR connection = $3) GROUP BY 1, 2
                UNION ALL
                SELECT {day_of("opened_at")}, connection, 0,
                       total * (NOT is_inquiry AND status <> '{Status.PREVENTED}')::int,
                       total * is_inquiry::int, total * (status = '{Status.WON}')::int,
                       total * (status = '{Status.LOST}')::int
                FROM (
                    SELECT opened_at, connection, status, is_inquiry, 1 AS total FROM disputes
                    UNION ALL SELECT first_at, connection, name, detail::boolean, total
                    FROM (SELECT * FROM retired_totals WHERE what = 'disputes' OFFSET 0) t
                    JOIN retired_files f ON f.id = file_id
                ) d
                WHERE {between("opened_at", "$1", "$2")} AND ($3::text IS NULL OR connection = $3)
            ) days WHERE day BETWEEN $1 AND $2 GROUP BY 1, 2 ORDER BY 1 DESC, 2""",
        first,
        last,
        connection,
    )
