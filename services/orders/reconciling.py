"""A run's last comparison: the user's orders against the payments of every connection."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Any

from msgspec import structs

from db.ledger import calendar
from db.orders import comparison, periods
from db.postgres.pool import Db, session
from db.postgres.snapshots import read_pages
from domain.errors import BadInputError, UnreachableError
from domain.evidence.coverage import Coverage
from domain.evidence.reports import Source
from domain.findings.kinds import (
    Difference,
    FindingKind,
    Grading,
    ObservedFinding,
    SourceCheck,
    SourceStatus,
    finding,
)
from domain.orders.judging import OrderFault, OrderRules, judge
from domain.orders.matching import Group
from domain.orders.records import ORDERS, SUBJECT_PREFIX
from services.archive.comparing import recall_unsettled
from services.archive.retired import recall_these
from services.bank.matching import providers_with_connected_accounts
from services.database import Database
from services.orders import across_cells
from services.orders.receiving import settle_start
from services.orders.retired import RetiredError, RetiredOrders
from services.other_cells import OtherPayments

_PAGE = 1000
_NEVER = 2**62


async def is_in_use(database: Database) -> bool:
    has_query = database.settings.orders.query is not None
    return has_query or await periods.last_received(database.pool) is not None


async def reconcile(database: Database, *, full: bool) -> list[SourceCheck]:
    """If the user's database or a cell cannot be read, the rest is judged, and no hold ends."""
    others = await database.other_cells.for_orders() if database.other_cells else None
    error = others.why_lacking if others else None
    if database.settings.orders.query:
        from services.orders.importing import read_query  # pyarrow is slow to load

        try:
            await read_query(database, full=full)
        except (UnreachableError, BadInputError) as cause:
            error = str(cause)
    async with session(database.url) as snapshot:
        await comparison.lock(snapshot)
        await settle_start(database, full=full)
        await comparison.resolve_names(snapshot)
        await comparison.note_partial_refunds(snapshot)
        while True:
            try:
                async with snapshot.transaction(isolation="repeatable_read"):
                    rules = await _compare(
                        database, others, snapshot, full=full, may_release=not error
                    )
                    status, detail = await _status(snapshot, rules)
                break
            except RetiredError as lacking:
                async with database.transaction() as db:
                    await recall_these(db, database.settings.archive, lacking.ids)
    await recall_unsettled(database)
    if error:
        status, detail = SourceStatus.UNREACHABLE, error
    return [SourceCheck(ORDERS, Source.ORDERS, status, detail)]


async def platforms_of(database: Database, db: Db) -> frozenset[str]:
    """The connections whose sellers' direct charges need no order."""
    if database.settings.orders.include_direct_charges:
        return frozenset()
    return await comparison.connections_to(db, await providers_with_connected_accounts(db))


async def rules_of(
    database: Database, db: Db, state: Mapping[str, Any], *, lacks_payments: bool = False
) -> OrderRules:
    covered, received_at = await periods.covered(db), await periods.last_received(db)
    payments_from = state["payments_from"]
    if first_day := database.settings.orders.check_from:
        start = (await calendar.load(db)).start_of(first_day)
        covered = [structs.replace(p, start=max(p.start, start)) for p in covered if p.end > start]
        payments_from = max(payments_from or start, start)
    return OrderRules(
        now=int(database.now().timestamp()),
        grace=int(database.settings.policy.grace.total_seconds()),
        coverage=Coverage.of(covered),
        received_at=int(received_at.timestamp()) if received_at else 0,
        overdue_after=int(database.settings.orders.overdue_after.total_seconds()),
        payments_from=int(payments_from.timestamp()) if payments_from else None,
        platforms=await platforms_of(database, db),
        marks_partial_refunds=state["marks_partial_refunds"],
        lacks_payments=lacks_payments,
    )


async def _compare(
    database: Database, others: OtherPayments | None, snapshot: Db, *, full: bool, may_release: bool
) -> OrderRules:
    """The findings commit before the snapshot does, so a crash between them only repeats work."""
    settings, state = database.settings, await across_cells.state(snapshot, others)
    is_lacking = bool(others and others.why_lacking)
    rules = await rules_of(database, snapshot, state, lacks_payments=is_lacking)
    spans, grading = rules.coverage.spans.get("", []), settings.policy.grading
    start, since = spans[0].start if spans else _NEVER, state["epochs"]
    ruled_by = (start, rules.payments_from, sorted(rules.platforms), rules.marks_partial_refunds)
    basis = repr((*ruled_by, *state["restores"]))  # a restore loses payments, and sets epochs back
    is_afresh, retired = full or basis != state["basis"], RetiredOrders(database, snapshot, others)
    await retired.begin(since, start, show=is_afresh)
    if is_afresh or not await comparison.gather_changed(
        snapshot, since, spans, in_cell=bool(others)
    ):
        await comparison.gather_differing(snapshot, spans, start, rules)
        retired.is_of_all = True
        if others:  # what agrees in this cell may have been paid again in another
            await comparison.gather_all_paid(snapshot, only=not settings.is_home)
    if others and not is_afresh:
        async for changed in others.changed(since):
            await comparison.gather(snapshot, changed)
    async with database.transaction() as db:
        await comparison.begin_staging(db)
        names = comparison.gathered(snapshot, _PAGE)
        async with aclosing(read_pages(database.url, snapshot, names, retired.groups)) as pages:
            async for groups in pages:
                faults = [fault for group in groups for fault in judge(group, rules)]
                own = await across_cells.keep_own(settings, others, faults)
                await comparison.stage(db, [_observed(fault, grading) for fault in own])
                await _note_uncovered(snapshot, groups, rules, start)
        await retired.check()
        await comparison.stage(db, await retired.standing())
        await comparison.stage(db, await _gaps(snapshot, rules, grading))
        if rules.lacks_payments:  # figures from some of the payments would end overrides
            await comparison.unstage_known(db)
        await comparison.commit_staged(db, may_release=may_release, as_of=state["now"])
    if rules.lacks_payments:
        await comparison.mark_partial(snapshot)
    else:
        await comparison.mark_checked(snapshot, basis, state["current_epochs"])
    return rules


def _observed(fault: OrderFault, grading: Grading) -> tuple[str, ObservedFinding]:
    order_id, payment, difference = fault
    ref = payment.ref if payment else None
    subject = SUBJECT_PREFIX + " ".join(filter(None, (order_id, ref)))
    merchant, reference = (payment.merchant, payment.reference) if payment else (None, None)
    observed = finding(subject, [difference], grading, ref, merchant, order_id or reference)
    return payment.connection if payment else ORDERS, observed


async def _note_uncovered(db: Db, groups: Sequence[Group], rules: OrderRules, start: int) -> None:
    """These are judged once orders cover their time."""
    orphans = filter(rules.needs_order, (g.payments[0] for g in groups if not g.orders))
    uncovered = [p for p in orphans if p.began_at >= start and not rules.covers(p.began_at)]
    judged = [payment for group in groups for payment in group.payments]
    await comparison.replace_uncovered(db, judged, uncovered)


async def _gaps(db: Db, rules: OrderRules, grading: Grading) -> list[tuple[str, ObservedFinding]]:
    found = []
    for gap in rules.coverage.gaps:
        if await comparison.any_uncovered(db, gap.start, gap.end):
            detail = (
                f"no import of orders covers {_shown(gap.start)} to {_shown(gap.end)} UTC, "
                "when payments were made that have no order"
            )
            difference = Difference(FindingKind.SOURCE_GAP, detail)
            found.append((ORDERS, finding(f"{SUBJECT_PREFIX}{gap.start}", [difference], grading)))
    return found


async def _status(db: Db, rules: OrderRules) -> tuple[SourceStatus, str | None]:
    """A quiet shop's orders are not overdue: only a payment that came after them makes them so.

    Changes to old orders may go on arriving when new orders have stopped, so they do not count.
    """
    extended_at = await periods.last_extended(db)
    since = int(extended_at.timestamp()) if extended_at else 0
    if await comparison.any_uncovered(db, since, rules.now - rules.overdue_after):
        return SourceStatus.OVERDUE, f"no new order has come in since {_shown(since)} UTC"
    if not (spans := rules.coverage.spans.get("")):
        return SourceStatus.OK, None
    return SourceStatus.OK, f"they cover {_shown(spans[0].start)} to {_shown(spans[-1].end)} UTC"


def _shown(at: int) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%F %R}"
