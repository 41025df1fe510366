"""List disputes, warn of their deadlines, and give their rate by month."""

from datetime import date, timedelta
from functools import partial
from typing import Any

from db import disputes as disputes_db
from db.archive import totals
from db.archive.totals import Total
from db.delivery import rereading
from db.ledger import calendar
from db.postgres.pool import RowStream
from services.archive.retired import newest_first, show
from services.database import Database

STATES = ("open", "closed", "any")
_IN_AN_ALERT = 500
_READ = ("disputes", "payments", "aliases")


async def _include_older(database: Database) -> None:
    """After an upgrade, whoever asks first reads the disputes that were already stored."""
    if await rereading.any_waiting(database.pool, "disputes"):
        from services.delivery.rereading import reread  # these load the providers
        from services.disputes.tracking import keep

        await reread(database, "disputes", keep)


async def list_disputes(
    database: Database, state: str, connection: str | None, after: int | None, limit: int | None
) -> RowStream:
    await _include_older(database)
    archive, files = database.settings.archive, []
    async with database.transaction(snapshot=True) as db:
        if state != "open":  # no other can have retired
            if after:
                await show(
                    db, archive, await totals.files_with_id(db, Total.DISPUTES, after), _READ
                )
            files = await totals.newest_disputes(db, connection, after)
        listing = partial(disputes_db.listing, db, database.now(), state, connection, after)
        async for row in newest_first(db, archive, _READ, files, listing, None, limit):
            yield row


async def rates_by_month(
    database: Database, period: tuple[date, date] | None = None, connection: str | None = None
) -> list[dict[str, Any]]:
    """Disputes opened in a month, over its payments, as card schemes count. Newest first.

    Without a period, it is this month and the twelve before it.
    """
    await _include_older(database)
    async with database.transaction() as db:
        today = await calendar.today(db, database.now())
        first, last = period or (date(today.year - 1, today.month, 1), today + timedelta(days=1))
        rows = await disputes_db.counts_by_month(db, first, last, connection)
    for row in rows:
        row["rate_percent"] = (
            round(100 * row["disputes"] / row["payments"], 3) if row["payments"] else None
        )
    return rows


async def alert_deadlines(database: Database) -> None:
    """The alert is queued in the transaction that marks its disputes, so each is queued once."""
    from services.operations import alerts

    settings = database.settings.alerts
    if settings.any_channel:
        await _include_older(database)
        async with database.transaction() as db:
            warning = settings.dispute_warning
            if due := await disputes_db.take_due(db, database.now(), warning, _IN_AN_ALERT):
                await alerts.queue_disputes_due(db, settings, due)
