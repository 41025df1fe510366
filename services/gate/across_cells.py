"""`policy.stop_payouts_above` is a limit on the open breaks of all cells together."""

from db.gate import holds
from db.postgres.pool import connection_within
from services.database import Database, autocommit

_PATIENCE_SECONDS = 2


async def count_breaks(database: Database, most: int) -> int:
    async with connection_within(database.pool, _PATIENCE_SECONDS) as db:
        return await holds.count_breaks(db, most)


async def recount_breaks(database: Database) -> None:
    """Call it before a transaction that asks the gate. A cell that is down keeps its last count."""
    stop_above = database.settings.policy.stop_payouts_above
    if stop_above is not None and database.other_cells:
        counts = await database.other_cells.count_breaks(stop_above)
        await autocommit(holds.note_breaks_of)(database, counts)
