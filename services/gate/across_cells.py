"""`policy.stop_payouts_above` is a limit on the open breaks of all cells together."""

import asyncio
from contextlib import suppress

from db.gate import holds
from db.postgres.pool import UNAVAILABLE, connection_within
from services.database import Database, autocommit

_PATIENCE_SECONDS = 2


async def recount_breaks(database: Database) -> None:
    """Call it before a transaction that asks the gate. A cell that is down keeps its last count."""
    stop_above = database.settings.policy.stop_payouts_above
    if stop_above is None or not database.cells:
        return
    others = {str(each.settings.cell): each for each in database.cells}
    del others[str(database.settings.cell)]
    counts: dict[str, int] = {}

    async def count(name: str) -> None:
        with suppress(*UNAVAILABLE):
            async with connection_within(others[name].pool, _PATIENCE_SECONDS) as db:
                counts[name] = await holds.count_breaks(db, stop_above)

    await asyncio.gather(*map(count, others))
    await autocommit(holds.note_breaks_of)(database, list(others), counts)
