"""The steps of a run: begin, read each provider, compare, and store the verdict."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from db import findings
from db.archive import retired
from db.delivery import connections, inbox
from db.evidence import reports, sellers as sellers_db
from db.ledger import payments
from db.reconciliation import runs
from domain.delivery.inbox import Origin
from domain.errors import BadInputError, UnreachableError
from domain.evidence.coverage import DAY
from domain.evidence.reports import CONNECTION_SOURCES, Row, RowKind, Source
from domain.findings.kinds import SourceCheck, SourceStatus, Verdict, verdict
from domain.ledger.booking import Payment
from providers.base import Lists
from services import fees, invoices
from services.archive.comparing import recall_to_compare, recall_unsettled
from services.database import autocommit
from services.delivery.apply import store_and_apply
from services.delivery.catch_up import drain
from services.delivery.rereading import reread
from services.disputes import tracking as disputes
from services.evidence import listing, look_ups, sellers
from services.evidence.healing import heal
from services.evidence.polling import poll_seller
from services.ledger.redating import redate_older_books
from services.operations import alerts
from services.orders import reconciling as orders
from services.orders.stages import itemize_payouts
from services.payment import sweeps
from services.reconciliation import recording
from services.reconciliation.comparison import ComparedPayment, basis_of, run_rules, snapshot
from services.reconciliation.report import count_breaks
from services.runtime import ProviderConnection, Runtime
from services.settlement import reserve
from services.splits import older_books, tracking, transfer_rows

_LONGEST_DRAIN_SECONDS = 120
_LONGEST_AUTHORIZATION = 60 * DAY


@dataclass
class ProviderReading:
    connection: str
    error: str | None = None  # why the provider could not be read
    balances: list[listing.BalanceDifference] = field(default_factory=list)


begin = autocommit(runs.begin)


async def read_provider(
    runtime: Runtime, name: str, *, full: bool = False, since: datetime | None = None
) -> ProviderReading:
    """Everything that needs the provider: its lists, healing, and its balance.

    With `since`, the lists are read again from at least that far back.
    """
    connection, reading = runtime.connection(name), ProviderReading(name)
    lists = connection.adapter.lists
    await drain(runtime, connection, _LONGEST_DRAIN_SECONDS)
    try:
        await redate_older_books(runtime, connection)
        if is_correcting := await older_books.is_due(runtime, connection):
            await older_books.correct(runtime, connection)
        await reread(runtime, "invoices", invoices.keep)
        await reread(runtime, "disputes", disputes.keep)
        if lists:
            await _read_lists(runtime, connection, lists, since, full=full)
            await disputes.ask_provider(runtime, connection, lists)
        await tracking.ask_provider(runtime, connection)
        await transfer_rows.prove_days(runtime, connection, full=full)
        if connection.settings.heal:
            await heal(runtime, connection, "reconciliation", lambda each: each.overdue)
        await _take_in_transfers(runtime, connection, is_correcting=is_correcting)
        reading.balances = await listing.balance_differences(runtime, connection)
    except (UnreachableError, BadInputError) as error:
        reading.error = str(error)
    await tracking.follow_sellers(runtime, connection)
    return reading


async def _take_in_transfers(
    runtime: Runtime, connection: ProviderConnection, *, is_correcting: bool
) -> None:
    """Earlier releases needed no event for a transfer, so their books take in every row once."""
    overdue = runtime.now() - runtime.settings.policy.grace

    def wanted(row: Row) -> bool:
        return is_correcting or (connection.settings.heal and row.at <= overdue)

    await transfer_rows.take_in(runtime, connection, "reconciliation", wanted)
    if is_correcting:
        await older_books.finish(runtime, connection)


async def _read_lists(
    runtime: Runtime,
    connection: ProviderConnection,
    lists: Lists,
    since: datetime | None,
    *,
    full: bool,
) -> None:
    starts: list[datetime] = []

    async def read(account: str) -> None:
        start = await listing.window_start(runtime, connection, account)
        if since:
            start = min(start, max(since, connection.books_open_at or since))
        is_new = account and not await reports.last_listed(runtime.pool, connection.name, account)
        read_rows = listing.read_with_opening if is_new else listing.read_window
        await read_rows(runtime, connection, lists, account, start)
        if account and connection.adapter.polls_events:  # its turn to be polled may be far off
            await poll_seller(runtime, connection, lists, account)
        else:
            await _read_invoices(runtime, connection, lists, account, start)
        starts.append(start)

    await read("")
    if await orders.is_in_use(runtime):
        await itemize_payouts(runtime, connection.name, lists)
    await sellers.read_active(runtime, connection, lists, starts[0], read, full=full)
    if connection.adapter.polls_events:
        await drain(runtime, connection, _LONGEST_DRAIN_SECONDS)
    older, began = await _older_payments(runtime, connection, max(starts).timestamp())
    found = look_ups.rows_of(runtime, connection, lists, older, max(starts))
    await listing.store_pages(runtime, connection, Source.PAYMENTS, found, ("look-up", ""))
    # A payment captured in parts may have its first rows before the books, and so in no list yet.
    for account, start in began.items():
        rows = lists.rows(Source.SETTLEMENT, account, start, connection.books_open_at or start)
        async with sellers.noting_refusal(runtime, connection, account):
            await listing.store_pages(runtime, connection, Source.SETTLEMENT, rows, ("look-up", ""))


async def _read_invoices(
    runtime: Runtime, connection: ProviderConnection, lists: Lists, account: str, since: datetime
) -> None:
    """An endpoint may not be sent these events. They book nothing, so taking them is no healing."""
    async for events in lists.invoice_events(account, since):
        async with runtime.transaction() as db:
            await store_and_apply(db, connection, events, Origin.POLL)


async def _older_payments(
    runtime: Runtime, connection: ProviderConnection, window_start: float
) -> tuple[dict[str, look_ups.Wanted], dict[str, datetime]]:
    """Lists go by the day a payment began, so an older one that may have changed is looked up.

    Returns each such payment and, by account, the earliest date of a payment that was
    captured partly before the books opened and partly after.
    """
    since = runtime.now().timestamp() - _LONGEST_AUTHORIZATION
    uncaptured = await payments.uncaptured(runtime.pool, connection.name, since, window_start)
    wanted = {row["ref"]: look_ups.Wanted(row["account"], row["began_at"]) for row in uncaptured}
    began: dict[str, datetime] = {}
    async with snapshot(runtime, connection, full=False) as snap:
        async for page in snap.examined():
            for each in (each for each in page if _needs_look_up(each, window_start)):
                wanted[each.ref] = look_ups.Wanted(each.account, _began_at(each, window_start))
                if each.payment and _is_captured_across_opening(each.payment, each):
                    at = datetime.fromtimestamp(min(f.at for f in each.payment.facts if f.at), UTC)
                    began[each.account] = min(at, began.get(each.account, at))
    refused = await sellers_db.refused(runtime.pool, connection.name)
    return {ref: each for ref, each in wanted.items() if each.account not in refused}, began


def _began_at(examined: ComparedPayment, latest: float) -> float:
    dates = [row.at.timestamp() for rows in examined.rows.values() for row in rows]
    dates += [fact.at for fact in examined.payment.facts if fact.at] if examined.payment else []
    return min(dates, default=latest)


def _is_captured_across_opening(payment: Payment, examined: ComparedPayment) -> bool:
    settled = examined.rows.get(Source.SETTLEMENT, [])
    has_capture = any(row.kind == RowKind.CAPTURE and (row.gross or 0) > 0 for row in settled)
    return has_capture and payment.position.before_books > 0 and examined.overdue


def _needs_look_up(examined: ComparedPayment, window_start: float) -> bool:
    listed = examined.rows.get(Source.PAYMENTS, [])
    just_listed = any(r.kind != RowKind.REFUND and r.at.timestamp() >= window_start for r in listed)
    return not just_listed and bool(examined.judgement.differences or examined.judgement.waiting)


async def _recall_for_run(runtime: Runtime, connection: ProviderConnection) -> None:
    """Bring back the retired payments that a dead letter names, or that new prices fault."""
    name = connection.name
    if not await retired.through(runtime.pool, name):
        return
    async with runtime.transaction() as db:
        dead = [row["ref"] for row in await inbox.dead_letters(db, name) if row["ref"]]
        await recall_to_compare(db, connection.archive, await retired.named(db, name, dead))
        basis = basis_of(await run_rules(runtime, db, name))
        is_new_basis = basis != (await connections.state(db, name))["checked_sources"]
    if is_new_basis and connection.settings.prices:
        await fees.recall_overcharged(runtime, name)


async def compare(runtime: Runtime, reading: ProviderReading, *, full: bool) -> list[SourceCheck]:
    connection = runtime.connection(reading.connection)
    await _recall_for_run(runtime, connection)
    await recall_unsettled(runtime)
    imported = await reports.last_imports(runtime.pool, connection.name)
    overdue_before = runtime.now() - connection.settings.reports_overdue_after
    checks = []
    for source in CONNECTION_SOURCES:
        status, detail = SourceStatus.OK, None
        if reading.error:
            status, detail = SourceStatus.UNREACHABLE, reading.error
        elif source not in imported:
            status, detail = SourceStatus.NOT_CHECKED, "no key lists it, and no file was imported"
        elif imported[source] < overdue_before:
            status = SourceStatus.OVERDUE
            detail = f"nothing new has been imported since {imported[source]:%F %R} UTC"
        checks.append(SourceCheck(connection.name, source, status, detail))
    checks += await recording.record(
        runtime,
        connection,
        reading.balances,
        full=full,
        reachable=reading.error is None,
        complete={each.status for each in checks} - {SourceStatus.NOT_CHECKED} == {SourceStatus.OK},
    )
    if full:
        await recall_unsettled(runtime)
    return checks


async def finish(runtime: Runtime, run_id: int, sources: list[SourceCheck]) -> Verdict:
    await sweeps.sweep(runtime)
    swept = await tracking.sweep(runtime) | await reserve.sweep(runtime)
    async with runtime.transaction() as db:
        breaks = count_breaks(await findings.count_open(db))
        statuses = {each.status for each in sources}
        if runtime.settings.cell and not runtime.connections:  # nothing to check, and no alert
            statuses.add(SourceStatus.OK)
        result = verdict(statuses, breaks)
        await runs.finish(db, run_id, result, sources, swept)
        await alerts.queue_new(db, runtime.settings.alerts, run_id)
        if result == Verdict.DEGRADED:
            await alerts.queue_degraded(db, runtime.settings, run_id, sources)
        await inbox.wake_workers(db)
    return result


async def abandon(runtime: Runtime, run_id: int, sources: list[SourceCheck], why: str) -> Verdict:
    """End a run whose last step keeps failing. What it did find is still alerted."""
    failed = [replace(each, status=SourceStatus.UNREACHABLE, detail=why) for each in sources]
    async with runtime.pool.acquire() as db:
        await runs.finish(db, run_id, Verdict.DEGRADED, failed, {})
        async with db.transaction():
            await alerts.queue_degraded(db, runtime.settings, run_id, failed)
        async with db.transaction():
            await alerts.queue_new(db, runtime.settings.alerts, run_id)
    return Verdict.DEGRADED
