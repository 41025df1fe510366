"""Book legs, and judge each split payment that has changed. Callers hold the connection's lock."""

from collections import Counter
from collections.abc import Collection, Mapping

from asyncpg import Record

from db import findings, merchant
from db.delivery import connections
from db.evidence import reports
from db.ledger import calendar as calendar_db, payments as payments_db
from db.postgres.pool import Db
from db.splits import listings, transfers as transfers_db, verdicts as verdicts_db
from domain.delivery.inbox import ParsedEvent
from domain.evidence.reports import Source
from domain.findings.kinds import Difference, FindingKind, Grading, ObservedFinding, finding
from domain.ledger.booking import Booking
from domain.ledger.facts import Fact, Kind, PaymentUpdate
from domain.ledger.journals import Journal
from domain.payment.requests import REQUEST_PREFIX
from domain.splits.legs import Bucket, Split, SplitState, Step, Transfer
from domain.splits.payment_verdicts import Evidence, pays_a_seller, verdicts
from domain.splits.platform_share import platform_shares
from domain.splits.postings import journal_for, merge
from services.runtime import ProviderConnection
from services.splits import sellers

# Between runs a mismatch always holds. The next run grades it by the settings.
_STRICTEST = Grading({}, {})


async def apply_events(
    db: Db,
    connection: ProviderConnection,
    events: Mapping[int, ParsedEvent],
    booking: Booking | None,
) -> tuple[list[Journal], list[PaymentUpdate]]:
    """Called in every apply, after the fold. Returns journals to post and updates to apply."""
    if connection.adapter.has_connected_accounts and booking:
        return [], await _concluded(
            db, connection, await sellers.after_fold(db, connection, booking)
        )
    if not connection.adapter.splits_payments:
        return [], []
    journals: list[Journal] = []
    refs: set[str] = set()
    if legs := {id_: event.leg for id_, event in events.items() if event.leg}:
        if booking is None:  # the fold has not taken the lock
            await connections.lock(db, connection.name)
        journals, refs = await _book_legs(db, connection, legs)
    if booking and (touched := [*booking.created.values(), *booking.updated.values()]):
        refs.update(await verdicts_db.needing_verdicts(db, connection.name, touched))
    updates = await judge_payments(db, connection, refs) if refs else []
    return journals, updates


async def _book_legs(
    db: Db, connection: ProviderConnection, legs: Mapping[int, Transfer]
) -> tuple[list[Journal], set[str]]:
    """`legs` are by delivery id. Returns the journals, and the payments whose legs moved money."""
    name, now = connection.name, int(connection.now().timestamp())
    transfers = await transfers_db.load(db, name, {each.id for each in legs.values()})
    journals, refs, costs = [], set(), Counter[str]()
    calendar = await calendar_db.load(db)
    for delivery_id, leg in legs.items():
        for mutation in leg.mutations:
            mutation.at = min(mutation.at, now)
        transfer, new = merge(transfers.get(leg.id), leg)
        transfers[leg.id] = transfer
        for mutation in new:
            if mutation.at < (connection.rules.books_from or 0):
                continue
            journals.append(journal_for(name, transfer, mutation, delivery_id, calendar))
            if transfer.bucket == Bucket.FEE:
                costs[leg.id] -= mutation.amount
            elif transfer.payment_ref:
                refs.add(transfer.payment_ref)
    await transfers_db.save(db, name, transfers.values(), costs)
    return journals, refs


async def judge_payments(
    db: Db, connection: ProviderConnection, refs: Collection[str]
) -> list[PaymentUpdate]:
    """Returns updates that mark payments as paid by the provider, so that we do not pay too.

    The caller applies them as deliveries, so that a replay marks the same payments.
    """
    if connection.adapter.has_connected_accounts:
        return await _concluded(db, connection, await sellers.again(db, connection, refs))
    name = connection.name
    changed: list[Split] = []
    gone: list[Split] = []
    updates, shares, calendar = [], [], await calendar_db.load(db)
    for evidence in await evidence_of(db, name, refs):
        found = verdicts(evidence)
        keys = {(split.step, split.movement) for split in found}
        changed += [split for split in found if split not in evidence.recorded]
        gone += [split for split in evidence.recorded if (split.step, split.movement) not in keys]
        if (payment := evidence.payment) and pays_a_seller(found):
            shares += platform_shares(payment, found, calendar)
            if payment.position.captured > 0 and not payment.position.provider_pays:
                fact = Fact(Kind.PROVIDER_PAYS, "", 0, "", max(each.at for each in payment.facts))
                updates.append(PaymentUpdate(payment.ref, [fact]))
    await verdicts_db.save(db, name, changed, gone)
    await verdicts_db.replace_shares(db, name, refs, shares)
    return await _concluded(db, connection, sellers.Judged(changed, shares, updates))


async def _concluded(
    db: Db, connection: ProviderConnection, judged: sellers.Judged
) -> list[PaymentUpdate]:
    """A mismatch holds its payment at once."""
    if mismatched := [split.ref for split in judged.splits if split.state == SplitState.MISMATCH]:
        rows = await listings.mismatches_of(db, connection.name, mismatched)
        await findings.raise_now(db, connection.name, [as_finding(r, _STRICTEST) for r in rows])
    return judged.updates


async def evidence_of(db: Db, connection: str, refs: Collection[str]) -> list[Evidence]:
    payments = await payments_db.load(db, connection, refs)
    transfers = await transfers_db.of_payments(db, connection, refs)
    recorded = await verdicts_db.load(db, connection, refs)
    terms = await merchant.terms_of(db, {each.merchant for each in payments.values()})
    requests = {
        ref: each.reference
        for ref, each in payments.items()
        if each.reference and each.reference.startswith(REQUEST_PREFIX)
    }
    stated = await verdicts_db.expectations(db, connection, [*refs, *requests.values()])
    converted = [
        ref
        for ref, each in payments.items()
        if any(leg.currency != each.position.currency for leg in transfers.get(ref, ()))
    ]
    rows = await reports.of_payments(db, connection, converted) if converted else {}
    return [
        Evidence(
            ref,
            payment := payments.get(ref),
            transfers.get(ref, ()),
            [*stated.get(requests.get(ref, ""), ()), *stated.get(ref, ())],
            terms.get(payment.merchant, []) if payment else [],
            rows.get(ref, {}).get(Source.SETTLEMENT, ()),
            recorded.get(ref, ()),
        )
        for ref in refs
    ]


def as_finding(row: Record, grading: Grading) -> ObservedFinding:
    late = "overdue, and " if row["state"] == SplitState.AWAITING else ""
    detail = f"{row['step']}: {late}{row['detail']}"
    sides = (row["currency"], row["ours"], row["theirs"])
    difference = Difference(FindingKind.SPLIT_MISMATCH, detail, *sides)
    found = finding(row["subject"], [difference], grading, row["ref"])
    # A hold would stop the very transfer that is missing.
    is_unsent = late and row["step"] == Step.TRANSFER and row["ours"] > row["theirs"]
    return found._replace(
        merchant=row["merchant"],
        merchant_reference=row["reference"],
        holds=found.holds and not is_unsent,
    )
