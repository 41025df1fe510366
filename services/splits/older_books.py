"""Put right, once, what earlier releases booked of a platform's money. Nothing is rewritten.

Stored events are read again for the facts that were not kept, and the fold then reverses what it
had posted without them. Rows that were booked to the house are moved to their sellers.
"""

from collections.abc import Sequence
from datetime import date

from asyncpg import Record

from db.access import audit
from db.delivery import connections, inbox
from db.evidence import merging, reports
from db.ledger import calendar as calendar_db, journals as journals_db
from db.postgres.pool import Db
from db.splits import older_books
from domain.delivery.inbox import DeliveryError, ParsedEvent, State
from domain.evidence.reports import Row, RowKind
from domain.ledger.facts import Fact, Kind, PaymentUpdate
from domain.ledger.journals import HOUSE, Account, Journal, Posting, scope_of
from domain.ledger.postings import RowTotal, as_sellers_own
from domain.ledger.transfers import SELLER_KINDS
from services.archive.bodies import ArchivedBodies, bring_back
from services.delivery.apply import apply_updates, interpret
from services.delivery.catch_up import drain
from services.ledger import balance_rows
from services.merchant.sellers import merchants_of
from services.runtime import ProviderConnection, Runtime
from services.splits.judging import judge_payments

_PAGE = 1000
_LONGEST_DRAIN_SECONDS = 3600
_MEMO = "corrected for transfers to sellers"
_NEW_KINDS = {*SELLER_KINDS, Kind.DISPUTE_LOST, Kind.PROVIDER_PAYS}


async def is_due(runtime: Runtime, connection: ProviderConnection) -> bool:
    """Whether the connection has sellers, and books that are still to be corrected."""
    name = connection.name
    below = (await connections.state(runtime.pool, name))["reread_below"]
    if below is None:
        return False
    can_have = connection.adapter.has_connected_accounts
    if can_have and (not below or await older_books.has_sellers(runtime.pool, name, below)):
        return True
    await finish(runtime, connection)
    return False


async def correct(runtime: Runtime, connection: ProviderConnection) -> None:
    """If interrupted, the next call resumes. Call `finish` once the transfers' rows are booked."""
    name = connection.name
    async with runtime.transaction() as db:
        below = (await connections.state(db, name))["reread_below"]
        for state, ids in await older_books.set_aside(db, name, below):
            await inbox.redrive(db, State(state), ids, name, None)
        await bring_back(db, runtime.settings.archive)
    await drain(runtime, connection, _LONGEST_DRAIN_SECONDS)
    async with ArchivedBodies(runtime.settings.archive) as archived:
        while below:
            async with runtime.transaction() as db:
                page = await older_books.booked_below(db, name, below, _PAGE)
                await apply_updates(db, connection, await _reread(db, connection, archived, page))
                await older_books.advance(db, name, below := page[-1]["id"] if page else 0)
    await _explain_the_rest(runtime, connection)
    async with runtime.transaction() as db:
        await reports.lock(db, name)
        await journals_db.post(db, await _row_corrections(db, connection))
        await audit.write(db, "reconciliation", "sellers_corrected", {"connection": name})


async def finish(runtime: Runtime, connection: ProviderConnection) -> None:
    await older_books.advance(runtime.pool, connection.name, None)


async def _reread(
    db: Db, connection: ProviderConnection, archived: ArchivedBodies, page: Sequence[Record]
) -> list[PaymentUpdate]:
    fetched = await archived.read(db, [row["id"] for row in page if row["body"] is None])
    updates = []
    for stored in page:
        whole = {**stored, "body": fetched.get(stored["id"], stored["body"])}
        body = await inbox.open_body(db, connection.keyring, whole)
        try:
            event = interpret(stored, body, connection.translate, None)
        except DeliveryError:  # `replay` names any that can no longer be read
            continue
        if update := _newly_understood(event, stored):
            updates.append(update)
    return updates


def _newly_understood(event: ParsedEvent, stored: Record) -> PaymentUpdate | None:
    if event.ignored and event.connected_account:  # it was booked, and now would not be
        fact = Fact(Kind.NO_SALE, "", 0, "", stored["received"])
        return PaymentUpdate(stored["payment_ref"], [fact], False, account=event.connected_account)
    if update := event.update:
        update.facts = [fact for fact in update.facts if fact.kind in _NEW_KINDS]
    return update if update and update.facts else None


async def _explain_the_rest(runtime: Runtime, connection: ProviderConnection) -> None:
    """Payments that came from files have no event to read. Sellers' unsent ones get a verdict."""
    name, prefixes = connection.name, connection.adapter.copy_prefixes
    async with runtime.pool.acquire() as db:
        done: list[Record] = []
        while (page := await older_books.unexplained_payments(db, name, _PAGE)) not in ([], done):
            updates = []
            for ref, account, at in (done := page):
                is_copy = ref.startswith(prefixes)
                kinds = (Kind.NO_SALE,) if is_copy else (Kind.DIRECT, Kind.PROVIDER_PAYS)
                facts = [Fact(kind, "", 0, "", at) for kind in kinds]
                routes = [f"account:{account}"]
                updates.append(PaymentUpdate(ref, facts, False, [], routes, account))
            async with db.transaction():
                await apply_updates(db, connection, updates)
        after = ""
        while refs := await older_books.payments_of_sellers(db, name, after, _PAGE):
            async with db.transaction():
                await connections.lock(db, name)
                await apply_updates(db, connection, await judge_payments(db, connection, refs))
            after = refs[-1]


async def _row_corrections(db: Db, connection: ProviderConnection) -> list[Journal]:
    name = connection.name
    journals = await _moved_to_sellers(db, name)
    for day, currency, amount in await older_books.fees_earned_by_rows(db, name):
        postings = [
            Posting("application_fee", Account.FEE_REVENUE, name, currency, amount),
            Posting("application_fee", Account.PROCESSOR_TRANSFERS, name, currency, -amount),
        ]
        journals.append(Journal(HOUSE, day, postings, memo=_MEMO))
    copies = await older_books.take_copies(db, name, connection.adapter.copy_prefixes)
    calendar, opens = await calendar_db.load(db), connection.books_open_at
    totals = [
        merging.Total(calendar.day_of(row.at), row.account, None, total)
        for row in copies
        if opens is None or row.at >= opens
        for total in _as_transfer(row)
    ]
    return journals + await balance_rows.journals_for(db, name, totals, _MEMO)


def _as_transfer(row: Row) -> tuple[RowTotal, RowTotal]:
    """The row taken back as the payment's that it was, and booked as the transfer that it is."""
    settled_in = row.net_currency or ""
    sums = [each or 0 for each in (row.amount, row.gross, row.fee, row.net)]
    was = RowTotal(row.kind, row.currency or settled_in, settled_in, *[-each for each in sums])
    return was, RowTotal(RowKind.TRANSFER, settled_in, settled_in, *sums)


async def _moved_to_sellers(db: Db, connection: str) -> list[Journal]:
    sums = await older_books.sellers_rows_in_house(db, connection)
    merchants = await merchants_of(db, {row[0] for row in sums})
    by_day: dict[tuple[str, date], list[Posting]] = {}
    for account, day, *posting in sums:
        by_day.setdefault((account, day), []).append(Posting(*posting))
    journals = []
    for (account, day), postings in by_day.items():
        undone = [Posting(p.line, p.account, p.scope, p.currency, -p.amount) for p in postings]
        journals.append(Journal(HOUSE, day, undone, memo=_MEMO))
        # A payout's arrival, and one that was on its way at the opening, never moved its balance.
        moved = {p.line for p in postings if p.account == Account.PROCESSOR_RECEIVABLE}
        kept = [each for each in postings if each.line in moved]
        if own := as_sellers_own(kept, scope_of(connection, account)):
            journals.append(Journal(merchants[account], day, own, memo=_MEMO))
    return journals
