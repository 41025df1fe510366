"""Reports in the chart's accounts, and in the reporting currency if there is one."""

from collections import Counter
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from db.accounting import general_ledger
from db.ledger import calendar
from db.postgres.pool import Db
from domain.accounting.chart import REALISED, UNREALISED
from domain.accounting.exchange_rates import Rates, describe_missing
from domain.accounting.general_ledger import Month
from services.accounting.general_ledger import month_to, rates_between
from services.database import Database
from services.ledger.day_totals import sum_days
from settings.model import Settings

_TIE_OUT = ("closing", "provider_closing", "in_transit", "unexplained")


async def trial_balance(database: Database, day: date | None = None) -> dict[str, Any]:
    """At the end of that day, or of today. Openings, debits and credits are those of its month."""
    await sum_days(database)
    async with database.transaction(snapshot=True) as db:
        day = day or await calendar.today(db, database.now())
        return report_of(await month_to(db, database.settings, day), database.settings)


def report_of(month: Month, settings: Settings) -> dict[str, Any]:
    """A month that lacks a rate has no figures, since they would leave something out."""
    currency, closing = settings.books.currency, month.closing
    accounts = [] if closing.missing else _accounts(month, settings)
    moved = {each["key"]: each["credits"] - each["debits"] for each in accounts}
    is_valued = currency and not closing.missing
    rates = {code: days[closing.day] for code, days in closing.rates.items() if closing.day in days}
    return {
        "as_of": closing.day.isoformat(),
        "currency": currency,
        "accounts": accounts,
        "realised": moved.get(REALISED, 0) if is_valued else None,  # a gain is positive
        "unrealised": moved.get(UNREALISED, 0) if is_valued else None,
        "closing_rates": {code: _shown(Fraction(rate)) for code, rate in rates.items()},
        "missing_rates": [{"currency": code, "date": str(day)} for code, day in closing.missing],
        "objections": describe_missing(closing.missing, currency or ""),
    }


def _accounts(month: Month, settings: Settings) -> list[dict[str, Any]]:
    debits: Counter[tuple[str, str]] = Counter()
    credited: Counter[tuple[str, str]] = Counter()
    for journal in month.journals:
        for key, amount in journal.lines.items():
            (debits if amount > 0 else credited)[key, journal.currency] += abs(amount)
    chart = settings.chart
    accounts = [
        chart[key]._asdict()
        | {
            "currency": currency,
            "opening": month.opening.balances.get((key, currency), 0),
            "debits": debits[key, currency],
            "credits": credited[key, currency],
            "closing": month.closing.balances.get((key, currency), 0),
        }
        for key, currency in {*month.opening.balances, *debits, *credited}
    ]
    return sorted(accounts, key=lambda each: (each["currency"], each["code"], each["key"]))


def _shown(rate: Fraction) -> str:
    return f"{Decimal(f'{Decimal(rate.numerator) / rate.denominator:.10g}').normalize():f}"


async def proof_in_one_currency(
    db: Db, currency: str, accounts: list[dict[str, Any]], last: date
) -> dict[str, Any]:
    """The closing figures of a proof of cash, added up at the rates of its last day."""
    rates = await _rates_on(db, currency, last)
    totals = {
        name: sum(round(rates.value(each[name], each["currency"], last)) for each in accounts)
        for name in _TIE_OUT
    }
    return {
        "currency": currency,
        **(dict.fromkeys(totals) if rates.missing else totals),
        "objections": describe_missing(rates.missing, currency),
    }


async def _rates_on(db: Db, currency: str, day: date) -> Rates:
    kept = await general_ledger.stored_closings(db, currency, day)
    return await rates_between(db, currency, day, day, kept[-1].rates if kept else {})
