"""A month's audit pack, as one workbook."""

import asyncio
from datetime import date, timedelta
from typing import NamedTuple

from db.accounting import checklist as checklist_db, manual_journals, month_end
from db.gate import overrides
from db.ledger import calendar as calendar_db
from domain.accounting.ageing import AGES
from domain.accounting.audit_pack import MOST_ROWS, Contents, sheets
from domain.archive import Seal
from domain.errors import BadInputError, DamagedError, UnreachableError
from domain.settlement.approvals import ApprovalState
from services.accounting.checklist import Month, read_month
from services.accounting.general_ledger import own_merchants
from services.accounting.month_end import platforms_of
from services.archive.anchors import seal_of
from services.archive.nightly import run_archive
from services.archive.store import open_archive
from services.runtime import Runtime


class AuditPack(NamedTuple):
    name: str
    content: bytes
    is_closed: bool
    seal: Seal | str  # or why there is none
    is_damaged: bool  # the ledger and the archive disagree


class ReadPack(NamedTuple):
    month: Month
    contents: Contents
    is_damaged: bool


async def audit_pack(runtime: Runtime, month: date, *, may_seal: bool) -> AuditPack:
    """With `may_seal`, a closed month that the night's archive has not reached is archived now."""
    read = await read_contents(runtime, month, may_seal=may_seal)
    return await as_workbook(read.contents, is_damaged=read.is_damaged)


async def read_contents(runtime: Runtime, month: date, *, may_seal: bool) -> ReadPack:
    read = await read_month(runtime, month)
    report, first, last = read.report, read.situation.first, read.situation.last
    seal: Seal | str = "The month is open, so no anchor seals it."
    is_damaged = False
    try:
        seal = await _seal(runtime, first, may_seal=may_seal) if report["closed"] else seal
    except (BadInputError, UnreachableError) as error:
        is_damaged = isinstance(error, DamagedError)
        seal = f"{'FAULT' if is_damaged else 'No anchor was read'}: {error}"
    async with runtime.transaction(snapshot=True) as db:
        calendar, closes = await calendar_db.load(db), await month_end.closed_months(db)
        closed_at = min([c["closed_at"] for c in closes if c["last_day"] >= last], default=None)
        began, most = calendar.start_of(first), MOST_ROWS + 1
        still_open = report["findings"]
        if not report["closed_by"]:
            still_open = [f async for f in month_end.findings_of(db, date.min, last, most)]
        journals = [each async for each in manual_journals.listing(db, (first, last), None, None)]
        whose = own_merchants(runtime.settings.books), await platforms_of(db)
        oldest = last - timedelta(days=AGES[-1])
        contents = Contents(
            report,
            read.steps,
            last,
            closed_at,
            runtime.now(),
            calendar,
            await checklist_db.movements_by_day(db, oldest, last, *whose),
            still_open,
            [f async for f in month_end.resolved_findings(db, first, last, began, closed_at, most)],
            [each async for each in overrides.in_force_between(db, began, closed_at)],
            [each for each in reversed(journals) if each["state"] == ApprovalState.APPROVED],
            seal,
        )
    return ReadPack(read, contents, is_damaged)


async def as_workbook(contents: Contents, *, is_damaged: bool) -> AuditPack:
    from providers.files.workbook_writer import workbook

    content, report = await asyncio.to_thread(lambda: workbook(sheets(contents))), contents.report
    name = f"audit-pack-{report['month']}.xlsx"
    return AuditPack(name, content, report["closed"], contents.seal, is_damaged)


async def _seal(runtime: Runtime, month: date, *, may_seal: bool) -> Seal | str:
    async def find() -> Seal | None:
        async with open_archive(runtime.settings.archive) as store, runtime.pool.acquire() as db:
            return await seal_of(db, store, month)

    if (seal := await find()) is None and may_seal:
        await run_archive(runtime, removing=False)
        seal = await find()
    return seal or "The month has not been archived yet. The nightly archive will seal it."
