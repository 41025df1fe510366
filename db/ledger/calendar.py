"""The books' days, as Postgres stores and computes them."""

from datetime import date, datetime
from functools import lru_cache

from msgspec import json

from db.postgres.pool import Db, DbOrPool, columns, fetch_value, unnest
from domain.ledger.calendar import Calendar, Offset


def day_of(at: str) -> str:
    """SQL for `Calendar.day_of` of a timestamptz. Each statement reads the offsets only once."""
    starts, ahead = (
        f"ARRAY(SELECT {name} FROM utc_offsets ORDER BY since)" for name in ("since", "ahead")
    )
    return f"""(CASE WHEN EXISTS (SELECT FROM utc_offsets)
        THEN {at} + coalesce(({ahead})[width_bucket({at}, {starts})], '0') ELSE {at} END)::date"""


def around(at: str, first: str, last: str) -> str:
    """SQL for whether a timestamptz may be on those days, in any zone. It can use an index."""
    as_time = "::timestamp AT TIME ZONE 'UTC'"  # or the date would be converted for each row
    return f"{at} >= ({first}::date - 1){as_time} AND {at} < ({last}::date + 2){as_time}"


def between(at: str, first: str, last: str) -> str:
    """SQL for whether a timestamptz is on those days."""
    return f"({around(at, first, last)} AND {day_of(at)} BETWEEN {first} AND {last})"


async def load(db: DbOrPool) -> Calendar:
    """To date journals, read it after taking the lock of their connection or its rows."""
    query = """SELECT json_agg(json_build_array(
                   extract(epoch FROM since)::bigint, extract(epoch FROM ahead)::int, zone
               ) ORDER BY since)::text FROM utc_offsets"""
    return _decoded(await fetch_value(db, query) or "[]")


@lru_cache(maxsize=8)
def _decoded(offsets: str) -> Calendar:
    return Calendar(json.decode(offsets, type=tuple[Offset, ...]))


async def today(db: DbOrPool, now: datetime) -> date:
    return (await load(db)).day_of(now)


async def last_booked_day(db: DbOrPool) -> date | None:
    return await fetch_value(
        db,
        """SELECT greatest((SELECT max(effective_on) FROM journals),
                           (SELECT max(last_day) FROM closed_months))""",
    )


async def store(db: Db, calendar: Calendar) -> None:
    await db.execute("DELETE FROM utc_offsets")
    if calendar.offsets:
        await db.execute(
            f"""INSERT INTO utc_offsets SELECT to_timestamp(since), seconds * interval '1s', zone
                FROM {unnest("since bigint, seconds int, zone text")}""",
            *columns(calendar.offsets),
        )
