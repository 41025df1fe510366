"""Move what is booked on the wrong day to the provider's day, by reversing journals."""

from collections.abc import Sequence
from contextlib import suppress

from db.access import audit
from db.delivery import connections, inbox
from db.evidence import merging, reports
from db.ledger import (
    calendar as calendar_db,
    journals as journals_db,
    payments as payments_db,
    redating,
)
from db.postgres.pool import Db
from domain.delivery.inbox import DeliveryError, Origin
from domain.evidence.reports import Row, RowKind
from domain.ledger.booking import booked_days
from domain.ledger.days import Days
from domain.ledger.facts import PaymentUpdate
from domain.ledger.journals import Journal, scope_of
from domain.ledger.redating import dates_from_rows, moves, undone_movements
from services.archive.bodies import ArchivedBodies
from services.delivery.apply import apply_updates, interpret
from services.ledger import balance_rows
from services.merchant import terms
from services.runtime import ProviderConnection, Runtime

_PAGE = 1000
_RUN = "reconciliation"


async def redate(
    runtime: Runtime, connection: ProviderConnection, refs: Sequence[str], actor: str = _RUN
) -> int:
    """Date these payments as the provider's stored rows do. Returns how many changed."""
    changed = 0
    for start in range(0, len(refs), _PAGE):
        async with runtime.transaction() as db:
            await connections.lock(db, connection.name)
            some = refs[start : start + _PAGE]
            moved = await _take_dates(db, connection, some)
            moved |= await _move_entries(db, connection, some)
            if moved:
                detail = {"connection": connection.name, "payments": sorted(moved)}
                await audit.write(db, actor, "redated", detail)
        changed += len(moved)
    return changed


async def _take_dates(db: Db, connection: ProviderConnection, refs: Sequence[str]) -> set[str]:
    rows, adapter = await reports.of_payments(db, connection.name, refs), connection.adapter
    updates, calendar = [], await calendar_db.load(db)
    for ref, payment in (await payments_db.load(db, connection.name, rows.keys())).items():
        evidence = (rows[ref], adapter.dated_by, adapter.fact_key, calendar)
        undone = undone_movements(ref, payment.facts, *evidence)
        if facts := undone + dates_from_rows(payment.facts + undone, *evidence):
            updates.append(PaymentUpdate(ref, facts, is_final_ref=False))
    outcomes = await apply_updates(db, connection, updates, Origin.REPORT)
    return {each.payment_ref for each in outcomes if each.payment_ref}


async def _move_entries(db: Db, connection: ProviderConnection, refs: Sequence[str]) -> set[str]:
    """Repost the entries of payments whose facts have the right days and whose journals do not."""
    by_ref = await payments_db.load(db, connection.name, refs)
    payments = {each.id: each for each in by_ref.values()}
    merchants = {each.merchant for each in payments.values()}
    terms_for = await terms.of_merchants(connection.rules.provider)(db, merchants, set(refs))
    posted = await journals_db.postings_by_day(db, list(payments))
    journals, moved, calendar = [], set(), await calendar_db.load(db)
    # A payment whose capture and its failure came in one batch of facts may have no entries yet.
    for id_, merchant in sorted({*posted, *((p.id, p.merchant) for p in payments.values())}):
        payment = payments[id_]
        wanted: Days = (
            booked_days(payment, payment.facts, terms_for, calendar)
            if merchant == payment.merchant
            else []
        )
        scope = scope_of(connection.name, payment.account)
        for day, postings in moves(posted.get((id_, merchant), []), wanted, scope):
            journals.append(Journal(merchant, day, postings, id_, memo=journals_db.REDATED))
            moved.add(payment.ref)
    await journals_db.post(db, journals)
    return moved


async def redate_below(
    runtime: Runtime, connection: ProviderConnection, below: int, actor: str
) -> int:
    """Redate the next page of payments, newest first. Returns its lowest id, or 0 at the end."""
    page = await redating.payments_below(runtime.pool, connection.name, below, _PAGE)
    await redate(runtime, connection, [row["ref"] for row in page], actor)
    return int(page[-1]["id"]) if page else 0


async def redate_older_books(runtime: Runtime, connection: ProviderConnection) -> None:
    """Correct, once, the dates booked before schema 15. If interrupted, the next call resumes."""
    name = connection.name
    below = (await connections.state(runtime.pool, name))["redate_below"]
    if below is None:
        return
    while below := await redate_below(runtime, connection, below, _RUN):
        await redating.advance(runtime.pool, name, below)
    async with runtime.pool.acquire() as db:
        await _redate_arrivals(db, runtime, connection)
        async with db.transaction():
            await connections.lock(db, name)
            await _cancel_joined(db, name)
            await redating.advance(db, name, None)


async def _cancel_joined(db: Db, connection: str) -> None:
    """Cancel merged payments day by day: the merge reversed all their entries on one day."""
    posted = await journals_db.postings_by_day(db, await redating.joined_payments(db, connection))
    journals = [
        Journal(merchant, day, postings, id_, memo=journals_db.REDATED)
        for (id_, merchant), entries in posted.items()
        for day, postings in moves(entries, [], "")
    ]
    if journals:
        await audit.write(
            db, _RUN, "redated", {"connection": connection, "journals": len(journals)}
        )
    await journals_db.post(db, journals)


async def _redate_arrivals(db: Db, runtime: Runtime, connection: ProviderConnection) -> None:
    """Each payout's stored delivery says when it arrived, so no API key is needed."""
    name, books_from, after = connection.name, connection.rules.books_from, 0
    async with ArchivedBodies(runtime.settings.archive) as archived:
        while page := await redating.deliveries_of_no_payment(db, name, after, _PAGE):
            after = page[-1]["id"]
            fetched = await archived.read(db, [row["id"] for row in page if row["body"] is None])
            rows: list[Row] = []
            for stored in page:
                whole = {**stored, "body": fetched.get(stored["id"], stored["body"])}
                body = await inbox.open_body(db, connection.keyring, whole)
                with suppress(DeliveryError):  # `replay` names any that can no longer be read
                    rows += interpret(stored, body, connection.translate, books_from).rows
            arrivals = [row for row in rows if row.kind == RowKind.ARRIVAL]
            async with db.transaction():
                await reports.lock(db, name)
                if totals := await merging.merge_unverified_rows(db, name, arrivals):
                    days = sorted({str(total.day) for total in totals})
                    await audit.write(db, _RUN, "redated", {"connection": name, "arrivals": days})
                    await balance_rows.book(db, name, totals, journals_db.REDATED)
