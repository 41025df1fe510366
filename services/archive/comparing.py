"""Show the retired payments to a run that compares everything."""

from collections.abc import Collection

from db.archive import retired
from db.postgres.pool import Db
from services.archive.anchors import check_anchors, list_anchors
from services.archive.retired import show_from
from services.archive.store import open_archive
from services.database import Database


async def show_to_compare(
    database: Database, snapshot: Db, files: list[int], tables: Collection[str]
) -> list[int]:
    """Returns the files that are shown: all but those that a person has given up as lost."""
    if not files:
        return []
    async with open_archive(database.settings.archive) as store:
        async with database.pool.acquire() as db:
            lost = (await check_anchors(db, store, await list_anchors(db, store), every=False)).lost
        if lost:
            files = [id_ for id_ in files if (await retired.contents(snapshot, id_))[0] not in lost]
        await show_from(snapshot, store, files, tables)
    return files
