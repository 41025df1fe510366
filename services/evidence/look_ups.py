"""Ask a provider about payments that its latest list does not have, in as few calls as will do."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing
from datetime import UTC, datetime
from typing import NamedTuple

from db.evidence import reports
from db.ledger import payments
from domain.errors import BadInputError
from domain.evidence.coverage import DAY
from domain.evidence.reports import Row, RowKind, Source
from providers.base import Lists
from services.evidence.sellers import noting_refusal
from services.runtime import ProviderConnection, Runtime

_FEW = 50  # as many as are simply looked up
_SAMPLE = 20
_LOOK_UPS_TO_A_PAGE = 3  # a page of a list takes about as long as that many


class Wanted(NamedTuple):
    account: str
    began_at: float


async def rows_of(
    runtime: Runtime,
    connection: ProviderConnection,
    lists: Lists,
    wanted: Mapping[str, Wanted],
    listed_from: datetime,
) -> AsyncIterator[list[Row]]:
    """The payments' rows in the provider's list, which has just been read from `listed_from` on."""
    by_account: dict[str, dict[str, float]] = {}
    for ref, (account, began_at) in wanted.items():
        by_account.setdefault(account, {})[ref] = began_at
    for account, began in by_account.items():
        found: list[Row] = []
        async with noting_refusal(runtime, connection, account):
            if len(began) <= _FEW:
                found = await _one_by_one(lists, account, list(began))
            else:
                if not account:
                    await _check_same_account(runtime, connection, lists)
                found = await _many(lists, account, began, listed_from)
        yield list({row.key: row for row in found}.values())


async def _one_by_one(lists: Lists, account: str, refs: list[str]) -> list[Row]:
    return [row for ref in refs for row in await lists.payment_rows(ref, account)]


async def _knows_any(lists: Lists, account: str, refs: list[str]) -> bool:
    """Going by a sample from all over `refs`."""
    for ref in refs[:: max(1, len(refs) // _SAMPLE)]:
        if await lists.payment_rows(ref, account):
            return True
    return False


async def _check_same_account(
    runtime: Runtime, connection: ProviderConnection, lists: Lists
) -> None:
    async with runtime.pool.acquire() as db:
        newest = await payments.newest_authorized(db, connection.name, _FEW)
        rows = await reports.of_payments(db, connection.name, newest)
    if len(newest) < _FEW or any(Source.PAYMENTS in each for each in rows.values()):
        return
    if not await _knows_any(lists, "", newest):
        raise BadInputError(
            f"the API key and the webhooks of {connection.name} are of different accounts: the "
            f"key's account has none of the newest {_FEW} payments that were booked, such as "
            f"{newest[0]}. Give the connection a key of the account that sends its webhooks"
        )


async def _many(
    lists: Lists, account: str, began: Mapping[str, float], listed_from: datetime
) -> list[Row]:
    start = datetime.fromtimestamp(max(0, min(began.values()) - DAY), UTC)
    found = await _from_list(lists, account, set(began), start, listed_from)
    if found is None:
        return await _one_by_one(lists, account, list(began))
    named = _names(found)
    # A refund is listed under its own day, which may be long after its payment's.
    whole = _names(row for row in found if row.kind != RowKind.REFUND)
    rest = [ref for ref in began if ref in named and ref not in whole]
    absent = [ref for ref in began if ref not in named]
    # The provider lacks these, unless they began there long before the first that we heard.
    if len(absent) <= _FEW or await _knows_any(lists, account, absent):
        rest += absent
    return found + await _one_by_one(lists, account, rest)


def _names(rows: Iterable[Row]) -> set[str | None]:
    return {name for row in rows for name in (row.payment_ref, row.movement_ref)}


async def _from_list(
    lists: Lists, account: str, refs: set[str], start: datetime, end: datetime
) -> list[Row] | None:
    """None if the list turns out to be longer than looking each payment up."""
    found: list[Row] = []
    if start >= end:
        return found
    pages_left = len(refs) // _LOOK_UPS_TO_A_PAGE
    async with aclosing(lists.rows(Source.PAYMENTS, account, start, end)) as pages:
        async for page in pages:
            for row in page:
                # A payment may be known by its charge, and a refund may name only that.
                if row.payment_ref in refs or row.movement_ref in refs:
                    found.append(row)
                    refs.update(filter(None, (row.payment_ref, row.movement_ref)))
            if (pages_left := pages_left - 1) < 0:
                return None
    return found
