"""Import what the bank has sent, and reconcile it against every payout."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from db import findings
from db.bank import matching, sharing, statements as statements_db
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
from services.bank.matching import providers_with_connected_accounts
from services.bank.sharing import lines_in_step, match_here, match_lines, share_out
from services.cells import Reached
from services.database import autocommit
from services.evidence import mappings
from services.evidence.digests import file_digest
from services.runtime import Runtime
from settings.reconciliation import Policy

if TYPE_CHECKING:
    from providers.bank.formats import BankFile

log = structlog.get_logger()
_BUSINESS_DAYS_UNTIL_OVERDUE = 3


def _folders(runtime: Runtime) -> Folders | None:
    bank = runtime.settings.bank
    return Folders(bank.outgoing, bank.incoming) if bank else None


async def read_incoming(runtime: Runtime) -> int:
    """Import whatever is in the bank's folder, and match it. Returns the number of files.

    While a cell is down, the others import each file once, and leave it in the folder.
    """
    folders = _folders(runtime)
    if folders is None or not await asyncio.to_thread(folders.received):
        return 0
    encoding = runtime.settings.bank.encoding if runtime.settings.bank else None
    async with lines_in_step(runtime, needs_all=False) as cells, session(runtime.url) as db:
        await statements_db.lock_folder(db)
        paths = await asyncio.to_thread(folders.received)
        options, saved = ReadOptions(encoding=encoding), await mappings.saved(runtime, ["bank"])
        outcomes = [await _import(cells, path, options, saved) for path in paths]
        if not cells.down or any(outcomes):
            await match_lines(cells)
        # Last, so that after a crash the files are still there, and are imported again.
        for path, copies in zip(paths, outcomes, strict=True):
            if copies is None or not cells.down:
                await asyncio.to_thread(folders.put_away, path, was_read=copies is not None)
    return len(paths)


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


async def _import(
    cells: Reached, path: Path, options: ReadOptions, saved: mappings.Saved
) -> int | None:
    """Returns how many cells it was imported in, or None if it cannot be read."""
    from services.bank.importing import store

    digest = await file_digest(path) if cells.up[0].cells else ""
    lacking = [each for each in cells.up if digest not in await sharing.files_ahead(each.pool)]
    copies: int | None = len(lacking)
    try:
        for each in lacking:
            file = await asyncio.to_thread(_open, path, options, saved)
            async with each.transaction() as db:
                await store(db, [file], "the bank's folder")
                if cells.down:
                    await sharing.note_ahead(db, digest, path.name)
    except BadInputError as error:
        log.error("bank_file_unreadable", error=str(error))
        copies = None
    if digest and not cells.down:
        for each in cells.up:
            await sharing.note_everywhere(each.pool, digest)
    return copies


async def reconcile(runtime: Runtime) -> list[SourceCheck]:
    """Called in each run, after the connections."""
    folders, error = _folders(runtime), None
    unreadable: list[Path] = []
    try:
        await read_incoming(runtime)
        unreadable = await asyncio.to_thread(folders.unreadable) if folders else []
    except UnreachableError as cause:
        error = str(cause)
    imported = await autocommit(statements_db.last_imported)(runtime)
    # Without a statement there is no line to share, and no cell to wait for.
    async with lines_in_step(runtime, needs_all=False) if imported else nullcontext() as cells:
        waiting_for = await share_out(cells) if cells else None
        error = error or waiting_for
        await match_here(runtime, only_named=bool(waiting_for))
        await _record(runtime, unreadable, is_whole=not waiting_for, may_release=error is None)
    return [SourceCheck(BANK, Source.BANK, *_status(imported, error, runtime.now()))]


async def _record(
    runtime: Runtime, unreadable: Sequence[Path], *, is_whole: bool, may_release: bool
) -> None:
    is_home = not runtime.cells or runtime.cells[0] is runtime
    policy, now = runtime.settings.policy, runtime.now()
    async with runtime.transaction() as db:
        await statements_db.lock(db)
        as_of = await matching.compare(db, await providers_with_connected_accounts(db))
        await findings.begin_staging(db)
        async for observed in _findings(
            db, policy, unreadable, now, of_files=is_home, is_whole=is_whole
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
