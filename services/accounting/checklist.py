"""A month as a controller works through it: its report, its steps, and its takings."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from db import fees
from db.accounting import checklist as checklist_db, manual_journals, month_end as month_end_db
from db.accounting.general_ledger import first_and_last_days
from db.ledger import calendar as calendar_db
from db.postgres.pool import Db
from domain.accounting.checklist import Situation, Step, checklist
from domain.errors import BadInputError
from domain.settlement.approvals import ApprovalState
from services.accounting.month_end import days_of, month_report, platforms_of
from services.archive.retired import show_days
from services.database import Database, transactional
from services.runtime import Runtime
from settings.model import Archive

_Takings = dict[str, dict[date, dict[str, Any]]]
_EARLIEST = date(1990, 1, 1)
_REPORTED_AT_ONCE = 50_000  # entries, whose report takes well under a second


@dataclass(frozen=True)
class Month:
    report: dict[str, Any]
    situation: Situation
    steps: dict[str, Step]


@transactional
async def are_books_small(db: Db) -> bool:
    return await checklist_db.entry_count(db) <= _REPORTED_AT_ONCE


async def read_month(runtime: Runtime, month: date) -> Month:
    if (
        not _EARLIEST
        <= month.replace(day=1)
        <= await calendar_db.today(runtime.pool, runtime.now())
    ):
        raise BadInputError(f"give a month from {_EARLIEST:%Y-%m} up to the present one")
    first, last = days_of(month)
    report = await month_report(runtime, month)
    async with runtime.transaction(snapshot=True) as db:
        situation = await _situation(db, runtime, first, last)
    return Month(report, situation, checklist(report, situation))


async def year_of_takings(database: Database, month: Month) -> _Takings:
    """That month's and the eleven before, by currency and first day. A close keeps its own."""
    async with database.transaction(snapshot=True) as db:
        return await _year_of_takings(db, database.settings.archive, month)


async def _year_of_takings(db: Db, archive: Archive, month: Month) -> _Takings:
    first, last = month.situation.first, month.situation.last
    booked_from, _ = await first_and_last_days(db) or (first, last)
    day = max(first - timedelta(days=330), booked_from)
    known, platforms = await month_end_db.stored_takings(db, day, last), await platforms_of(db)
    if "takings" in month.report:
        known[last] = month.report["takings"]
    found: _Takings = defaultdict(dict)
    while day <= last:
        began, end = days_of(day)
        if end not in known:
            await show_days(db, archive, (began, end), tables=["report_rows"])
            known[end] = await fees.takings(db, (began, end), platforms)
        for each in known[end]:
            found[each["currency"]][began] = each
        day = end + timedelta(days=1)
    return found


async def _situation(db: Db, runtime: Runtime, first: date, last: date) -> Situation:
    closed_through = await month_end_db.closed_through(db)
    open_days = (closed_through + timedelta(days=1) if closed_through else date.min, last)
    journals = manual_journals.listing(db, open_days, None, None)
    return Situation(
        first,
        last,
        await calendar_db.today(db, runtime.now()),
        closed_through,
        [each["id"] async for each in journals if each["state"] == ApprovalState.WAITING],
    )
