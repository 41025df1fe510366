"""Batches, payouts, rates and reserves, as the commands, the API and the console show them."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

from db.archive import retired
from db.postgres.pool import Db, RowStream
from db.settlement import batch_reports, payouts, rates, reserve
from domain.errors import NotFoundError
from services.archive.retired import show
from services.database import Database, streaming, transactional
from settings.model import Archive

# Takes the last item of the page before, and a limit.
ReadItems = Callable[..., AsyncIterator[dict[str, Any]]]

list_batches = streaming(batch_reports.batches)
list_withheld = streaming(batch_reports.withheld)
list_payouts = streaming(payouts.listing)
payout_states = transactional(batch_reports.payout_states)
list_rates = streaming(rates.listing)


def list_reserve(database: Database, after: str | None, limit: int | None) -> RowStream:
    return streaming(reserve.by_merchant)(database, int(database.now().timestamp()), after, limit)


async def _items(db: Db, archive: Archive, settlement_id: int, *page: Any, **how: Any) -> RowStream:
    await show(db, archive, await retired.files_of_batch(db, settlement_id), retired.LEDGER)
    async for row in batch_reports.items(db, settlement_id, *page, **how):
        yield row


async def list_items(database: Database, settlement_id: int, *page: Any, **how: Any) -> RowStream:
    async with database.transaction(snapshot=True) as db:
        async for row in _items(db, database.settings.archive, settlement_id, *page, **how):
            yield row


class BatchDetail(NamedTuple):
    batch: dict[str, Any]  # with its `payouts`
    items: ReadItems


@asynccontextmanager
async def batch_details(database: Database, **filters: Any) -> AsyncIterator[list[BatchDetail]]:
    """Takes the filters of `list_batches`.

    It reads one snapshot, so items add up to their batch's net even if a hold is changing it.
    """
    async with database.transaction(snapshot=True) as db:
        batches = [row async for row in batch_reports.batches(db, **filters)]
        for batch in batches:
            batch["payouts"] = [row async for row in payouts.listing(db, settlement_id=batch["id"])]
        items = partial(_items, db, database.settings.archive)
        yield [BatchDetail(each, partial(items, each["id"])) for each in batches]


@asynccontextmanager
async def batch_detail(
    database: Database, settlement_id: int, kind: str | None = None
) -> AsyncIterator[BatchDetail]:
    """With a `kind`, only the items of that kind are listed."""
    async with batch_details(database, ids=[settlement_id]) as found:
        if not found:
            raise NotFoundError("no settlement has that id")
        batch, items = found[0]
        yield BatchDetail(batch, partial(items, kind=kind))
