"""Export the general ledger for an accounting package."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from db.accounting import general_ledger, month_end
from db.ledger import calendar
from db.postgres.pool import Db
from domain.accounting import deposits
from domain.accounting.exchange_rates import describe_missing
from domain.accounting.general_ledger import (
    Balances,
    Closing,
    GeneralJournal,
    Kind,
    Month,
    add_up,
    nonzero,
)
from domain.accounting.journal_files import PACKAGES, Choices, csv_files, hledger, lines_of
from domain.errors import BadInputError
from domain.ledger.calendar import end_of_month
from services.accounting.general_ledger import months, own_merchants, rates_between
from services.archive.retired import show_days
from services.database import Database
from services.ledger.day_totals import sum_days
from settings.books import Books
from settings.model import Settings

_ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Exported:
    files: list[str]
    journals: int
    open_from: date | None  # the first exported day that is not closed, and so may change


@dataclass(frozen=True)
class Journals:
    first: date
    last: date
    closed: date  # the last day that is
    opening: Balances
    journals: list[GeneralJournal]


async def export_journals(
    database: Database,
    form: str,
    days: tuple[date, date] | None,
    choices: Choices,
    *,
    by_payout: bool = False,
) -> Exported:
    """`form` is a key of `PACKAGES`, or `hledger`. With no `days`, all of them."""
    read = await read_journals(database, days, by_payout=by_payout)
    return written(read, database.settings, form, choices)


async def _span(db: Db, today: date) -> tuple[date, date] | None:
    """Through the last month with entries if it has ended, and through every closed one."""
    if (booked := await general_ledger.first_and_last_days(db)) is None:
        return None
    closed = await month_end.closed_through(db) or date.min
    return booked[0], max(booked[1], closed, min(end_of_month(booked[1]), today - _ONE_DAY))


async def booked_span(database: Database) -> tuple[date, date] | None:
    await sum_days(database)
    async with database.transaction(snapshot=True) as db:
        return await _span(db, await calendar.today(db, database.now()))


async def read_journals(
    database: Database, days: tuple[date, date] | None, *, by_payout: bool
) -> Journals:
    books = database.settings.books
    await sum_days(database)
    async with database.transaction(snapshot=True) as db:
        today = await calendar.today(db, database.now())
        booked_from, end = await _span(db, today) or (today, today)
        closed = await month_end.closed_through(db) or date.min
        first, last = days or (booked_from, end)
        last = min(last, max(end, today))
        read = [
            each async for each in _months(db, database.settings, first, last, today, by_payout)
        ]
    for month in read:
        # Late rows would change a closed month's payouts, under the numbers that they have had.
        if by_payout and month.movements is None:
            await general_ledger.store_by_payout(database.pool, books.currency or "", month)
    opening = Counter(read[0].opening.balances)
    add_up(opening, (each for each in read[0].journals if each.day < first))
    journals = [each for month in read for each in month.journals if first <= each.day <= last]
    return Journals(first, last, closed, dict(opening), journals)


def written(read: Journals, settings: Settings, form: str, choices: Choices) -> Exported:
    journals, first, chart = read.journals, read.first, settings.chart
    currencies = sorted({each.currency for each in journals})
    if form == "xero" and len(currencies) > 1:
        raise BadInputError(
            f"Xero takes journals in one currency, and these are in {', '.join(currencies)}: "
            "set [books] currency to your base currency"
        )
    in_one_currency = bool(settings.books.currency)
    lines = [lines_of(each, chart, in_one_currency=in_one_currency) for each in journals]
    if form == "hledger":
        balances = Counter(read.opening)
        add_up(balances, journals)
        ends = Closing(first, nonzero(read.opening)), Closing(max(first, read.last), dict(balances))
        files = ["".join(f"{each}\n" for each in hledger(lines, chart, *ends))]
    else:
        files = csv_files(PACKAGES[form], lines, choices)
    open_from = next((each.day for each in journals if each.day > read.closed), None)
    return Exported(files, len(journals), open_from)


async def _months(
    db: Db, settings: Settings, first: date, last: date, today: date, by_payout: bool
) -> AsyncIterator[Month]:
    has_ended = _has_ended(last, today)
    async for month in months(db, settings, min(first, last), last, revalue_last=has_ended):
        _check_rates(month.closing.missing, settings.books)
        journals = await _by_payout(db, settings, month, today) if by_payout else month.journals
        yield month._replace(journals=journals)


def _has_ended(last: date, today: date) -> bool:
    return last == end_of_month(last) and last < today


def _check_rates(missing: Iterable[tuple[str, date]], books: Books) -> None:
    if named := describe_missing(missing, books.currency or ""):
        raise BadInputError(f"{'; '.join(named)}. Load rates with `tallygate rates import`.")


async def _by_payout(db: Db, settings: Settings, month: Month, today: date) -> list[GeneralJournal]:
    books = settings.books
    first, last, currency = month.opening.day + _ONE_DAY, month.closing.day, books.currency or ""
    if (kept := await general_ledger.stored_by_payout(db, currency, last)) is not None:
        return kept
    rates = None
    if currency:
        rates = await rates_between(db, currency, first, last, month.closing.rates)
    await show_days(db, settings.archive, (first, last))
    rows = await general_ledger.paid_rows(db, first, last, own_merchants(books))
    payouts = await general_ledger.payout_rows(db, first, last)
    journals = deposits.by_payout(month.journals, rows, payouts, last, rates)
    _check_rates(rates.missing if rates else (), books)
    # Until the month has ended, its next payout may take some of the rest.
    has_ended = _has_ended(last, today)
    return [each for each in journals if has_ended or each.heading.kind is not Kind.NOT_PAID_OUT]
