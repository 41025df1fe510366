"""One bank account receives the payouts of every cell, so each cell has a copy of its lines.

Each line counts in one cell. Its copies in the others are set aside, and so are never matched.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from db.bank import matching, sharing, statements
from db.ledger import calendar as calendar_db
from db.postgres.pool import rolled_back, session
from domain.bank.sharing import owners
from services.bank.matching import book_to_accounts, match, providers_with_connected_accounts
from services.cells import reach_all
from services.database import Database, transactional

key_if_open = transactional(sharing.key_if_open)
is_copy = transactional(sharing.is_copy)
line_with_key = transactional(sharing.line_with_key)


@asynccontextmanager
async def lines_in_step(database: Database) -> AsyncIterator[Sequence[Database]]:
    """Yields every database that has the lines, while nothing else changes any of them."""
    if not database.cells:
        yield [database]
        return
    cells = await reach_all(database)
    async with session(cells[0].url) as db:
        await sharing.lock(db)
        yield cells


async def match_here(database: Database) -> None:
    async with database.pool.acquire() as db:
        await match(db, await calendar_db.today(db, database.now()))


async def match_lines(database: Database) -> None:
    """In every cell. Call it in `lines_in_step`."""
    await share_out(database)
    for each in database.cells or [database]:
        await match_here(each)


async def share_out(database: Database) -> None:
    """Call it in `lines_in_step`. Without cells it does nothing."""
    claims, fits = [], []
    for each in database.cells:
        async with each.pool.acquire() as db, rolled_back(db):
            await statements.lock(db)
            await sharing.open_all(db)
            await matching.compare(db, await providers_with_connected_accounts(db))
            claims.append(await sharing.claims(db))
            fits.append(await sharing.only_fits(db))
    found, ties = owners(claims)
    for number, each in enumerate(database.cells):
        others = [key for key, owner in found.items() if owner != number]
        refused = {key: payout for key, payout in fits[number].items() if key in ties}
        async with each.pool.acquire() as db, db.transaction():
            await statements.lock(db)
            await sharing.set_aside(db, others, refused)
            await book_to_accounts(db)
