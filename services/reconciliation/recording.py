"""Record what a comparison found."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from db import findings
from db.archive import findings as retired_findings
from db.delivery import connections, inbox
from db.evidence import reports, stated_balances
from db.ledger import payments as payments_db
from db.postgres.pool import Db
from db.reconciliation import comparison, watched
from db.reconciliation.watched import Watched
from domain.evidence.coverage import Gap
from domain.evidence.reports import Source
from domain.findings.kinds import (
    Difference,
    FindingKind,
    Grading,
    ObservedFinding,
    SourceCheck,
    finding,
    is_break_by_default,
)
from domain.reconciliation.fees import fee_fault
from domain.reconciliation.judgement import SOURCE_NAMES
from services import fees
from services.evidence import sellers
from services.evidence.listing import BalanceDifference, balance_differences
from services.reconciliation import across_cells
from services.reconciliation.cash_findings import CashCheck, of_changed_days
from services.reconciliation.comparison import ComparedPayment, Snapshot, basis_of, snapshot
from services.runtime import ProviderConnection, Runtime
from services.splits import tracking, transfer_rows


async def record(
    runtime: Runtime,
    connection: ProviderConnection,
    balances: Sequence[BalanceDifference],
    *,
    full: bool,
    reachable: bool,
    complete: bool,
    may_repair: bool = True,
) -> list[SourceCheck]:
    """Compare, and commit the findings with their holds. Without the provider, none is released.

    Returns the provider accounts that reports do not cover.
    """
    grading, name = runtime.settings.policy.grading, connection.name
    async with (
        snapshot(runtime, connection, full=full, for_run=True, prove=of_changed_days) as snap,
        runtime.transaction() as db,
    ):
        cash = CashCheck(snap)
        await findings.begin_staging(db)
        await watched.begin_staging(db)
        standing = await _keep_watching_retired(db, cash)
        in_flight = await _stage_payments(db, cash, grading)
        if not (may_repair and reachable and await cash.repair(runtime, connection)):
            await _stage_account_findings(db, runtime, connection, cash, balances, in_flight)
            await retired_findings.stage(db, standing)
            lapsed = list(snap.recheck.lapsed) if snap.recheck else None
            await watched.commit_staged(db, name, lapsed, may_release=reachable)
            # Lock order: the connection's row, then the merchants'.
            await across_cells.stage_findings(runtime, db, snap.db, name, full=full)
            await connections.mark_checked(
                db, name, snap.epoch, basis_of(snap.rules), complete=complete
            )
            await findings.commit_staged(db, name, may_release=reachable, as_of=snap.at)
            await comparison.mark_imports_checked(db, snap.imports)
            await cash.mark_proved(db)
            return await cash.uncovered_accounts(db) + await sellers.unchecked(db, name)
    # The books have been repaired since the snapshot, so they are compared again.
    return await record(
        runtime,
        connection,
        await balance_differences(runtime, connection),
        full=full,
        reachable=True,
        complete=complete,
        may_repair=False,
    )


async def _keep_watching_retired(db: Db, cash: CashCheck) -> list[ObservedFinding]:
    """Returns the resolved findings of retired payments. They stand, without being compared."""
    snap = cash.snap
    found = await retired_findings.standing(snap.db, snap.shown, snap.connection)
    if standing := [observed for _, observed in found]:
        differing = await retired_findings.watched(snap.db, snap.shown, snap.connection)
        await watched.stage(db, [Watched(*each) for each in differing])
        cash.add_faulted(
            each.subject
            for each in standing
            if each.subject == each.provider_ref and is_break_by_default(FindingKind(each.kind))
        )
    return standing


async def _stage_payments(db: Db, cash: CashCheck, grading: Grading) -> set[str | None]:
    """Stage every differing payment's findings. Returns the currencies that have any in flight."""
    snap, in_flight = cash.snap, set()
    async for page in snap.examined():
        observed, to_watch = [], []
        for each in page:
            found, is_all_found = of_payment(each, grading), cash.add(each)
            observed += found
            if not _needs_watching(each):
                continue
            final: tuple[Any, ...] = ()
            if each.is_final and is_all_found and each.fingerprint is not None:
                final = (bool(each.payment), each.fingerprint, [one.kind for one in found])
            to_watch.append(Watched(each.ref, each.judgement.settled, *final))
        in_flight |= {each.currency for each in observed if each.kind == FindingKind.IN_FLIGHT}
        await findings.stage(db, observed)
        await watched.stage(db, to_watch)
    if snap.recheck:
        cash.add_faulted(snap.recheck.faulted)
    return in_flight


async def _stage_account_findings(
    db: Db,
    runtime: Runtime,
    connection: ProviderConnection,
    cash: CashCheck,
    balances: Sequence[BalanceDifference],
    in_flight: set[str | None],
) -> None:
    """The findings that do not come from comparing a payment with its rows."""
    snap, grading = cash.snap, runtime.settings.policy.grading
    differences = await _of_account(snap, balances, in_flight)
    differences |= await cash.differences(connection.archive)
    differences |= await stated_balances.gaps(snap.db, connection.name, connection.books_open_at)
    differences |= await fees.claims(
        snap.db, connection.name, connection.settings, only_changes=snap.only_changes
    )
    await findings.stage(db, [finding(about, [d], grading) for about, d in differences.items()])
    await findings.stage(db, await sellers.findings_of(snap.db, connection.name, grading))
    await findings.stage(db, await _of_dead_letters(snap.db, connection.name, grading))
    await findings.stage(db, await _of_unknown_types(snap.db, connection, grading))
    await findings.stage(
        db, await transfer_rows.findings_of(snap.db, connection, snap.rules, grading)
    )
    async for observed in tracking.findings_of(snap.db, runtime, connection, grading):
        await findings.stage(db, observed)


def _needs_watching(examined: ComparedPayment) -> bool:
    return bool(
        examined.judgement.differences
        or examined.judgement.waiting
        or any(item.is_unexplained or item.is_awaited for item in examined.items)
    )


def of_payment(examined: ComparedPayment, grading: Grading) -> list[ObservedFinding]:
    """One finding of each kind, however many sources show it."""
    by_kind: dict[FindingKind, list[Difference]] = {}
    for difference in examined.judgement.differences:
        by_kind.setdefault(difference.kind, []).append(difference)
    ref, ours = examined.ref, examined.payment
    merchant, reference = (ours.merchant, ours.reference) if ours else (None, None)
    if not reference:
        stated = (row.merchant_reference for rows in examined.rows.values() for row in rows)
        reference = next(filter(None, stated), None)
    return [
        finding(ref, differences, grading, ref, merchant, reference, healable=examined.healable)
        for differences in by_kind.values()
    ]


async def _of_dead_letters(db: Db, connection: str, grading: Grading) -> list[ObservedFinding]:
    groups = await inbox.dead_letters(db, connection)
    payments = await payments_db.load(db, connection, [row["ref"] for row in groups if row["ref"]])
    observed = []
    for unknown_type, ref, reason, count, reasons in groups:
        what = f"of the unknown type {unknown_type}" if unknown_type else f"({reasons})"
        difference = Difference(FindingKind.DEAD_LETTERED, f"{count} dead letter(s) {what}")
        subject = ref or (f"type:{unknown_type}" if unknown_type else f"reason:{reason}")
        found = finding(subject, [difference], grading, ref)
        if ours := payments.get(ref):
            found = found._replace(merchant=ours.merchant, merchant_reference=ours.reference)
        observed.append(found)
    return observed


async def _of_unknown_types(
    db: Db, connection: ProviderConnection, grading: Grading
) -> list[ObservedFinding]:
    """The detail has no count, since a changed detail would reopen a resolved finding."""
    observed = []
    for name in await inbox.ignored_unknown_types(db, connection.name):
        if not name.startswith(connection.rules.ignored_prefixes):
            detail = f"events of the unknown type {name} are kept, and not booked"
            difference = Difference(FindingKind.UNKNOWN_EVENT_TYPE, detail)
            observed.append(finding(f"type:{name}", [difference], grading))
    return observed


async def _of_account(
    snap: Snapshot, balances: Sequence[BalanceDifference], in_flight: set[str | None]
) -> dict[str, Difference]:
    found = {}
    for account, currency, ours, theirs in balances:
        kind = FindingKind.IN_FLIGHT if currency in in_flight else FindingKind.BALANCE_MISMATCH
        detail = f"the provider's balance{f' of {account}' if account else ''} is not ours"
        found[f"balance:{account}:{currency}"] = Difference(kind, detail, currency, ours, theirs)
    for source, coverage in snap.rules.coverage.items():
        for gap in coverage.gaps:
            if gap.batches or await comparison.any_begun(snap.db, snap.connection, gap):
                found[f"gap:{source}:{gap.account}:{gap.start}"] = _gap(source, gap)
    for row in await reports.payout_gaps(snap.db, snap.connection):
        detail = f"the rows of payout {row['payout_ref']} do not add up to it"
        found[f"payout:{row['payout_ref']}:{row['currency']}"] = Difference(
            FindingKind.SOURCE_GAP, detail, row["currency"], 0, row["difference"]
        )
    for inexact in await reports.inexact_account_rows(snap.db, snap.connection):
        if fault := fee_fault(inexact):
            found[f"row:{inexact.key}"] = fault
    return found


def _gap(source: Source, gap: Gap) -> Difference:
    start, end = (f"{datetime.fromtimestamp(at, UTC):%F %R}" for at in (gap.start, gap.end))
    missing = f"nothing from {start} to {end} UTC"
    if gap.batches:
        first, last = gap.batches
        missing = f"no batch {first}" if first == last else f"no batches {first} to {last}"
    whose = f" of {gap.account}" if gap.account else ""
    return Difference(FindingKind.SOURCE_GAP, f"{SOURCE_NAMES[source]}{whose} has {missing}")
