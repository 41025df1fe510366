"""One bank account receives the payouts of every cell, so each cell has a copy of its lines.

Each line counts in one cell. Its copies in the others are set aside, and so are never matched.
While a cell is down, any line that quotes no payout of the others' may be its own, and waits.
"""

from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date

from db.access import audit
from db.bank import matching, sharing, statements
from db.ledger import calendar as calendar_db
from db.postgres.pool import Db, rolled_back, session
from domain.bank.sharing import Claim, owners, owners_among_some
from domain.cells import describe_down
from services.bank.matching import (
    book_to_accounts,
    match,
    providers_with_connected_accounts,
    unbook,
)
from services.cells import Reached, reach, reach_all
from services.database import Database, transactional

key_if_open = transactional(sharing.key_if_open)
is_copy = transactional(sharing.is_copy)
line_with_key = transactional(sharing.line_with_key)


@asynccontextmanager
async def lines_in_step(database: Database, *, needs_all: bool = True) -> AsyncIterator[Reached]:
    """Yields the databases that have the lines, while nothing else changes any of them."""
    cells = Reached(await reach_all(database), {}) if needs_all else await reach(database)
    async with AsyncExitStack() as locked:
        for each in cells.up if database.cells else ():
            await sharing.lock(await locked.enter_async_context(session(each.url)))
        yield cells


async def match_here(database: Database, *, only_named: bool) -> None:
    async with database.pool.acquire() as db:
        await match(db, await calendar_db.today(db, database.now()), only_named=only_named)


async def match_lines(cells: Reached) -> None:
    """In each cell that is up."""
    waiting_for = await share_out(cells)
    for each in cells.up:
        await match_here(each, only_named=bool(waiting_for))


async def _waiting_for(cells: Reached) -> str | None:
    if cells.down:
        return describe_down(cells.down)
    for each in cells.up:
        for name in (await sharing.files_ahead(each.pool)).values():
            return f"{name} came while a cell was down, and must be read from the bank's folder"
    return None


async def share_out(cells: Reached) -> str | None:
    """Returns why some cell could not lay its claims, if one could not."""
    if not cells.up[0].cells:
        return None
    waiting_for = await _waiting_for(cells)
    counting, claims, fits = [], [], []
    for each in cells.up:
        async with each.pool.acquire() as db, rolled_back(db):
            await statements.lock(db)
            if waiting_for:
                counting.append(await sharing.counting_here(db))
            await sharing.open_all(db)
            await matching.compare(db, await providers_with_connected_accounts(db))
            claims.append(await sharing.claims(db))
            fits.append(await sharing.only_fits(db))
    found, ties = (owners_among_some(claims, counting), set()) if waiting_for else owners(claims)
    for number, each in enumerate(cells.up):
        others = {key: claim for key, claim in claims[number].items() if found.get(key) != number}
        refused = {key: payout for key, payout in fits[number].items() if key in ties}
        async with each.pool.acquire() as db, db.transaction():
            await statements.lock(db)
            if not waiting_for:
                twice = [key for key, claim in others.items() if claim is Claim.DECIDED]
                await _unmatch(db, twice, await calendar_db.today(db, each.now()))
            await sharing.set_aside(db, others, refused)
            await book_to_accounts(db, rules_wait=bool(waiting_for))
    return waiting_for


async def _unmatch(db: Db, keys: Collection[str], today: date) -> None:
    """Cells that were down in turn both match a line, if each has a payout of its id and amount."""
    for line in await sharing.matched_automatically(db, keys):
        connected = await providers_with_connected_accounts(db)
        for payout in await matching.payouts_named(db, connected, str(line.payout)):
            if (payout.connection, payout.payout) == (line.connection, line.payout):
                await matching.release(db, line.id, payout)
                detail = {"line": line.id, "payout": payout.payout, "note": "it was matched there"}
                await audit.write(db, "another cell", "bank.unmatch", detail)
                await unbook(db, line, payout, today)
