"""Import a file of exchange rates."""

import asyncio
from pathlib import Path

from db.access import audit
from db.settlement import batches, rates
from domain.errors import BadInputError
from domain.evidence.files import ReadOptions
from providers.files.rate_lists import read_rates
from services.accounting.general_ledger import keep_closed_months
from services.database import Database


async def import_rates(
    database: Database,
    path: Path,
    options: ReadOptions,
    actor: str,
    *,
    only_reference: bool = False,
) -> tuple[int, int]:
    """Returns how many rates the file has, and how many of them were new or different."""
    found = await asyncio.to_thread(read_rates, path, options)
    if only_reference and not all(each.is_reference for each in found):
        raise BadInputError(
            "a list of your own converts payouts too, so only `tallygate rates import` takes it"
        )
    async with database.transaction() as db:
        # Months that were closed before there was a reporting currency keep the rates they had.
        if database.settings.books.currency:
            await keep_closed_months(db, database.settings)
        if changed := await rates.store(db, found):
            await audit.write(db, actor, "rates_imported", {"file": path.name, "changed": changed})
            await batches.wake_waiting(db)
    return len(found), changed
