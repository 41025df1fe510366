"""How much of a period's money has reached each stage, from the order to the bank."""

import asyncio
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from db.archive import retired
from db.evidence import reports
from db.ledger import calendar as calendar_db
from db.orders import periods, stages
from db.postgres.pool import Db
from db.reconciliation import runs
from domain.errors import RefusedError
from providers.base import Lists
from services.archive.retired import show_days
from services.database import Database
from services.orders.reconciling import platforms_of

_READ = ("payments", "report_rows", *retired.ORDERS)
_DAYS_IN_OVERVIEW = 30
_LONGEST_WAIT_SECONDS = 0.3
_NONE_YET = {"from": "", "to": "", "stages": []}
_adding_up: dict[str, asyncio.Task[None]] = {}  # by database


async def itemize_payouts(database: Database, connection: str, lists: Lists) -> None:
    """Rows that a key reads name no payout, so ask which rows each new payout paid."""
    for payout in await stages.unitemized_payouts(database.pool, connection):
        with suppress(RefusedError):  # the books need none of this
            if (keys := await lists.keys_paid_by(payout)) is not None:
                async with database.transaction() as db:
                    await reports.lock(db, connection)
                    await stages.itemize(db, connection, payout, keys)


async def _stages(database: Database, db: Db, days: tuple[date, date] | None) -> dict[str, Any]:
    calendar, now = await calendar_db.load(db), database.now()
    if days is None:
        covered_to = max((period.end for period in await periods.covered(db)), default=now)
        last = calendar.day_of(min(now, covered_to - timedelta(seconds=1)))
        days = last - timedelta(days=_DAYS_IN_OVERVIEW - 1), last
    platforms = await platforms_of(database, db)
    await show_days(db, database.settings.archive, days, tables=_READ)
    totals = await stages.totals(db, *calendar.span_of(*days), platforms)
    return {"from": str(days[0]), "to": str(days[1]), "stages": totals}


async def stages_of(database: Database, days: tuple[date, date] | None) -> dict[str, Any]:
    """By default, for the last 30 days that orders cover."""
    async with database.transaction(snapshot=True) as db:
        return await _stages(database, db, days)


async def latest_stages(database: Database) -> dict[str, Any] | None:
    """As of the last run, or None if there are no orders.

    Adding them up reads every payment, so it is done once after a run, and no page waits long for
    it: until it is done, the earlier figures are given with `is_stale`.
    """
    if not await periods.last_received(database.pool):
        return None
    async with database.pool.acquire() as db:
        if (run := await runs.latest_finished(db)) is None:
            return None
    if (cached := await stages.cached(database.pool))["run_id"] != run["id"]:
        if (task := _adding_up.get(database.url)) is None or task.done():
            task = _adding_up[database.url] = asyncio.create_task(_add_up(database, run["id"]))
        if (await asyncio.wait([task], timeout=_LONGEST_WAIT_SECONDS))[0]:
            task.result()
            cached = await stages.cached(database.pool)
    return (cached["stages"] or _NONE_YET) | {"is_stale": cached["run_id"] != run["id"]}


async def _add_up(database: Database, run_id: int) -> None:
    added = await stages_of(database, None)
    async with database.transaction() as db:
        await stages.cache(db, run_id, added)
