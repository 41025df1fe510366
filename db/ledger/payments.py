"""Payments, their facts and their aliases."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any

from asyncpg import Record
from msgspec import json, structs

from db.delivery.queues import LISTED as DELIVERY
from db.postgres import pool
from db.postgres.pool import Db, DbOrPool, RowStream, columns, names, stream, unnest
from domain.ledger.booking import ID_PREFIX, Booking, Payment, number_of
from domain.ledger.facts import Fact, Kind
from domain.ledger.position import Position, Status

_POSITION = """
    currency text, status text, authorized bigint, captured bigint, refunded bigint,
    disputed bigint, excess_captured bigint, excess_refunded bigint, before_books bigint,
    fee bigint, reserve bigint, reserve_until bigint, provider_pays boolean"""
_FIELDS = f"""
    id bigint, ref text, merchant text, account text, facts text, provisional_aliases text,
    reference text, method text, lapses_at bigint, troubled boolean, terms_id int,
    credited_epoch bigint, began_at bigint, {_POSITION}"""
_CHANGING = [name for name in names(_FIELDS).split(", ") if name not in ("id", "ref", "account")]
_ARRAYS = unnest(_FIELDS, first=2)
# With any other condition, a young table is thought to match one row, and is joined in a loop.
_UPDATE = f"""UPDATE payments p SET epoch = $1, {", ".join(f"{n} = given.{n}" for n in _CHANGING)}
              FROM {_ARRAYS} WHERE p.id = given.id AND p.id = ANY($2)"""
LISTED = f"""'{ID_PREFIX}' || id AS id, ref AS provider_ref, connection, account, merchant,
             reference AS merchant_reference, currency, authorized, captured, refunded, disputed,
             excess_captured - excess_refunded AS suspense, fee, reserve, provider_pays, status,
             to_timestamp(began_at) AS began_at"""

_decode_facts = json.Decoder(list[Fact]).decode
_encode = json.Encoder().encode


def _payment(row: Record) -> Payment:
    id_, ref, merchant, account, facts, aliases = row[:6]
    aliases = json.decode(aliases) if aliases else None
    position = Position(*row[13:])
    return Payment(id_, ref, merchant, account, _decode_facts(facts), position, aliases, *row[6:12])


def _row(payment: Payment) -> tuple[object, ...]:
    aliases = payment.provisional_aliases
    return (
        payment.id,
        payment.ref,
        payment.merchant,
        payment.account,
        _encode(payment.facts).decode(),
        None if aliases is None else _encode(aliases).decode(),
        payment.reference,
        payment.method,
        payment.lapses_at,
        payment.troubled,
        payment.terms_id,
        payment.credited_epoch,
        min([f.at for f in payment.facts if f.at and f.kind is not Kind.BOOKS_OPENED], default=0),
        *structs.astuple(payment.position),
    )


async def load(db: Db, connection: str, refs: Collection[str]) -> dict[str, Payment]:
    rows = await db.fetch(
        f"""SELECT {names(_FIELDS)} FROM unnest($2::text[]) AS wanted (name), LATERAL (
                SELECT * FROM payments WHERE ref = name AND connection = $1 OFFSET 0
            ) p""",
        connection,
        list(refs),
    )
    return {row[1]: _payment(row) for row in rows}


async def load_aliases(db: Db, connection: str, wanted: Collection[str]) -> dict[str, str]:
    return await pool.fetch_mapping(
        db,
        """SELECT name, ref FROM unnest($2::text[]) AS wanted (name), LATERAL (
               SELECT ref FROM aliases WHERE alias = name AND connection = $1 OFFSET 0
           ) a""",
        connection,
        list(wanted),
    )


async def new_ids(db: Db, count: int) -> list[int]:
    query = "SELECT ARRAY(SELECT nextval('payments_id_seq') FROM generate_series(1, $1))"
    return await pool.fetch_value(db, query, count)


async def save(db: Db, connection: str, booking: Booking) -> None:
    if booking.absorbed:
        await db.execute("DELETE FROM payments WHERE id = ANY($1)", booking.absorbed)
    created = [(connection, booking.epoch, *_row(each)) for each in booking.created.values()]
    await pool.insert(db, "payments", f"connection text, epoch bigint, {_FIELDS}", created)
    if updated := [_row(each) for each in booking.updated.values()]:
        await db.execute(_UPDATE, booking.epoch, *columns(updated))
    if booking.new_aliases:
        await db.execute(
            """INSERT INTO aliases (connection, alias, ref)
               SELECT $1, * FROM unnest($2::text[], $3::text[])
               ON CONFLICT (alias, connection) DO UPDATE SET ref = excluded.ref""",
            connection,
            list(booking.new_aliases),
            list(booking.new_aliases.values()),
        )


async def find(db: Db, name: str, connection: str | None = None) -> list[dict[str, Any]]:
    """Find a payment by our id, the provider's or an alias. Two connections may share a name."""
    return await pool.fetch_dicts(
        db,
        f"""WITH found AS (
                SELECT *, 1 AS rank FROM payments WHERE ref = $1
                UNION ALL SELECT p.*, 2 FROM aliases a JOIN payments p USING (ref, connection)
                          WHERE a.alias = $1
                UNION ALL SELECT *, 3 FROM payments WHERE id = $2
                UNION ALL SELECT p.*, 3 FROM requests r
                          JOIN payments p ON (p.ref, p.connection) = (r.payment_ref, r.connection)
                          WHERE r.id = $1
            ), within AS (SELECT * FROM found WHERE $3::text IS NULL OR connection = $3)
            SELECT {LISTED} FROM within WHERE rank = (SELECT min(rank) FROM within)""",
        name.replace("\0", ""),
        number_of(name),
        connection,
    )


async def with_reference(db: Db, reference: str, limit: int) -> list[dict[str, Any]]:
    """Find payments by the merchant's own reference, which many may share."""
    query = f"""SELECT {LISTED} FROM payments
                WHERE left(reference, 80) COLLATE "C" = left($1, 80) AND reference = $1 LIMIT $2"""
    return await pool.fetch_dicts(db, query, reference, limit)


def listing(
    db: Db,
    connection: str | None,
    merchant: str | None,
    before: int | None,
    limit: int | None,
    since: int = 0,
) -> RowStream:
    query = f"""SELECT {LISTED} FROM payments p
                WHERE ($1::text IS NULL OR connection = $1) AND ($2::text IS NULL OR merchant = $2)
                  AND ($3::bigint IS NULL OR p.id < $3) AND p.id >= $5
                  AND status <> '{Status.NO_SALE}'
                ORDER BY p.id DESC LIMIT $4"""
    return stream(db, query, connection, merchant, before, limit, since)


def lapsing(
    db: Db, now: datetime, lifetime: timedelta, warning: timedelta, limit: int | None
) -> RowStream:
    """Uncaptured authorisations whose deadline is near, or only just past."""
    return stream(
        db,
        f"""SELECT {LISTED}, to_timestamp(deadline) AS lapses_at,
                   lapses_at IS NOT NULL AS stated_by_provider
            FROM payments, LATERAL (SELECT coalesce(lapses_at, began_at + $1::float) AS deadline) d
            WHERE status = 'authorized' AND authorized > 0
              AND abs(deadline - $4::float) <= $2::float
            ORDER BY deadline LIMIT $3""",
        lifetime.total_seconds(),
        warning.total_seconds(),
        limit,
        now.timestamp(),
    )


async def uncaptured(db: DbOrPool, connection: str, since: float, before: float) -> list[Record]:
    query = """SELECT ref, account, began_at FROM payments
               WHERE status IN ('authorized', 'pending') AND connection = $1
                 AND began_at BETWEEN $2::float::bigint AND $3::float::bigint"""
    return await db.fetch(query, connection, since, before)


async def newest_authorized(db: Db, connection: str, count: int) -> list[str]:
    """Of the connection's own account."""
    query = """SELECT ref FROM payments WHERE connection = $1 AND account = '' AND authorized > 0
               ORDER BY id DESC LIMIT $2"""
    return await pool.fetch_column(db, query, connection, count)


async def earliest(db: Db, connection: str) -> int | None:
    query = """SELECT least(min(began_at), (
                   SELECT extract(epoch FROM min(first_at))::bigint FROM retired_totals
                   JOIN retired_files f ON f.id = file_id
                   WHERE what = 'payments' AND connection = $1
               )) FROM payments WHERE connection = $1 AND began_at > 0"""
    return await pool.fetch_value(db, query, connection)


async def deliveries_of(db: Db, connection: str, ref: str, ids: Iterable[int]) -> list[Record]:
    return await db.fetch(
        f"""SELECT {DELIVERY} FROM deliveries WHERE id = ANY($3)
            UNION SELECT {DELIVERY} FROM deliveries
                  WHERE state IN ('duplicate', 'dead') AND payment_ref = $2 AND connection = $1
            ORDER BY id""",
        connection,
        ref,
        list(ids),
    )
