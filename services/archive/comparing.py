"""How a run reaches retired payments. It passes over the files that were given up as lost."""

from collections.abc import Collection
from datetime import date

from db.archive import findings, retired
from db.postgres.pool import Db
from services.archive.anchors import lost_files
from services.archive.retired import recall_these, show
from services.archive.store import open_archive
from services.database import Database
from settings.model import Archive


async def _not_lost(db: Db, settings: Archive, files: list[int]) -> list[int]:
    if not files:
        return []
    async with open_archive(settings) as store:
        lost = await lost_files(db, store)
    return [id_ for id_ in files if not lost or (await retired.contents(db, id_))[0] not in lost]


async def show_to_compare(
    snapshot: Db, settings: Archive, files: list[int], tables: Collection[str]
) -> list[int]:
    """Returns the files that are shown."""
    await show(snapshot, settings, files := await _not_lost(snapshot, settings, files), tables)
    return files


async def show_days_to_prove(
    db: Db, settings: Archive, connection: str, days: Collection[date], tables: Collection[str]
) -> list[date]:
    """Returns those of the days that cannot be proved, since a lost file has some of their rows."""
    files = await retired.files(db, connection=connection, periods=[(day, day) for day in days])
    lost = set(files).difference(await show_to_compare(db, settings, files, tables))
    return await retired.days_in(db, lost, days) if lost else []


async def recallable(
    db: Db, settings: Archive, ids: Collection[int], shown: Collection[int] = ()
) -> list[int]:
    """Those of the payments whose files are neither lost nor `shown`."""
    if not ids:
        return []
    files = [id_ for id_ in await retired.files_of(db, ids) if id_ not in shown]
    return await retired.in_files(db, ids, await _not_lost(db, settings, files))


async def recall_to_compare(db: Db, settings: Archive, ids: Collection[int]) -> bool:
    """Returns whether any could come back."""
    await recall_these(db, settings, ids := await recallable(db, settings, ids))
    return bool(ids)


async def recall_unsettled(database: Database) -> None:
    """Bring back the payments that a run has found fault with, while they were only shown to it."""
    if await retired.through(database.pool):
        async with database.transaction() as db:
            await recall_to_compare(db, database.settings.archive, await findings.unsettled(db))
