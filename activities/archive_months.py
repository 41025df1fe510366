"""Write each closed month's entries to the archive."""

from collections.abc import AsyncIterator
from itertools import count

from asyncpg import Record

from activities.archive_store import Shelf
from db import archive
from db.pool import Db
from domain.archive import MONTHS

_PAGE = 10_000
_PAGES_IN_A_FILE = 200  # far below the 5 GB that S3 takes in one request


async def archive_months(db: Db, shelf: Shelf) -> list[str]:
    """Returns those that it wrote. A month is recorded with all of its files, or not at all."""
    written = []
    for closed in await archive.months_due(db):
        async with db.transaction():
            written.append(await _write_month(db, shelf, closed))
    return written


async def _write_month(db: Db, shelf: Shelf, closed: Record) -> str:
    month: str = closed["month"].isoformat()[:7]
    pages = archive.entries_of(db, closed["month"], _PAGE)
    page = await anext(pages, None)

    async def one_file() -> AsyncIterator[list[Record]]:
        nonlocal page
        for _ in range(_PAGES_IN_A_FILE):
            if page is None:
                return
            yield page
            page = await anext(pages, None)

    for part in count(1):
        about = {**closed, "month": month, "part": part}
        file = await shelf.write(f"{MONTHS}{month}-{part:03}", about, one_file())
        await archive.add_file(db, file.name, closed["month"], file.rows, file.size)
        if page is None:
            break
    return month
