"""One cell's steps in sharing the bank's lines. cells/bank.py takes each cell through them."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from datetime import date
from typing import NamedTuple

from db.access import audit
from db.bank import matching, sharing, statements
from db.ledger import calendar as calendar_db
from db.postgres.pool import Db, rolled_back, session
from domain.bank.sharing import Claim
from services.bank.matching import book_to_accounts, providers_with_connected_accounts, unbook
from services.database import Database, autocommit, transactional

files_ahead = autocommit(sharing.files_ahead)
note_everywhere = autocommit(sharing.note_everywhere)
key_if_open = transactional(sharing.key_if_open)
is_copy = transactional(sharing.is_copy)
line_with_key = transactional(sharing.line_with_key)


class Claims(NamedTuple):
    """Lines go by their keys."""

    strengths: dict[str, Claim]
    only_fits: dict[str, str]  # the payout that a line would be matched to by its amount alone
    counting: set[str]  # the lines that have counted here so far


@asynccontextmanager
async def lines_locked(database: Database) -> AsyncIterator[None]:
    async with session(database.url) as db:
        await sharing.lock(db)
        yield


async def lay_claims(database: Database) -> Claims:
    """It changes nothing."""
    async with database.pool.acquire() as db, rolled_back(db):
        await statements.lock(db)
        counting = await sharing.counting_here(db)
        await sharing.open_all(db)
        await matching.compare(db, await providers_with_connected_accounts(db))
        return Claims(await sharing.claims(db), await sharing.only_fits(db), counting)


async def give_up(
    database: Database, lost: Mapping[str, Claim], tied: dict[str, str], *, is_whole: bool
) -> None:
    """Set aside the `lost` lines, and rule out the `tied` matches, which a person must decide."""
    async with database.transaction() as db:
        await statements.lock(db)
        if is_whole:
            twice = [key for key, claim in lost.items() if claim is Claim.DECIDED]
            await _unmatch(db, twice, await calendar_db.today(db, database.now()))
        await sharing.set_aside(db, lost, tied)
        await book_to_accounts(db, rules_wait=not is_whole)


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
