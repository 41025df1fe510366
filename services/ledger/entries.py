"""List the ledger's entries."""

from asyncpg import Record

from db.ledger import entries
from db.ledger.entries import EntryFilter
from db.postgres.pool import Db, RowStream
from domain.errors import NotFoundError
from services.database import Database, transactional
from services.ledger.day_totals import sum_days
from services.ledger.positions import find_one

__all__ = ["EntryFilter", "journal", "list_entries"]


async def list_entries(
    database: Database,
    which: EntryFilter,
    payment: str | None,
    connection: str | None,
    after: str | None,
    limit: int,
) -> RowStream:
    if payment is None and which.has_days:
        await sum_days(database)
    async with database.transaction() as db:
        payment_id = None
        if payment is not None:
            found = await find_one(db, payment, connection)
            payment_id = await entries.payment_id(db, found["connection"], found["provider_ref"])
        async for row in entries.listing(db, which, payment_id, after, limit):
            yield row


@transactional
async def journal(db: Db, journal_id: int) -> tuple[Record, list[Record]]:
    if found := await entries.journal(db, journal_id):
        return found
    raise NotFoundError(f"the ledger has no journal {journal_id}")
