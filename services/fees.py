"""The fee audit: what each provider took, against what its contract allows."""

from datetime import date
from typing import Any

from db import fees as fees_db
from db.archive import retired
from db.fees import Contract
from db.ledger import calendar
from db.postgres.pool import Db, RowStream
from domain.errors import BadInputError, NotFoundError
from domain.fees import claim, percent
from domain.findings.kinds import Difference
from domain.ledger.calendar import end_of_month, end_of_previous_month
from providers.base import adapter_class
from services.archive.comparing import recall_to_compare, show_to_compare
from services.archive.retired import show_days
from services.database import Database
from settings.connections import Connection

Period = tuple[date, date]
_READ = ("payments", "report_rows")
_SUMMED = ("captures", "gross", "fees", "unchecked", "overcharges", "overcharged")


def _contract(name: str, settings: Connection) -> Contract:
    return Contract(name, settings.prices, adapter_class(settings.provider).has_connected_accounts)


def _contracts(database: Database, only: str | None) -> list[Contract]:
    known = database.settings.connections
    if only and only not in known:
        raise NotFoundError(f"no connection is named {only!r}")
    return [_contract(name, known[name]) for name in ([only] if only else sorted(known))]


async def recent_period(database: Database) -> Period:
    """Last month, and this one so far."""
    today = await calendar.today(database.pool, database.now())
    return end_of_previous_month(today).replace(day=1), today


async def audit(
    database: Database, period: Period, connection: str | None = None
) -> dict[str, Any]:
    """The effective rate by payment method and currency, and in all with every other fee."""
    if period[0] > period[1]:
        raise BadInputError("the period ends before it begins")
    methods, totals = [], []
    async with database.transaction(snapshot=True) as db:
        await show_days(db, database.settings.archive, period, connection=connection, tables=_READ)
        for contract in _contracts(database, connection):
            rows = await fees_db.totals(db, contract, period)
            methods += [row | {"rate_percent": percent(row["fees"], row["gross"])} for row in rows]
            others = await fees_db.other_fees(db, contract, period)
            for currency in sorted({*others, *(row["currency"] for row in rows)}):
                own = [row for row in rows if row["currency"] == currency]
                sums = {name: sum(row[name] for row in own) for name in _SUMMED}
                other = others.get(currency) or 0
                rate = percent(sums["fees"] + other, sums["gross"])
                named = {"connection": contract.connection, "currency": currency}
                totals.append(named | sums | {"other_fees": other, "rate_percent": rate})
    return {"from": period[0], "to": period[1], "totals": totals, "methods": methods}


async def overcharges(
    database: Database, period: Period, connection: str | None = None, limit: int | None = None
) -> RowStream:
    """Each capture that was charged more than agreed. `limit` is for each connection."""
    async with database.transaction(snapshot=True) as db:
        for contract in _contracts(database, connection):
            if contract.prices:
                archive, name = database.settings.archive, contract.connection
                await show_days(db, archive, period, connection=name, tables=_READ)
                async for row in fees_db.overcharges(db, contract, period, limit):
                    yield row


async def overcharged(db: Db, database: Database, connection: str, last: date) -> set[str]:
    """The payments that were overcharged up to that day. Claims are worked out from their rows."""
    settings = database.settings.connections.get(connection)
    if not (settings and settings.prices):
        return set()
    rows = fees_db.overcharges(db, _contract(connection, settings), (date.min, last), None)
    return {row["provider_ref"] async for row in rows if row["provider_ref"]}


async def recall_overcharged(database: Database, connection: str) -> None:
    """For when the prices have changed: a retired payment may be overcharged by the new ones."""
    archive = database.settings.archive
    async with database.transaction(snapshot=True) as db:
        if not (last := await retired.through(db, connection)):
            return
        await show_to_compare(db, archive, await retired.files(db, connection=connection), _READ)
        refs = await overcharged(db, database, connection, last)
    async with database.transaction() as db:
        await recall_to_compare(db, archive, await retired.named(db, connection, refs))


async def claims(
    db: Db, name: str, settings: Connection, *, only_changes: bool
) -> dict[str, Difference]:
    """For a run, on its snapshot: what there is to claim back, by month and currency."""
    contract = _contract(name, settings)
    if not contract.prices:
        return {}
    if not only_changes:
        return await _claims(db, contract, None)
    found = await fees_db.known_claims(db, name)
    for first, is_overcharged in (await fees_db.changed_months(db, contract)).items():
        outdated = [subject for subject in found if subject.startswith(f"fees:{first:%Y-%m}:")]
        if outdated or is_overcharged:
            found = {subject: each for subject, each in found.items() if subject not in outdated}
            found |= await _claims(db, contract, (first, end_of_month(first)))
    return found


async def _claims(db: Db, contract: Contract, period: Period | None) -> dict[str, Difference]:
    months = await fees_db.overcharges_by_month(db, contract, period)
    return {f"fees:{row['month']}:{row['currency']}": claim(**row) for row in months}
