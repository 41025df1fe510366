"""The nightly archive: closed months, an anchor, and then old bodies and payments."""

from contextlib import suppress

from db.archive import contents
from db.postgres.pool import UNAVAILABLE, Db, session
from domain.archive import Archived
from domain.errors import BadInputError, DamagedError, UnreachableError
from services.archive.anchors import check_anchors, files_expected, list_anchors, write_anchor
from services.archive.bodies import archive_bodies_older_than
from services.archive.months import archive_months
from services.archive.retiring import retire_payments
from services.archive.store import open_archive
from services.database import Database
from services.statistics import refresh_statistics

_IF_RESTORED = "If the database was restored or moved, see `tallygate restore accept`."


def describe_failure(error: Exception) -> str:
    """Only our own messages are safe to keep. Another error's may quote stored data."""
    is_safe = isinstance(error, BadInputError | UnreachableError)
    return str(error) if is_safe else type(error).__name__


async def run_archive(database: Database, *, removing: bool = True) -> Archived:
    """Each step is recorded only once its file has been read back, so any can be cut short."""
    if database.settings.archive.store is None:
        raise BadInputError("no archive is configured: set archive.store")
    await refresh_statistics(database)
    async with session(database.url) as db:
        await contents.lock_archive(db)
        try:
            done = await _run(db, database, removing=removing)
        except Exception as error:
            with suppress(*UNAVAILABLE):
                await contents.note_outcome(db, describe_failure(error))
            raise
        await contents.note_outcome(db, None)
    return done


async def _run(db: Db, database: Database, *, removing: bool) -> Archived:
    settings = database.settings.archive
    async with open_archive(settings) as store:
        listed = await list_anchors(db, store)
        checked = await check_anchors(db, store, listed, every=False)
        if checked.faults:
            fault = next(iter(checked.faults.values()))
            advice = "" if checked.is_foreign else f" Run `tallygate ledger verify`. {_IF_RESTORED}"
            raise DamagedError(f"nothing was archived: {fault}.{advice}")
        newest = checked.newest
        if newest and newest.database != (await contents.identity(db))[1]:
            why = "the last anchor was written from another copy of this database"
            raise DamagedError(f"nothing was archived: {why}. {_IF_RESTORED}")
        done = Archived(listed.last, await archive_months(db, store), locked=await store.locks())
        heads, now = await contents.heads(db), (await contents.state(db))["now"]
        today = (now.date(), await contents.month_files(db), heads)
        if newest and today == (newest.at.date(), newest.months, checked.newest_heads):
            # Nothing has changed. But the run that wrote it may have died before recording it.
            await contents.note_anchor(db, done.anchor)
        else:
            done.anchor += 1
            await write_anchor(db, store, done.anchor, heads, checked.lost)
        # A body's only copy would be in the store, so none is moved while the store lacks files.
        if missing := await store.missing(await files_expected(db, checked)):
            raise DamagedError(
                f"the archive lacks {len(missing):,} file(s), first {missing[0]}. Anchor "
                f"{done.anchor} is written, but no body left the database. Put back what is "
                "missing or, if it is lost for good, see `tallygate restore accept`."
            )
        if removing:
            done.bodies = await archive_bodies_older_than(db, store, settings.keep_bodies_for)
            done.payments = await retire_payments(db, store, database)
    return done
