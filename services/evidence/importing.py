"""Import providers' report files, and book the fees and payouts that no webhook states."""

import asyncio
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from db.access import audit
from db.accounting import proof_of_cash
from db.evidence import merging, reports, stated_balances
from db.ledger import calendar
from db.postgres.pool import Db, alongside
from domain.errors import BadInputError
from domain.evidence.coverage import covered_periods
from domain.evidence.files import Imported, ReadOptions
from domain.evidence.reports import Period, Source, StatedBalance
from providers.files.report import Report
from providers.formats import open_report
from services.evidence.digests import file_digest
from services.evidence.loading import load
from services.evidence.recalling import recall_for_report
from services.ledger import balance_rows
from services.runtime import ProviderConnection, Runtime
from services.splits import tracking

_NEUTRAL = "standard"


async def import_files(
    runtime: Runtime,
    paths: Sequence[Path],
    options: ReadOptions,
    *,
    connection_name: str | None,
    actor: str,
    already_open: Mapping[Path, Report] | None = None,
    stated_period: tuple[datetime, datetime] | None = None,
    on_rows: Callable[[int], None] = lambda count: None,
) -> list[Imported]:
    """Import all of the files, or none."""
    zone = (await calendar.load(runtime.pool)).zone_at(int(runtime.now().timestamp()))
    options = dataclasses.replace(options, books_zone=zone)
    opened = [
        (
            path,
            (already_open or {}).get(path) or await asyncio.to_thread(open_report, path, options),
        )
        for path in paths
    ]
    planned = [
        (path, report, owner_of(runtime, path, report, connection_name)) for path, report in opened
    ]
    results, to_book, restating = [], [], []
    async with runtime.transaction() as db:
        for _, report, connection in planned:
            await recall_for_report(db, connection, report, stated_period)
        for name in sorted({connection.name for _, _, connection in planned}):
            await reports.lock(db, name)
        for path, report, connection in planned:
            name, source = connection.name, report.source
            import_id = await reports.begin_import(db, name, source, report.format, path.name)
            async with alongside(file_digest(path)) as digesting:
                merged, keys = await load(db, name, import_id, report, on_rows)
                digest = await digesting
            if report.contradiction:
                raise BadInputError(report.contradiction)
            _refuse_other_accounts(path, report, connection)
            if owner := await merging.other_owner(db, name, source, keys):
                raise BadInputError(f"{path} has rows that are already in the books of {owner}")
            periods = await _periods(db, name, report, stated_period, runtime.now())
            if not (await reports.add_periods(db, name, source, periods) or merged.changes):
                await reports.mark_no_news(db, import_id)
            if source is Source.SETTLEMENT:
                await _note_payouts(db, name, report)
            counts = (report.rows, merged.new, merged.restated)
            imported = Imported(path.name, report.format, name, source, *counts, report.problems)
            detail = {**vars(imported), "problems": len(report.problems)}
            await audit.write(db, actor, "import", detail | {"sha256": digest})
            results.append(imported)
            to_book.append((name, merged.totals, f"import of {path.name}"))
            if merged.restated and source is Source.SETTLEMENT:
                restating.append((connection, import_id))
        for connection, import_id in sorted(restating, key=lambda each: each[0].name):
            await tracking.follow_restated_rates(db, connection, import_id)
        for name, totals, memo in to_book:
            await balance_rows.book(db, name, totals, memo)
        await _agree_balances(db, [each[1:] for each in planned])
    return results


def owner_of(runtime: Runtime, path: Path, report: Report, name: str | None) -> ProviderConnection:
    if report.unimportable:
        raise BadInputError(report.unimportable)
    providers = [report.provider, *[_NEUTRAL] * report.fits_neutral_connection]
    if name := name or report.connection:
        connection = runtime.connection(name)
        if connection.settings.provider not in providers and not report.fits_any_provider:
            raise BadInputError(f"{path} is a report of {report.provider}, which {name} is not")
        return connection
    fitting = [c for c in runtime.connections.values() if c.settings.provider == report.provider]
    if report.fits_neutral_connection and not fitting:
        fitting = [c for c in runtime.connections.values() if c.settings.provider == _NEUTRAL]
    if not fitting:
        raise BadInputError(f"{path}: the settings have no {report.provider} connection")
    if len(fitting) > 1:
        names = " or ".join(connection.name for connection in fitting)
        raise BadInputError(f"{path} may belong to {names}: say which with --connection")
    return fitting[0]


async def _agree_balances(db: Db, owned: Sequence[tuple[Report, ProviderConnection]]) -> None:
    """The earliest report gives the opening balance, and each later one must follow from it."""
    stated = [(each, connection) for report, connection in owned for each in report.balances]
    for balance, connection in sorted(stated, key=lambda each: each[0].first):
        await stated_balances.add(db, connection.name, balance)
        await _open_if_earliest(db, connection, balance)
    last_of_each = {c.name: (report, c) for report, c in owned if report.balances}
    for name, (report, connection) in last_of_each.items():
        gaps = await stated_balances.gaps(db, name, connection.books_open_at)
        report.problems += [gap.detail for gap in gaps.values()]


async def _open_if_earliest(db: Db, connection: ProviderConnection, stated: StatedBalance) -> None:
    name, currency, opens = connection.name, stated.currency, connection.books_open_at
    if connection.settings.opening_balance or (opens and stated.last < opens):
        return
    stored = await reports.net_until(db, name, currency, opens, stated.last)
    opening = stated.closing - stored["net"]
    if opening != stored["opening"] and stated.first <= stored["first"]:
        await balance_rows.set_opening(db, name, opens or stated.first, {("", currency): opening})


def _refuse_other_accounts(path: Path, report: Report, connection: ProviderConnection) -> None:
    for period in report.periods:
        if period.account and not connection.adapter.owns(period.account):
            raise BadInputError(
                f"{path} has rows of {period.account}, which is no account of {connection.name}"
            )


async def _periods(
    db: Db, connection: str, report: Report, stated: tuple[datetime, datetime] | None, now: datetime
) -> list[Period]:
    if stated:
        blank = [Period("", *stated)]
        return [
            replace(period, start=stated[0], end=stated[1]) for period in report.periods
        ] or blank
    stored = await reports.periods(db, connection, report.source)
    return covered_periods(report.periods, await reports.last_staged(db), stored, now)


async def _note_payouts(db: Db, connection: str, report: Report) -> None:
    whole_payouts = any(not period.complete for period in report.periods)
    await merging.record_payout_gaps(db, connection, always_itemized=whole_payouts)
    if not report.payouts_always_itemized:
        await proof_of_cash.note_named_payouts(db, connection)
        await proof_of_cash.add_up_payouts_across_files(db, connection)
