"""Export the books: the trial balance, and the entries of a period."""

from datetime import date
from typing import Any

from db.accounting import month_end
from db.archive.retired import LEDGER
from db.postgres.pool import RowStream
from domain.money import to_major
from services.archive.retired import show_days
from services.database import Database, streaming, transactional

trial_balance = streaming(month_end.trial_balance)
daily_totals = streaming(month_end.daily_totals)
find_merchants = transactional(month_end.find_merchants)


def export_columns(*, daily: bool) -> list[str]:
    summed = ["date", "journal", "account", "scope", "line", "currency", "debit", "credit"]
    return summed if daily else [*summed, "merchant", "payment", "reference", "memo"]


async def export(
    database: Database, first: date, last: date, merchant: str | None, *, daily: bool
) -> RowStream:
    """Entries as accounting systems take them: debit and credit apart, in major units."""
    rows = month_end.daily_totals if daily else month_end.entries
    async with database.transaction(snapshot=True) as db:
        if not daily:
            await show_days(db, database.settings.archive, (first, last), tables=LEDGER)
        async for row in rows(db, first, last, merchant):
            yield as_exported(row, daily=daily)


def as_exported(row: dict[str, Any], *, daily: bool) -> dict[str, Any]:
    size = to_major(abs(row["amount"]), row["currency"])
    row["debit"], row["credit"] = (size, "") if row["amount"] > 0 else ("", size)
    return {name: row[name] for name in export_columns(daily=daily)}
