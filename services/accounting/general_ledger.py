"""Read the general ledger month by month, and keep the months that are closed."""

from collections.abc import AsyncIterator, Iterator, Mapping
from datetime import date, timedelta
from typing import Any

from msgspec import structs

from db.accounting import general_ledger, month_end
from db.archive.retired import BOOKS, INVOICES
from db.ledger import day_totals
from db.postgres.pool import Db
from db.settlement import rates as rates_db
from domain.accounting import deposits
from domain.accounting.chart import SALES_TAX, key_of
from domain.accounting.exchange_rates import OLDEST_RATE, FixedRates, Rates
from domain.accounting.general_ledger import Closing, Heading, Kind, Month, Movement, month_of
from domain.errors import BadInputError
from domain.evidence.reports import RowKind
from domain.ledger.calendar import end_of_month, end_of_previous_month
from domain.ledger.journals import HOUSE, Account
from services.archive.retired import show_days
from settings.books import Books
from settings.model import Settings

_ONE_DAY = timedelta(days=1)
_FIRST_YEAR = 1900
_IDLE_YEARS = 10


def own_merchants(books: Books) -> list[str]:
    return [HOUSE, *books.own_merchants]


async def months(
    db: Db, settings: Settings, first: date, last: date, *, revalue_last: bool = True
) -> AsyncIterator[Month]:
    """Each month that has one of those days, from the ledger's first. The last ends on `last`.

    A month that has been kept is read as it was kept. Others are worked out from the one before.
    """
    currency = settings.books.currency or ""
    _check_year(last)
    kept = {each.day: each for each in await general_ledger.stored_closings(db, currency, last)}
    booked_from, booked_to = await general_ledger.first_and_last_days(db) or (last, last)
    closing = Closing(end_of_previous_month(min(kept or [booked_from, last])))
    while closing.day < last:
        # Where nothing can change, or rates have long run out, skip to the month that is asked for.
        has_no_rates = closing.missing and closing.day.year > booked_to.year + _IDLE_YEARS
        is_still = has_no_rates or all(currency in ("", code) for _, code in closing.held)
        if is_still and max([booked_to, *kept]) < closing.day < first.replace(day=1):
            closing = structs.replace(closing, day=end_of_previous_month(first))
        opening, end = closing, end_of_month(closing.day + _ONE_DAY)
        if end in kept and (end <= last or not revalue_last):
            closing = kept[end]
            if end >= first:
                journals = await general_ledger.stored_journals(db, currency, end)
                yield Month(opening, journals, closing)
            continue
        if end in kept:
            stored = await general_ledger.stored_movements(db, currency, end)
            movements = [each for each in stored if max(each.day, each.converted_on) <= last]
        else:
            movements = await _movements(db, settings, opening.day + _ONE_DAY, min(end, last))
        fixed = kept[end].rates if end in kept else {}
        rates = await _rates_of(db, currency, opening, movements, min(end, last), fixed)
        revalue = end < last or revalue_last
        month = month_of(opening, movements, min(end, last), rates, revalue=revalue)
        closing = month.closing
        if end >= first:
            yield month


async def month_to(db: Db, settings: Settings, day: date, *, keep: bool = False) -> Month:
    """The days of its month up to `day`, with what is held valued at that day's rates.

    To `keep` it is to fix it for good, with the months before, unless a rate is missing.
    """
    currency, first = settings.books.currency or "", day
    if keep:
        kept = await general_ledger.stored_closings(db, currency, day)
        first = min(kept[-1].day + _ONE_DAY, day) if kept else date.min
    async for month in months(db, settings, first, day):
        if keep and month.movements is not None and not month.closing.missing:
            await general_ledger.store(db, currency, month)
    return month


async def keep_closed_months(db: Db, settings: Settings) -> None:
    if closed := await month_end.closed_through(db):
        await month_to(db, settings, closed, keep=True)


async def rates_between(db: Db, currency: str, first: date, last: date, fixed: FixedRates) -> Rates:
    _check_year(first)
    return Rates(currency, await rates_db.between(db, first - OLDEST_RATE, last), fixed)


def _check_year(day: date) -> None:
    if day.year < _FIRST_YEAR:
        raise BadInputError(f"the books have no days before {_FIRST_YEAR}")


async def _rates_of(
    db: Db, currency: str, opening: Closing, moved: list[Movement], last: date, fixed: FixedRates
) -> Rates | None:
    if not currency:
        return None
    earliest = min([opening.day, *(each.moved_on for each in moved)])
    # What was brought forward stays at the rate that the month before closed on.
    known = {c: {**opening.rates.get(c, {}), **fixed.get(c, {})} for c in {*opening.rates, *fixed}}
    return await rates_between(db, currency, earliest, last, known)


async def _movements(db: Db, settings: Settings, first: date, last: date) -> list[Movement]:
    books = settings.books
    own = own_merchants(books)
    totals = await general_ledger.totals(db, first, last, own)
    if not totals:
        return []
    await show_days(db, settings.archive, (first, last), tables=(*BOOKS, *INVOICES))
    span = await day_totals.span(db, first, last)
    movements = [_movement(row) for row in totals]
    for row in await general_ledger.taxes(db, first, last, own, span):
        movements += _movement(row).recast(key=SALES_TAX)
    if books.currency and any(m.is_conversion or m.moved_on < m.day for m in movements):
        for row in await general_ledger.converted(db, first, last, own, books.currency):
            movements += _at_providers_rate(row)
    for row in await general_ledger.single_journals(db, first, last, own, span):
        movements += _movement(row).recast(heading=Heading(Kind.BANK, f"#{row['id']}", row["memo"]))
    sums = list(_payout_sums(totals))
    earliest = min([first, *(each.moved_on for each in sums)])
    rows = await general_ledger.payout_rows(db, earliest - _ONE_DAY, last)
    return [*movements, *deposits.itemized(sums, rows)]


def _movement(row: Any) -> Movement:
    key = key_of(row["account"], row["scope"], row["line"], is_own=row["is_own"])
    moved = (row["day"], row["moved_on"], key, row["currency"], row["amount"])
    return Movement(*moved, is_conversion=row["line"] == "conversion")


def _at_providers_rate(row: Any) -> Iterator[Movement]:
    whole, into = _movement(row)._replace(converted_on=row["converted_on"]), row["net_currency"]
    net = whole._replace(amount=row["amount"] - row["tax"])
    yield from net.recast(settled_currency=into, settled=row["settled"] - row["settled_tax"])
    tax = whole._replace(key=SALES_TAX, amount=row["tax"])
    yield from tax.recast(settled_currency=into, settled=row["settled_tax"])


def _payout_sums(totals: list[Any]) -> Iterator[deposits.PayoutSum]:
    """The providers' payouts. Our own to sellers have no scope."""
    sign: Mapping[str, int] = {RowKind.PAYOUT: 1, RowKind.ARRIVAL: -1}
    for row in totals:
        if row["account"] == Account.PAYOUT_PENDING and row["scope"] and row["line"] in sign:
            place = (row["day"], row["moved_on"], row["line"], row["scope"], row["currency"])
            yield deposits.PayoutSum(*place, sign[row["line"]] * row["amount"])
