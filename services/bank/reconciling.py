"""Import what the bank has sent, and reconcile it against every payout."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import structlog

from db import findings
from db.bank import matching, sharing, statements as statements_db
from db.ledger import calendar as calendar_db
from db.postgres.pool import Db, session
from domain.bank.discrepancies import judge_hand_match, judge_line, judge_payout, judge_withdrawn
from domain.bank.messages import BANK
from domain.bank.statements import Continuity, imbalance
from domain.errors import BadInputError, UnreachableError
from domain.evidence.coverage import after_business_days
from domain.evidence.files import ReadOptions
from domain.evidence.reports import Source
from domain.findings.kinds import (
    Difference,
    FindingKind,
    ObservedFinding,
    SourceCheck,
    SourceStatus,
    finding,
)
from providers.bank.folders import Folders
from services.bank.matching import match, providers_with_connected_accounts
from services.database import autocommit
from services.evidence import mappings
from services.runtime import Runtime
from services.settlement.due_work import has_bank_files
from settings.reconciliation import Policy

if TYPE_CHECKING:
    from providers.bank.formats import BankFile

log = structlog.get_logger()
_BUSINESS_DAYS_UNTIL_OVERDUE = 3


class BankReading(NamedTuple):
    unreadable: list[Path]
    error: str | None  # why the folder could not be read
    last_imported: tuple[datetime, str | None] | None  # when, and in which currency


def _folders(runtime: Runtime) -> Folders | None:
    bank = runtime.settings.bank
    return Folders(bank.outgoing, bank.incoming) if bank else None


async def read_incoming(runtime: Runtime) -> int:
    """Import whatever is in the bank's folder, and match it. Returns the number of files."""
    if not await has_bank_files(runtime):
        return 0
    async with folder_locked(runtime) as paths:
        saved = await mappings.saved(runtime, ["bank"])
        outcomes = [await import_received(runtime, path, saved) for path in paths]
        await match_lines(runtime)
        # Last, so that after a crash the files are still there, and are imported again.
        for path, was_read in zip(paths, outcomes, strict=True):
            await put_away(runtime, path, was_read=was_read)
    return len(paths)


@asynccontextmanager
async def folder_locked(runtime: Runtime) -> AsyncIterator[list[Path]]:
    """Yields the files that are still to be imported."""
    folders = _folders(runtime)
    async with session(runtime.url) as db:
        await statements_db.lock_folder(db)
        yield await asyncio.to_thread(folders.received) if folders else []


async def put_away(runtime: Runtime, path: Path, *, was_read: bool) -> None:
    if folders := _folders(runtime):
        await asyncio.to_thread(folders.put_away, path, was_read=was_read)


async def match_lines(runtime: Runtime, *, only_named: bool = False) -> None:
    async with runtime.pool.acquire() as db:
        await match(db, await calendar_db.today(db, runtime.now()), only_named=only_named)


def _open(path: Path, options: ReadOptions, saved: mappings.Saved) -> "BankFile":
    from providers.bank.formats import KNOWN_FORMATS, open_bank_file, open_export

    if file := open_bank_file(path, options):
        return file
    from providers.files.mapped import recognise

    # A mapping knows its own bank's encoding better than the setting does.
    stated = {
        name: mappings.amended(each, encoding=each.encoding or options.encoding)
        for name, each in saved.items()
    }
    if mapping := recognise(path, ReadOptions(), stated):
        return open_export(path, ReadOptions(), mapping, is_chosen=False)
    raise BadInputError(f"{path}: is not a {KNOWN_FORMATS}, and no saved mapping has its header")


async def import_received(
    runtime: Runtime, path: Path, saved: mappings.Saved, ahead_as: str | None = None
) -> bool:
    """Returns whether it could be read. `ahead_as` is its SHA-256, if some cell will lack it."""
    from services.bank.importing import store

    bank = runtime.settings.bank
    options = ReadOptions(encoding=bank.encoding if bank else None)
    try:
        file = await asyncio.to_thread(_open, path, options, saved)
        async with runtime.transaction() as db:
            await store(db, [file], "the bank's folder")
            if ahead_as:
                await sharing.note_ahead(db, ahead_as, path.name)
    except BadInputError as error:
        log.error("bank_file_unreadable", error=str(error))
        return False
    return True


async def reconcile(runtime: Runtime) -> list[SourceCheck]:
    """Called in each run, after the connections."""
    return await compare(runtime, await read_bank(runtime, read_incoming))


async def read_bank(runtime: Runtime, read: Callable[[Runtime], Awaitable[int]]) -> BankReading:
    folders, error = _folders(runtime), None
    unreadable: list[Path] = []
    try:
        await read(runtime)
        unreadable = await asyncio.to_thread(folders.unreadable) if folders else []
    except UnreachableError as cause:
        error = str(cause)
    return BankReading(unreadable, error, await autocommit(statements_db.last_imported)(runtime))


async def compare(
    runtime: Runtime, reading: BankReading, waiting_for: str | None = None
) -> list[SourceCheck]:
    """`waiting_for` says why a line that names no payout may yet turn out to be another cell's."""
    error = reading.error or waiting_for
    await match_lines(runtime, only_named=bool(waiting_for))
    await _record(runtime, reading.unreadable, is_whole=not waiting_for, may_release=error is None)
    return [SourceCheck(BANK, Source.BANK, *_status(reading.last_imported, error, runtime.now()))]


async def _record(
    runtime: Runtime, unreadable: Sequence[Path], *, is_whole: bool, may_release: bool
) -> None:
    policy, now = runtime.settings.policy, runtime.now()
    async with runtime.transaction() as db:
        await statements_db.lock(db)
        as_of = await matching.compare(db, await providers_with_connected_accounts(db))
        await findings.begin_staging(db)
        async for observed in _findings(
            db, policy, unreadable, now, of_files=runtime.settings.is_home, is_whole=is_whole
        ):
            await findings.stage(db, observed)
        await findings.commit_staged(db, BANK, may_release=may_release, as_of=as_of)


def _status(
    latest: tuple[datetime, str | None] | None, error: str | None, now: datetime
) -> tuple[SourceStatus, str | None]:
    if error:
        return SourceStatus.UNREACHABLE, error
    if latest is None:
        return SourceStatus.NOT_CHECKED, "no statement was imported"
    imported, currency = latest
    deadline = after_business_days(
        int(imported.timestamp()), _BUSINESS_DAYS_UNTIL_OVERDUE, currency
    )
    if now.timestamp() > deadline:
        return SourceStatus.OVERDUE, f"last imported {imported:%F %R} UTC"
    return SourceStatus.OK, None


async def _findings(
    db: Db,
    policy: Policy,
    unreadable: Sequence[Path],
    now: datetime,
    *,
    of_files: bool,
    is_whole: bool,
) -> AsyncIterator[list[ObservedFinding]]:
    """Each finding's subject begins with its day, so that a period's report can select it.

    Unless it `is_whole`, a line that names no payout may be another cell's, and a payout may
    have its line, or its return, among those that wait.
    """
    grading = policy.grading
    statements = await statements_db.with_periods(db)
    continuity = Continuity.of(statements)
    faults: dict[str, list[Difference]] = {}
    unbalanced = [(each, fault) for each in statements if (fault := imbalance(each))]
    for statement, fault in unbalanced + continuity.breaks:
        faults.setdefault(f"{statement.first_day}:{statement.title}", []).append(fault)
    for path in unreadable:
        detail = f"{path} cannot be read: `tallygate inspect` says why"
        faults[f"file:{path.name}"] = [Difference(FindingKind.SOURCE_GAP, detail)]
    for status in await statements_db.statuses_without_id(db):
        why = f"{status.code} {status.reason}".strip()
        detail = f"the bank refused a file of ours, and did not say which: {why}"
        faults[f"status:{status.reference}"] = [Difference(FindingKind.SOURCE_GAP, detail)]
    if not of_files:  # every cell has the same files, and the home cell reports on them
        faults.clear()
    for line in await matching.withdrawn_lines(db):
        faults[f"{line.booked_on}:withdrawn:{line.id}"] = [judge_withdrawn(line)]
    yield [finding(subject, each, grading) for subject, each in faults.items()]
    async for lines in matching.unmatched_lines(db):
        yield [
            finding(
                f"{line.booked_on}:line:{line.id}",
                [judge_line(line, named, rivals, now - policy.grace)],
                grading,
            )._replace(merchant_reference=named.payout if named else None)
            for line, named, rivals in lines
            if is_whole or named
        ]
    yield [
        finding(
            f"{line.booked_on}:line:{line.id}", [judge_hand_match(line, payout)], grading
        )._replace(merchant=payout.merchant, merchant_reference=payout.payout)
        for line, payout in await matching.differing_hand_matches(db)
    ]
    async for payouts in matching.unusual_payouts(db):
        yield [
            finding(
                f"{each.at:%F}:payout:{each.connection}:{each.payout}", [wrong], grading
            )._replace(merchant=each.merchant, merchant_reference=each.payout)
            for each in payouts
            if is_whole or each.has_return or (each.has_line and each.state != "failed")
            if (wrong := judge_payout(each, continuity, now))
        ]
