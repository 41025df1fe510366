"""Keep what deliveries say of invoices, and give each payment its invoice's reference."""

from collections.abc import Collection, Mapping

from db import invoices as invoices_db
from db.delivery import connections
from db.postgres.pool import Db
from domain.delivery.inbox import Fetch, ParsedEvent
from domain.invoices import Invoice, merged
from domain.ledger.booking import Booking
from domain.text.visible import tidy


async def keep(db: Db, connection: str, events: Collection[ParsedEvent]) -> list[Fetch]:
    """Returns what to ask the provider for, about the invoices that are still incomplete."""
    stated = [event.invoice for event in events if event.invoice]
    known = await _merge(db, connection, stated) if stated else {}
    fetches = {
        event.invoice_fetch: None
        for event in events
        if event.invoice_fetch and not (event.invoice and known[event.invoice.id].is_complete)
    }
    return list(fetches)


async def _merge(db: Db, connection: str, stated: list[Invoice]) -> dict[str, Invoice]:
    epoch = await connections.lock(db, connection)
    known = await invoices_db.load(db, connection, {each.id for each in stated})
    changed: dict[str, Invoice] = {}
    for invoice in stated:
        before = known.get(invoice.id)
        if (after := merged(before, invoice) if before else invoice) != before:
            known[invoice.id] = changed[invoice.id] = after
    if changed:
        await invoices_db.save(db, connection, epoch, changed.values())
    if paid_by := {ref: None for each in changed.values() for ref in each.payments}:
        await invoices_db.give_references(db, connection, epoch, paid_by)
    return known


async def follow_payments(db: Db, booking: Booking, events: Mapping[int, ParsedEvent]) -> None:
    """A payment's invoice may have come before it, or before the event with its own reference."""
    if not await invoices_db.any_payment(db):
        return
    own: dict[str, str | None] = {}
    for id_, event in events.items():
        if event.update and (payment := booking.payments.get(booking.refs[id_])):
            if payment.reference is None and payment.id in booking.created:
                own[payment.ref] = None
            elif event.update.reference and payment.id not in booking.created:
                own.setdefault(payment.ref, tidy(event.update.reference))
    if own:
        await invoices_db.give_references(db, booking.connection, booking.epoch, own)
