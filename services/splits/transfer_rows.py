"""Prove a platform's transfers and application fees by its balance, and book those we lack."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date

from db.access import audit
from db.archive import retired
from db.evidence import reports
from db.ledger import calendar as calendar_db, payments as payments_db
from db.postgres.pool import Db
from db.splits import transfer_rows
from domain.delivery.inbox import Origin, Received, State
from domain.errors import RefusedError
from domain.evidence.reports import Row, RowKind, Source
from domain.findings.kinds import Difference, Grading, ObservedFinding, finding
from domain.ledger.history import history_of
from domain.reconciliation.judgement import RunRules
from domain.retirement import unprovable
from domain.splits.transfer_rows import (
    Cleared,
    Unpaired,
    by_share,
    cleared_by,
    only_ours,
    only_theirs,
    unpaired,
    update_from_row,
)
from services.archive.comparing import show_days_to_prove
from services.delivery.apply import as_delivery, store_and_apply
from services.runtime import ProviderConnection, Runtime

_PAGE = 1000
_COMPARED = (*retired.LEDGER, "report_rows")
_FETCHES_AT_ONCE = 8


async def _can_compare(db: Db, connection: ProviderConnection) -> bool:
    has_sellers = bool(connection.adapter.seller_labels)
    return has_sellers and Source.SETTLEMENT in await reports.last_imports(db, connection.name)


async def prove_days(runtime: Runtime, connection: ProviderConnection, *, full: bool) -> None:
    """A day that agrees is not compared again until it changes, or a run is full."""
    name, labels = connection.name, connection.adapter.seller_labels
    async with runtime.transaction() as db:
        if await _can_compare(db, connection):
            await retired.keep_in_place(db, name)
            if full:
                await transfer_rows.mark_all_unproved(db, name, labels)
            days = await transfer_rows.take_unproved_days(db, name)
            # Sums also differ where the two sides only group a day's movements in other ways.
            sides, lost = await _sides_by_day(db, connection, days)
            differing = [day for day, both in sides.items() if unpaired(*both) != Unpaired()]
            await transfer_rows.mark_unproved(db, name, differing + lost)


async def _compare(db: Db, connection: ProviderConnection) -> tuple[Unpaired, list[date]]:
    """With the days that cannot be compared."""
    if not await _can_compare(db, connection):
        return Unpaired(), []
    days = await transfer_rows.unproved_days(db, connection.name)
    sides, lost = await _sides_by_day(db, connection, days)
    ours = [each for movements, _ in sides.values() for each in movements]
    return unpaired(ours, [row for _, rows in sides.values() for row in rows]), lost


async def _sides_by_day(
    db: Db, connection: ProviderConnection, days: Sequence[date]
) -> tuple[dict[date, tuple[list[Cleared], list[Row]]], list[date]]:
    """Of those days, the ones whose sums differ, and the ones of a file that is lost."""
    name, labels = connection.name, connection.adapter.seller_labels
    lost = await show_days_to_prove(db, connection.archive, name, days, _COMPARED) if days else []
    days = await transfer_rows.differing(db, name, labels, sorted(set(days).difference(lost)))
    sides: dict[date, tuple[list[Cleared], list[Row]]] = {day: ([], []) for day in days}
    if not days:
        return sides, lost
    refs, calendar = await transfer_rows.payments_on(db, name, days), await calendar_db.load(db)
    for start in range(0, len(refs), _PAGE):
        for ref, payment in (await payments_db.load(db, name, refs[start : start + _PAGE])).items():
            for each in cleared_by(ref, history_of(payment.facts)):
                if both := sides.get(calendar.day_of(each.movement.at)):
                    both[0].append(each)
    for row in await transfer_rows.rows_on(db, name, labels, days):
        sides[calendar.day_of(row.at)][1].append(row)
    return sides, lost


async def findings_of(
    db: Db, connection: ProviderConnection, rules: RunRules, grading: Grading
) -> list[ObservedFinding]:
    """A row's finding names its transfer or fee, since a row seldom names the payment."""
    left, lost = await _compare(db, connection)
    lacking: dict[str, list[Difference]] = {}
    for each in left.ours:
        if difference := only_ours(each, rules):
            lacking.setdefault(each.payment, []).append(difference)
    found = [finding(f"transfers:{ref}", each, grading, ref) for ref, each in lacking.items()]
    for row in left.theirs:
        ref = row.payment_ref or row.movement_ref
        observed = finding(f"row:{row.key}", [only_theirs(row, rules)], grading, ref)
        found.append(observed._replace(healable=True))
    unproved = unprovable("transfers", lost)
    return found + [finding(subject, [each], grading) for subject, each in unproved.items()]


async def take_in(
    runtime: Runtime, connection: ProviderConnection, actor: str, wanted: Callable[[Row], bool]
) -> set[str]:
    """Book the wanted rows that no event reported. Returns the payments that changed.

    Some need no one's leave: an application fee past its grace, a conversion, a debit of a seller,
    and what the provider itself took to make up a seller's negative balance.
    """
    async with runtime.transaction(snapshot=True) as db:
        left, _ = await _compare(db, connection)
    debit = connection.adapter.debit_label
    own = (connection.adapter.collection_label, debit)
    overdue = runtime.now() - runtime.settings.policy.grace
    rows = [
        row
        for row in left.theirs
        if row.label in own or (row.kind != RowKind.TRANSFER and row.at <= overdue) or wanted(row)
    ]
    of_charges = [row for row in rows if row.label not in own]
    fetched = await _fetch(connection, of_charges)
    rows = [row for row in rows if row.movement_ref not in fetched]
    charges: dict[str, str] = {}
    if rows and not (connection.adapter.lists or connection.adapter.receives_webhooks):
        async with runtime.pool.acquire() as db:
            charges = await _charges_of(db, connection.name, of_charges)
    updates = [
        update_from_row(row, row.payment_ref or charges.get(row.key), is_debit=row.label == debit)
        for row in rows
    ]
    from_rows = [as_delivery(update) for update in updates + left.conversions]
    changed = await _apply(runtime, connection, actor, list(fetched.values()), Origin.HEAL)
    return changed | await _apply(runtime, connection, actor, from_rows, Origin.REPORT)


async def _charges_of(db: Db, connection: str, rows: Sequence[Row]) -> dict[str, str]:
    """With files alone, nothing but its time and amount says which charge a row is for."""
    found = await transfer_rows.made_with_a_charge(db, connection, [row.key for row in rows])
    rest, taken = [row for row in rows if row.key not in found], set(found.values())
    unsent = await transfer_rows.unsent(db, connection, {row.route for row in rest if row.route})
    return found | by_share(rest, [each for each in unsent if each.ref not in taken])


async def _fetch(connection: ProviderConnection, rows: Sequence[Row]) -> dict[str | None, Received]:
    """A row does not say which charge it is for, and the transfer or fee does."""
    lists, found = connection.adapter.lists, dict[str | None, Received]()
    targets = list({row.movement_ref: row.kind for row in rows if row.movement_ref}.items())

    async def fetch(ref: str, kind: str) -> None:
        with suppress(RefusedError):  # then the row itself is booked
            if lists:
                found[ref] = await lists.one_object(f"{kind}:{ref}", "")

    for start in range(0, len(targets) if lists else 0, _FETCHES_AT_ONCE):
        await asyncio.gather(*(fetch(*each) for each in targets[start : start + _FETCHES_AT_ONCE]))
    return found


async def _apply(
    runtime: Runtime,
    connection: ProviderConnection,
    actor: str,
    received: Sequence[Received],
    origin: Origin,
) -> set[str]:
    changed: set[str] = set()
    for start in range(0, len(received), _PAGE):
        async with runtime.transaction() as db:
            results = await store_and_apply(db, connection, received[start : start + _PAGE], origin)
            refs = {r.payment_ref for r in results if r.state is State.APPLIED and r.payment_ref}
            if refs:
                detail = {"connection": connection.name, "transfers_and_fees_of": len(refs)}
                await audit.write(db, actor, "healed", detail)
        changed |= refs
    return changed
