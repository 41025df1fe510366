"""List the ledger's entries."""

from asyncpg import Record

from db.archive import retired
from db.ledger import entries
from db.ledger.entries import EntryFilter
from db.postgres.pool import RowStream
from domain.errors import NotFoundError
from services.archive.retired import about_payment, show, show_days
from services.database import Database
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
    archive, payment_id = database.settings.archive, None
    async with (
        database.transaction(snapshot=True)
        if payment is None
        else about_payment(database, payment, connection)
    ) as db:
        if payment is None:
            await show_days(db, archive, (which.first, which.last), tables=retired.LEDGER)
        else:
            found = await find_one(db, payment, connection)
            payment_id = await entries.payment_id(db, found["connection"], found["provider_ref"])
        async for row in entries.listing(db, which, payment_id, after, limit):
            yield row


async def journal(database: Database, journal_id: int) -> tuple[Record, list[Record]]:
    async with database.transaction(snapshot=True) as db:
        if not (found := await entries.journal(db, journal_id)):
            files = await retired.files_of_journal(db, journal_id)
            await show(db, database.settings.archive, files, retired.LEDGER)
            found = await entries.journal(db, journal_id)
    if found:
        return found
    raise NotFoundError(f"the ledger has no journal {journal_id}")
