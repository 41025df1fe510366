"""Read payments and balance transactions from a provider whose API lists them."""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from db.evidence import merging, reports, sellers
from db.ledger import journals, payments
from db.reconciliation import comparison
from domain.errors import UnreachableError
from domain.evidence.reports import CONNECTION_SOURCES, Period, Row, Source
from providers.base import Lists
from services.archive.retired import days_around, recall, recall_all
from services.ledger import balance_rows
from services.runtime import ProviderConnection, Runtime

_FIRST_WINDOW = timedelta(days=30)
_SECONDS_BETWEEN_LOOKS = 1
_BALANCES_AT_ONCE = 25
_TRIES_FOR_A_STABLE_BALANCE = 20
_OVERLAP = timedelta(minutes=1)
BalanceDifference = tuple[str, str, int, int]  # account, currency, the ledger's, the provider's


async def window_start(runtime: Runtime, connection: ProviderConnection, account: str) -> datetime:
    opens = connection.books_open_at
    async with runtime.pool.acquire() as db:
        if last := await reports.last_listed(db, connection.name, account):
            start = min(last, runtime.now()) - connection.settings.lookback
            return max(start, opens) if opens else start
        if opens:
            return opens
        earliest = await payments.earliest(db, connection.name)
    start = runtime.now() - _FIRST_WINDOW
    if earliest is None:
        return start
    return min(start, datetime.fromtimestamp(earliest, UTC) - timedelta(days=1))


async def read_window(
    runtime: Runtime, connection: ProviderConnection, lists: Lists, account: str, start: datetime
) -> None:
    period = Period(account, start, runtime.now())
    for source in CONNECTION_SOURCES:
        pages = lists.rows(source, account, period.start, period.end)
        await store_pages(runtime, connection, source, pages, ("list", account), period)


async def store_pages(
    runtime: Runtime,
    connection: ProviderConnection,
    source: Source,
    pages: AsyncIterator[list[Row]],
    named: tuple[str, str],
    period: Period | None = None,
) -> None:
    """Store all of the pages or none: half a list would look like missing payments."""
    name = connection.name
    async with runtime.transaction() as db:
        await merging.begin(db)
        refs: set[str] = set()
        async for rows in pages:
            await merging.add(db, rows)
            refs.update(filter(None, (row.payment_ref or row.movement_ref for row in rows)))
        await recall(db, connection.archive, name, refs)
        if period:
            days = days_around(period.start, period.end)
            await recall_all(db, connection.archive, connection=name, periods=[days])
        await reports.lock(db, name)
        import_id = await reports.begin_import(db, name, source, *named)
        corrects = ["at"] if source is Source.SETTLEMENT else []  # a charge does not date its steps
        merged = await merging.merge_staged(db, name, source, import_id, corrects, unique_keys=True)
        if period:
            await reports.extend_period(db, name, source, period)
        await balance_rows.book(db, name, merged.totals, "the provider's balance transactions")


async def read_with_opening(
    runtime: Runtime, connection: ProviderConnection, lists: Lists, account: str, start: datetime
) -> None:
    """Unless the settings give one, the opening balance is today's less all that moved since."""
    name, given = connection.name, connection.settings.opening_balances
    is_given = any(each == account for each, _ in given) if account else bool(given)
    if connection.books_open_at is None or is_given:
        await read_window(runtime, connection, lists, account, start)
        return
    recent = start
    for _ in range(_TRIES_FOR_A_STABLE_BALANCE):
        before, began = await lists.balance(account), runtime.now()
        await read_window(runtime, connection, lists, account, recent)
        if (owed := await lists.balance(account)) == before:
            break
        recent = max(start, began - _OVERLAP)  # a short read is likelier to fit between payments
    else:
        raise UnreachableError(
            f"the balance of {account or name} changed each time that it was read: backfill again"
            " when the account is quieter, or set opening_balance"
        )
    if owed is None:
        return
    async with runtime.transaction() as db:
        moved = await reports.net_since(db, name, account, start)
        opening = {(account, c): owed.get(c, 0) - moved.get(c, 0) for c in {*owed, *moved}}
        await balance_rows.set_opening(db, name, start, opening)


async def balance_differences(
    runtime: Runtime, connection: ProviderConnection
) -> list[BalanceDifference]:
    """Balances that differ are read twice: a difference that changes is only money in motion."""
    if (lists := connection.adapter.lists) is None:
        return []
    accounts = ["", *await sellers.just_read(runtime.pool, connection.name)]
    if not (first := await _differences(runtime, connection, lists, accounts)):
        return []
    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    deltas = {(account, currency, theirs - ours) for account, currency, ours, theirs in first}
    second = await _differences(runtime, connection, lists, sorted({each[0] for each in first}))
    return [each for each in second if (*each[:2], each[3] - each[2]) in deltas]


async def _differences(
    runtime: Runtime, connection: ProviderConnection, lists: Lists, accounts: list[str]
) -> list[BalanceDifference]:
    found = []
    for start in range(0, len(accounts), _BALANCES_AT_ONCE):
        some = accounts[start : start + _BALANCES_AT_ONCE]
        balances = await asyncio.gather(*map(lists.balance, some))
        async with runtime.pool.acquire() as db:
            booked = await journals.receivable(db, connection.name)
            pending = await comparison.pending_debits(db, connection.name)
        # Compare only the provider's settlement currencies: the others are converted into those.
        for account, balance in zip(some, balances, strict=True):
            for code, theirs in sorted((balance or {}).items()):
                ours = booked.get((account, code), 0) + pending.get((account, code), 0)
                found += [(account, code, ours, theirs)] if ours != theirs else []
    return found
