"""Apply deliveries: facts, positions, journals, outbox and their own state, in one transaction.

One delivery is a batch of one. Locks are taken in one order everywhere: deliveries, the
connection's balance rows, the connection, accounts.
"""

from collections.abc import Sequence

from asyncpg import Record
from msgspec import json

from db import merchant
from db.delivery import background_calls, connections, inbox
from db.delivery.inbox import Arrival, DeliveryResult
from db.evidence import merging, reports, sellers as sellers_db
from db.ledger import calendar as calendar_db, journals as journals_db, payments as payments_db
from db.outgoing import outbox
from db.postgres.pool import Db
from db.settlement import batches
from domain.delivery.event_dates import adjust_dates
from domain.delivery.inbox import (
    DeliveryError,
    Fetch,
    Origin,
    ParsedEvent,
    Reason,
    Received,
    RequestUpdate,
    State,
    check_total,
    identity_of,
    payments_named,
)
from domain.ledger.booking import Booking
from domain.ledger.facts import Kind, PaymentUpdate
from domain.payment.requests import Request, as_request_id
from providers.base import Translator
from services import invoices
from services.archive.retired import recall_for_deliveries
from services.disputes import tracking as disputes
from services.ledger import balance_rows
from services.merchant import terms
from services.merchant.sellers import add_routes
from services.payment.transitions import AffectedRequests
from services.runtime import ProviderConnection
from services.splits import judging as splits

_INTERNAL = (Origin.REPORT, Origin.OPERATOR)  # their bodies are PaymentUpdates that we wrote
_UPDATE = json.Decoder(PaymentUpdate)


def interpret(
    stored: Record, body: bytes | None, translate: Translator, books_from: int | None
) -> ParsedEvent:
    """`body` is what `inbox.open_body` made of the stored bytes."""
    if body is None:
        raise DeliveryError(Reason.CORRUPTED, "the stored bytes are not those that were received")
    try:
        if stored["origin"] in _INTERNAL:
            update = _UPDATE.decode(body)
            request = as_request_id(update.reference)
            event = ParsedEvent(
                stored["origin"], update, request_update=RequestUpdate(request) if request else None
            )
        else:
            event = translate(body)
            check_total(event)
    except DeliveryError:
        raise
    except Exception as error:  # parsing depends only on the bytes, so a retry would fail too
        raise DeliveryError(Reason.UNREADABLE, type(error).__name__) from error
    if event.update and not event.update.facts and not event.update.aliases:
        event.update = None
    adjust_dates(event, stored["received"], books_from)
    return event


async def apply(
    db: Db, connection: ProviderConnection, stored: Sequence[Record], follow_up: Sequence[str] = ()
) -> list[DeliveryResult]:
    """`stored` are locked deliveries of one connection, and `db` is in their transaction."""
    outcomes: list[DeliveryResult] = []
    events: dict[int, ParsedEvent] = {}
    for row in stored:
        body = await inbox.open_body(db, connection.keyring, row)
        try:
            events[row["id"]] = interpret(
                row, body, connection.translate, connection.rules.books_from
            )
        except DeliveryError as error:
            failure = (error.reason, error.detail, error.event_type, error.payment_ref)
            outcomes.append(DeliveryResult(row["id"], State.DEAD, *failure))
    outcomes += await _recall_payments(db, connection, stored, events)
    unknown = await add_routes(db, connection.adapter, events.values())
    if due := {each.connected_account for each in events.values() if each.changes_access} - {""}:
        await sellers_db.mark_due(db, connection.name, due)
    effective = {id_: event for id_, event in events.items() if not event.ignored}
    effective |= {  # one that moves no money may still tell of a request, dispute or invoice
        id_: event
        for id_, event in events.items()
        if event.ignored is Reason.MOVES_NO_MONEY
        and (event.request_update or event.dispute or event.invoice or event.invoice_fetch)
    }
    states, refs = await _take_effect(db, connection, effective)
    # Not before the connection's lock, which another batch may hold as it notes the same route.
    if unknown and connection.in_cell:
        await merchant.note_unknown_routes(db, connection.name, unknown)
    for id_, event in events.items():
        state, reason = states.pop(id_, State.APPLIED), event.ignored
        if event.ignored:
            state = State.IGNORED
        elif event.fetch:
            state, reason = State.PARKED, Reason.AWAITING_FETCH
        elif state is State.PARKED:
            reason = Reason.MISSING_PREREQUISITE
        ref = refs.get(id_) or (event.leg.payment_ref if event.leg else None)
        outcomes.append(DeliveryResult(id_, state, reason, None, event.event_type, ref))
    if states:
        await inbox.move_earlier(db, states)
    if outcomes:
        await inbox.record(db, outcomes, connection.rules_id, follow_up=follow_up)
    return outcomes


async def _recall_payments(
    db: Db, connection: ProviderConnection, stored: Sequence[Record], events: dict[int, ParsedEvent]
) -> list[DeliveryResult]:
    """Bring back the retired payments that they name, and take out the events that those had."""
    named = {id_: payments_named(event) for id_, event in events.items()}
    repeats = await recall_for_deliveries(db, connection.archive, connection.name, stored, named)
    return [
        DeliveryResult(id_, State.DUPLICATE, event_type=events.pop(id_).event_type)
        for id_ in repeats
        if id_ in events
    ]


async def _take_effect(
    db: Db, connection: ProviderConnection, events: dict[int, ParsedEvent]
) -> tuple[dict[int, State], dict[int, str]]:
    name = connection.name
    fetches: list[tuple[Fetch, int | None]] = [
        (event.fetch, i) for i, event in events.items() if event.fetch
    ]
    journals, booking = [], None
    if rows := [row for event in events.values() for row in event.rows]:
        await reports.lock(db, name)
        totals = await merging.merge_unverified_rows(db, name, rows)
        journals = await balance_rows.journals_for(db, name, totals, "events")
    updates = {id_: event.update for id_, event in events.items() if event.update}
    fetches += [(fetch, None) for fetch in await invoices.keep(db, name, events.values())]
    requests = None
    if updates or any(event.request_update for event in events.values()):
        epoch = await connections.lock(db, name)
        if connection.adapter.calls:
            requests = await AffectedRequests.of_events(db, name, events)
    if updates:
        terms_source = terms.of_merchants(connection.rules.provider)
        default = connection.settings.default_merchant
        booking = await fold(db, name, epoch, default, updates, terms_source)
        await invoices.follow_payments(db, booking, events)
        if booking.handed_over:
            await batches.note_handed_over(db, booking.handed_over)
        if booking.changes:
            await outbox.add_payment_changes(db, name, booking.changes)
        if connection.adapter.lists:
            to_fetch = booking.to_look_up.values()
            fetches += [(Fetch("payment", each.ref, each.account), None) for each in to_fetch]
        journals += booking.journals
    await disputes.keep(db, name, events.values())
    legs, from_splits = await splits.apply_events(db, connection, events, booking)
    await apply_updates(db, connection, from_splits)
    if fetches:
        await background_calls.add_fetches(db, name, fetches)
    from_requests = await requests.follow(connection.now()) if requests else []
    await journals_db.post(db, journals + legs)
    await apply_updates(db, connection, from_requests)
    return (booking.states, booking.refs) if booking else ({}, {})


async def fold(
    db: Db,
    connection: str,
    epoch: int,
    default_merchant: str,
    updates: dict[int, PaymentUpdate],
    terms_source: terms.TermsSource,
) -> Booking:
    """Load the payments that the updates name, fold the updates into them, and store them."""
    refs = {update.ref for update in updates.values()}
    maybe_aliases = {alias for update in updates.values() for alias in update.aliases}
    maybe_aliases |= {update.ref for update in updates.values() if not update.is_final_ref}
    aliases = await payments_db.load_aliases(db, connection, maybe_aliases) if maybe_aliases else {}
    payments = await payments_db.load(db, connection, refs | maybe_aliases | set(aliases.values()))
    unknown = len(refs - payments.keys())
    new_ids = await payments_db.new_ids(db, unknown) if unknown else []
    merchants = {default_merchant, *(each.merchant for each in payments.values())}
    merchants |= {f.key for n in updates.values() for f in n.facts if f.kind is Kind.ROUTED}
    terms_for = await terms_source(db, merchants, refs | payments.keys())
    calendar = await calendar_db.load(db)
    booking = Booking(
        connection, epoch, default_merchant, payments, aliases, iter(new_ids), terms_for, calendar
    )
    for delivery_id, update in updates.items():
        booking.take(delivery_id, update)
    await payments_db.save(db, connection, booking)
    return booking


async def store_and_apply(
    db: Db, connection: ProviderConnection, received: Sequence[Received], origin: Origin
) -> list[DeliveryResult]:
    """Store and apply what we fetched or wrote ourselves. Needs a transaction."""
    if not received:
        return []
    arrivals = [Arrival(identity, connection.name, body) for identity, body in received]
    new = await inbox.store(db, connection.keyring, arrivals, origin, dispatch=False)
    stored = await inbox.lock_unfinished(db, [row["id"] for row in new])
    outcomes = await apply(db, connection, stored)
    # A repeat is not new, and one of a retired delivery is only known for one once it is stored.
    return [each for each in outcomes if each.payment_ref or each.state is not State.DUPLICATE]


async def follow_request(db: Db, connection: ProviderConnection, request: Request) -> None:
    """Call when a request has changed without an event, holding the connection's lock."""
    further = await (await AffectedRequests.of_request(db, request)).follow(connection.now())
    await apply_updates(db, connection, further)


async def apply_updates(
    db: Db,
    connection: ProviderConnection,
    updates: Sequence[PaymentUpdate],
    origin: Origin = Origin.OPERATOR,
) -> list[DeliveryResult]:
    """Store our own updates as deliveries, so that a replay has them too, and apply them."""
    return await store_and_apply(db, connection, [as_delivery(each) for each in updates], origin)


def as_delivery(update: PaymentUpdate) -> Received:
    body = json.encode(update)
    return Received(identity_of(None, body), body)
