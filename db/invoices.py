"""Invoices, the payments that paid them, and the references that they give those payments."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec import json

from db.postgres.pool import Db, columns, fetch_dicts, names, unnest
from domain.invoices import Invoice, payments_of

_FIELDS = """id text, reference text, number text, currency text, total bigint, tax bigint,
             without_payment bigint, known text"""
_PAYMENT = """payment_ref text, invoice text, is_session boolean, basis int, reference text,
              currency text, tax bigint"""
_decode = json.Decoder(Invoice).decode


def _replacing(typed: str) -> str:
    return ", ".join(f"{name} = excluded.{name}" for name in names(typed).split(", "))


async def load(db: Db, connection: str, ids: Collection[str]) -> dict[str, Invoice]:
    rows = await db.fetch(
        """SELECT name, known FROM unnest($2::text[]) AS wanted (name), LATERAL (
               SELECT known FROM invoices WHERE id = name AND connection = $1 OFFSET 0
           ) i""",
        connection,
        list(ids),
    )
    return {row[0]: _decode(row[1]) for row in rows}


async def save(db: Db, connection: str, epoch: int, invoices: Collection[Invoice]) -> None:
    rows = [
        (
            *(each.id, each.reference[1], each.number, each.currency, each.total, each.tax),
            *(each.without_payment, json.encode(each).decode(), each.paid_at),
        )
        for each in invoices
    ]
    await db.execute(
        f"""INSERT INTO invoices (connection, epoch, {names(_FIELDS)}, paid_at)
            SELECT $1, $2, {names(_FIELDS)}, to_timestamp(paid_at)
            FROM {unnest(_FIELDS + ", paid_at bigint", first=3)}
            ON CONFLICT (id, connection)
            DO UPDATE SET {_replacing(_FIELDS)}, epoch = $2, paid_at = excluded.paid_at""",
        connection,
        epoch,
        *columns(rows),
    )
    if payments := [payment for each in invoices for payment in payments_of(each)]:
        await db.execute(
            f"""INSERT INTO invoice_payments (connection, {names(_PAYMENT)})
                SELECT $1, * FROM {unnest(_PAYMENT, first=2)}
                ON CONFLICT (payment_ref, connection, invoice)
                DO UPDATE SET {_replacing(_PAYMENT)}""",
            connection,
            *columns(payments),
        )


async def any_payment(db: Db) -> bool:
    return bool(await db.fetchval("SELECT EXISTS (SELECT FROM invoice_payments)"))


async def give_references(
    db: Db, connection: str, epoch: int, own: Mapping[str, str | None]
) -> None:
    """Give these payments their invoices' references, unless they have, or now bring, their own."""
    await db.execute(
        """UPDATE payments p SET reference = coalesce(own, invoiced), epoch = $2,
               reference_is_invoiced = nullif(own IS NULL, false)
           FROM unnest($3::text[], $4::text[]) AS given (name, own), LATERAL (
               SELECT reference AS invoiced FROM invoiced_payments
               WHERE payment_ref = name AND connection = $1 OFFSET 0
           ) i, LATERAL (
               SELECT id FROM payments WHERE ref = name AND connection = $1 OFFSET 0
           ) found
           WHERE p.id = found.id AND (p.reference IS NULL OR p.reference_is_invoiced)""",
        connection,
        epoch,
        list(own),
        list(own.values()),
    )


async def of_payment(db: Db, connection: str, ref: str) -> list[dict[str, Any]]:
    return await fetch_dicts(
        db,
        """SELECT i.id, i.number, i.reference, i.currency, i.total AS amount, p.tax, without_payment
           FROM invoice_payments p JOIN invoices i ON (i.id, i.connection) = (p.invoice, $1)
           WHERE p.payment_ref = $2 AND p.connection = $1 ORDER BY i.id""",
        connection,
        ref,
    )
