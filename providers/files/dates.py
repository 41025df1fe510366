"""Columns of dates and times."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from domain.evidence.files import DateOrder
from providers.files.cells import Cells, Words
from providers.files.columns import Column, joined, may_contain, pc
from providers.files.date_spellings import read_clock, read_day, read_time
from providers.files.zones import find_zone

INSTANT = pa.timestamp("us", "UTC")
_WALL_CLOCK = pa.timestamp("us")
_EARLIEST = pa.scalar(datetime.fromisoformat("1990-01-01"), _WALL_CLOCK)
_LATEST = pa.scalar(datetime.fromisoformat("2200-01-01"), _WALL_CLOCK)


class Times(NamedTuple):
    at: Column
    wall: Column  # what a clock in the file's own zone showed


def times(cells: Cells, name: str, zone: str | Words[str]) -> Times:
    """`zone`, for the file or for each row, applies to times that carry no offset."""
    cells.require(name)
    wall, stated = _read(cells, name)
    implausible = pc.or_(pc.less(wall, _EARLIEST), pc.greater(wall, _LATEST))
    cells.refuse(implausible, name, "is not a date between 1990 and 2200")
    return _located(wall, stated, zone)


def _located(wall: Column, stated: Column | None, zone: str | Words[str]) -> Times:
    if isinstance(zone, str):
        at = _in_zone(wall, zone)
    elif len(zone.values) == 1:
        at = _in_zone(wall, zone.values[0])
    else:
        at = pc.choose(zone.indices, *(_in_zone(wall, each) for each in zone.values))
    return Times(at if stated is None else pc.coalesce(stated, at), wall)


def days(cells: Cells, name: str) -> Column:
    """Each day as it is written, whatever time follows it."""
    return _days(cells, name, _date_and_time(cells, name)[0])


def times_apart(cells: Cells, name: str, clock: str, zone: str | Words[str]) -> Times:
    """As `times`, with the time of day in the column `clock`, if the file has that."""
    if not cells.has(clock):
        return times(cells, name, zone)
    cells.require(name)
    cells.require(clock)
    return _located(_combined(cells, days(cells, name), clock, cells.text(clock)), None, zone)


def row_zones(cells: Cells, name: str, given: str | None) -> Words[str]:
    """`given` stands in where a row names no zone, or one that could be several."""

    def zone(word: str) -> str:
        if found := find_zone(word) or given:
            return found
        raise ValueError("does not name one time zone; pass --timezone, such as America/Chicago")

    return cells.words(name, zone)


def _date_and_time(cells: Cells, name: str) -> tuple[Column, Column | None]:
    """Read apart, each has few values, so that a million times cost only a few thousand."""
    text = cells.text(name)
    if not may_contain(text, b":"):
        return text, None
    parts = pc.extract_regex(text, r"^(?P<date>.+?)(?:,? +|T)(?P<time>\d\d?:\d\d.*)$")
    dates, clocks = parts.flatten()
    return pc.coalesce(dates, text), clocks


def _days(cells: Cells, name: str, dates: Column) -> Column:
    def order() -> DateOrder | None:
        return cells.notation.date_order(name)

    return cells.words(name, lambda word: read_day(word, order), dates).column(_same, pa.date32())


def _same(value: object) -> object:
    return value


def _combined(cells: Cells, on: Column, name: str, clocks: Column) -> Column:
    padded = pc.replace_substring_regex(clocks, r"^(\d:)", r"0\1")
    written = joined(on.cast(pa.string()), padded, separator=" ")
    with suppress(pa.ArrowInvalid):
        written[:1].cast(_WALL_CLOCK)
        return written.cast(_WALL_CLOCK)
    since_midnight = cells.words(name, read_clock, clocks).column(_same, pa.duration("us"))
    return pc.add(on.cast(_WALL_CLOCK), since_midnight)


def with_days_in(zone: str, read: Times, text: Column) -> Times:
    """A date with no time is that day in `zone`. UTC's midnight may be on the day before."""
    if zone == "UTC":
        return read
    is_midnight = pc.equal(read.wall, pc.floor_temporal(read.wall, unit="day"))
    has_time = pc.match_substring_regex(text, r":|^\s*\d{9,}\s*$")  # or is in Unix seconds
    is_day = pc.and_not(is_midnight, has_time)
    return Times(pc.if_else(is_day, _in_zone(read.wall, zone), read.at), read.wall)


def wall_clock(at: Column, zone: str) -> Column:
    return pc.local_timestamp(at.cast(pa.timestamp("us", zone)))


def _in_zone(wall: Column, zone: str) -> Column:
    if zone == "UTC":
        return wall.cast(INSTANT)
    # The hour that repeats in autumn is taken as standard time: summer time has its own name.
    return pc.assume_timezone(wall, zone, ambiguous="latest", nonexistent="latest").cast(INSTANT)


def _read(cells: Cells, name: str) -> tuple[Column, Column]:
    """The wall-clock times, and the instants of those that state an offset."""
    text = cells.raw(name)
    # A cast that fails is slow over a whole column, so the first value is tried alone.
    with suppress(pa.ArrowInvalid):
        text[:1].cast(_WALL_CLOCK)
        return text.cast(_WALL_CLOCK), pa.nulls(len(text), INSTANT)
    with suppress(pa.ArrowInvalid):
        text[:1].cast(INSTANT)
        without_offset = pc.ascii_rtrim(text, "Z")
        if pc.ends_with(text, "Z").false_count:
            without_offset = pc.replace_substring_regex(text, r"(Z|[-+]\d\d:?(\d\d)?)$", "")
        return without_offset.cast(_WALL_CLOCK), text.cast(INSTANT)
    dates, clocks = _date_and_time(cells, name)
    if clocks is not None and not (clocks.null_count or may_contain(clocks, b"+-ZzUuGg")):
        wall = _combined(cells, _days(cells, name, dates), name, clocks)
        return wall, pa.nulls(len(text), INSTANT)
    spelled = cells.words(
        name, lambda word: read_time(word, lambda: cells.notation.date_order(name))
    )
    return (
        spelled.column(lambda time: time.replace(tzinfo=None), _WALL_CLOCK),
        spelled.column(lambda time: time if time.tzinfo else None, INSTANT),
    )
