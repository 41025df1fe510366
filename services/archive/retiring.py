"""Move the settled payments of old, archived months out of the database."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import date
from typing import Any

from asyncpg import LockNotAvailableError

from db.accounting import proof_of_cash, proved_months
from db.archive import contents, retiring
from db.delivery import connections
from db.ledger import calendar
from db.operations import metrics
from db.postgres.pool import Db
from domain.archive import PAYMENTS
from domain.errors import BadInputError
from domain.ledger.calendar import end_of_previous_month
from providers.base import adapter_class
from services import fees
from services.archive.store import ArchiveFiles
from services.database import Database

# A file is read whole to bring one payment back, and its connection waits while it is deleted.
_MOST_IN_A_FILE = 1000
_FORGOTTEN_AT_ONCE = 10_000
_TRIES = 30
_PAUSE_SECONDS = 2


class _ChangedError(Exception):
    """The payments are no longer as their file has them."""


async def retire_payments(db: Db, store: ArchiveFiles, database: Database) -> int:
    """Needs the archive's lock, and an anchor of the ledger as it is. Returns how many retired."""
    keep_for = database.settings.archive.keep_payments_for
    archived = await retiring.archived_through(db)
    if keep_for is None or archived is None:
        return 0
    await retiring.allow(db, keep_for)
    if not await retiring.is_allowed(db, keep_for):
        raise BadInputError(
            "no payment left the database: its owner must agree to archive.keep_payments_for. "
            "Run `tallygate migrate` as the owner, or restart `tallygate up`."
        )
    last = min(archived, end_of_previous_month(await calendar.today(db, database.now() - keep_for)))
    for _ in range(2):  # the first marks how far the second may count
        async with db.transaction():
            await metrics.advance_tallies(db)
    while await retiring.forget_ignored(db, last, _FORGOTTEN_AT_ONCE):
        pass
    return sum(
        [
            await _of_connection(db, store, database, name, last)
            for name in await proof_of_cash.connections(db)
        ]
    )


async def _of_connection(
    db: Db, store: ArchiveFiles, database: Database, name: str, last: date
) -> int:
    async with db.transaction(isolation="repeatable_read"):
        adapter = adapter_class((await connections.state(db, name))["provider"])
        staying = await proved_months.open_payments(db, name, last)
        staying.update(await fees.overcharged(db, database, name, last))
        await retiring.plan(
            db, name, last, staying, own_account_only=adapter.has_connected_accounts
        )
    count = after = 0
    while planned := await retiring.planned(db, after, _MOST_IN_A_FILE):
        after = planned[-1]
        try:
            count += await _retire(db, store, database, name, last, planned)
        except _ChangedError:
            continue  # they wait for the next run
        except LockNotAvailableError:
            break  # as during a long import
    return count


async def _retire(
    db: Db,
    store: ArchiveFiles,
    database: Database,
    connection: str,
    last: date,
    planned: Sequence[int],
) -> int:
    async with db.transaction(isolation="repeatable_read"):
        if not (ids := await retiring.may_retire(db, connection, last, planned)):
            return 0
        rows = await retiring.rows_of(db, ids)

    async def whole() -> AsyncIterator[list[dict[str, Any]]]:
        yield [{"payment": payment, "table": table, "row": row} for payment, table, row in rows]

    permit = await retiring.permit(db, database.keyring)
    about = {"connection": connection}
    file = await store.write(f"{PAYMENTS}{ids[0]:012}-{ids[-1]:012}", about, whole())
    for tries_left in reversed(range(_TRIES)):
        try:
            async with db.transaction():
                await retiring.lock(db, connection)
                if await retiring.may_retire(db, connection, last, ids) != ids:
                    raise _ChangedError
                file_id = await contents.add_file(db, file.name, None, len(ids), file.size)
                await retiring.note_retired(db, connection, ids, file_id)
                if await retiring.remove(db, ids, permit) != rows:
                    raise _ChangedError
            break
        except LockNotAvailableError:
            if not tries_left:
                raise
            await asyncio.sleep(_PAUSE_SECONDS)
    return len(ids)
