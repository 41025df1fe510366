"""Unix seconds, periods and business days."""

from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

HOUR = 3600
DAY = 24 * HOUR


class Period(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: int
    end: int

    def covers(self, at: int) -> bool:
        return self.start <= at < self.end


ALL_TIME = Period(0, 2**40)


def midnight(at: int) -> int:
    return at - at % DAY


def is_business_day(at: int) -> bool:
    return (at // DAY + 3) % 7 < 5  # The epoch fell on a Thursday.


def business_days_after(at: int, days: int) -> int:
    """The midnight that begins that business day."""
    day = midnight(at)
    while days:
        day += DAY
        days -= is_business_day(day)
    return day


def midnights(after: int, until: int) -> Iterator[int]:
    yield from range(midnight(after) + DAY, until + 1, DAY)


def stamp(at: int, zone: tzinfo = UTC) -> str:
    """`YYYY-MM-DD HH:MM:SS` with no offset, as both providers' reports write it."""
    return datetime.fromtimestamp(at, zone).isoformat(" ")[:19]
