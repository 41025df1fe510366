"""Take in orders that are sent to the API."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from db.ledger import calendar as calendar_db
from db.orders import periods, statements
from db.orders.statements import Merged
from db.postgres.pool import columns
from domain.ledger.calendar import Calendar
from domain.orders.periods import first_day_sent
from domain.orders.records import Feed
from domain.text.visible import tidy
from services.archive.orders import any_retired, recall_for_stated
from services.archive.retired import show_days
from services.database import Database

_UNIX_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


class StatedOrder(NamedTuple):
    id: str
    amount: int
    currency: str
    status: str
    created_at: datetime
    updated_at: datetime | None
    refunded: int | None
    reference: str | None
    payment_ids: Sequence[str]


async def put(database: Database, orders: Sequence[StatedOrder]) -> Merged:
    """All of them, or none. Of two statements of one order, the later counts."""
    by_age = sorted(orders, key=lambda order: order.updated_at or _UNIX_EPOCH)
    latest = {row[0]: row for row in map(_row, by_age)}
    now = database.now()
    async with database.transaction() as db:
        rows = list(latest.values())
        if await any_retired(db):
            archive, given = database.settings.archive, columns(rows)
            repeats = await recall_for_stated(db, archive, statements.GIVEN, *given)
            rows = [row for row in rows if row[0] not in repeats]
        merged = await statements.merge(db, rows) if rows else Merged(0, 0)
        start, end = _covered(await calendar_db.load(db), orders, now)
        await periods.add(db, Feed.API, start, end, now)
    return merged


def _row(order: StatedOrder) -> tuple[object, ...]:
    created, updated = (at and (at - _UNIX_EPOCH) // _MICROSECOND for at in order[4:6])
    names = " ".join(order.payment_ids) or None
    reference = order.reference and tidy(order.reference)
    return (tidy(order.id), *order[1:4], created, updated, order.refunded, reference, names)


def _covered(
    calendar: Calendar, orders: Sequence[StatedOrder], now: datetime
) -> tuple[datetime, datetime]:
    """Whole days, but a day that has not ended only up to its last order."""
    first, last = min(o.created_at for o in orders), max(o.created_at for o in orders)
    start, end = calendar.span_of(calendar.day_of(first), calendar.day_of(last))
    return start, end if end <= now else min(last, now)


async def settle_start(database: Database, *, full: bool) -> None:
    """The API's orders cover the time since its first call, and such history as it was sent."""
    async with database.transaction() as db:
        if (sent := await periods.take_doubtful_start(db, always=full)) is None:
            return
        calendar = await calendar_db.load(db)
        days = calendar.day_of(sent["start_at"]), calendar.day_of(sent["end_at"])
        async with database.transaction(snapshot=True) as reader:
            await show_days(reader, database.settings.archive, days, tables=("payments", "orders"))
            counts = await periods.counts_by_day(reader, *calendar.span_of(*days))
        day = first_day_sent(*counts, calendar.day_of(sent["end_at"] - _MICROSECOND))
        start = calendar.start_of(day) if day else sent["first_received_at"]
        await periods.set_complete_from(db, start)
