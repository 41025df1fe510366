"""Splits and their verdicts, as people read them."""

from datetime import timedelta
from functools import partial
from typing import Any

from msgspec.structs import replace

from db.archive import totals
from db.archive.totals import Total
from db.ledger import payments
from db.postgres.pool import RowStream
from db.splits import listings
from domain.splits.legs import SplitFilter, SplitState
from services.archive.retired import about_payment, newest_first
from services.database import Database

MISMATCHED = SplitFilter(SplitState.MISMATCH, unresolved=True)
_CLEAN_WITHIN = timedelta(days=30)


async def list_splits(
    database: Database, which: SplitFilter, before: int | None, limit: int | None
) -> RowStream:
    """Newest first. Those that retired are fetched as the list reaches them."""
    async with database.transaction(snapshot=True) as db:
        files = await totals.newest_files(
            db, Total.SPLITS, before, merchant=which.merchant, state=which.state, since=which.since
        )
        if which.unresolved and which.state in (SplitState.MISMATCH, SplitState.AWAITING):
            files = []
        archive, listing = database.settings.archive, partial(listings.listing, db, which)
        async for row in newest_first(db, archive, ["splits"], files, listing, before, limit):
            yield row


def waiting_over(database: Database, age: timedelta) -> SplitFilter:
    return SplitFilter(SplitState.AWAITING, until=database.now() - age, unresolved=True)


async def summary(database: Database, merchant: str | None = None) -> dict[str, int]:
    counted = {
        "mismatched": MISMATCHED,
        "awaiting": waiting_over(database, database.settings.splits.awaiting_after),
        "unverified": SplitFilter(SplitState.UNVERIFIED),
        "clean": SplitFilter(SplitState.VERIFIED, since=database.now() - _CLEAN_WITHIN),
    }
    async with database.transaction(snapshot=True) as db:
        counts = {
            name: await listings.count(db, replace(which, merchant=merchant))
            for name, which in counted.items()
        }
        # The others are too young to have retired, or are not resolved.
        counts["unverified"] += await totals.count_splits(db, SplitState.UNVERIFIED, merchant)
    return counts


async def splits_of(database: Database, name: str, connection: str | None) -> list[dict[str, Any]]:
    """`name` is any id of the payment. Legs that came before their payment need the provider's."""
    async with about_payment(database, name, connection) as db:
        found = await payments.find(db, name, connection)
        ref = found[0]["provider_ref"] if found else name.replace("\0", "")
        return await listings.of_payment(db, ref, connection)
