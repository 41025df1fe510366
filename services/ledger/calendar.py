"""Keep the books' days in the time zone of the settings, without moving any that is booked."""

from datetime import date, timedelta

from db.access import audit
from db.accounting import proof_of_cash
from db.delivery import connections
from db.evidence import reports
from db.ledger import calendar as calendar_db
from db.ledger.journals import stop_postings
from db.postgres.pool import Db, DbOrPool
from domain.ledger.calendar import Calendar, TimezoneError
from services.database import Database, autocommit
from settings.books import Books

_WEEK = 7 * 86_400

load = autocommit(calendar_db.load)


async def today(database: Database) -> date:
    return await calendar_db.today(database.pool, database.now())


def _wanted(stored: Calendar, books: Books, now: int) -> Calendar:
    zone, first_day = books.timezone, books.timezone_from
    # A week ahead, new rules for the zone cannot touch anything that is booked.
    soon = now + _WEEK
    if stored.zone_at(now) == stored.zone_at(soon) == zone and not (
        first_day and first_day > stored.day_of(now)
    ):
        return stored.continued_in(zone, soon)
    if first_day is None and stored.zone_at(now) == zone:  # a change is called off
        return stored.continued_in(zone, now)
    if first_day is None and stored.zone == zone:  # a change is still to come
        return stored
    if first_day and stored.zone_at(now) != stored.zone:  # another date replaces the one to come
        stored = stored.continued_in(stored.zone_at(now), now)
    return stored.moved_to(zone, first_day)


async def _allowed(db: DbOrPool, stored: Calendar, books: Books, now: int) -> Calendar:
    wanted = _wanted(stored, books, now)
    if (differs_at := stored.first_difference(wanted)) is not None:
        booked = await calendar_db.last_booked_day(db)
        if booked and booked >= stored.day_of(differs_at):
            earliest = max(booked, stored.day_of(now)) + timedelta(days=2)
            raise TimezoneError(stored.zone_at(now), books.timezone, earliest)
    return wanted


async def check_zone(database: Database) -> None:
    """Raises TimezoneError if the books' days are not, and cannot become, those of the settings."""
    stored, books = await calendar_db.load(database.pool), database.settings.books
    if stored.zone != books.timezone or books.timezone_from:
        await _allowed(database.pool, stored, books, int(database.now().timestamp()))


async def follow_zone(db: Db, books: Books, now: int) -> None:
    """Raises TimezoneError if a booked day would move."""
    stored = await calendar_db.load(db)
    if _wanted(stored, books, now) == stored:
        return
    async with db.transaction():
        names = await proof_of_cash.connections(db)
        for take_lock in (reports.lock, connections.lock):
            for name in names:
                await take_lock(db, name)
        await stop_postings(db)
        stored = await calendar_db.load(db)
        wanted = await _allowed(db, stored, books, now)
        await calendar_db.store(db, wanted)
        if wanted.zone != stored.zone and await calendar_db.last_booked_day(db):
            detail = {"from": stored.zone, "to": wanted.zone, "first_day": books.timezone_from}
            await audit.write(db, "settings", "timezone_changed", detail)
