"""Write each closed month's entries to the archive."""

from collections.abc import AsyncIterator
from datetime import date
from itertools import count

from asyncpg import Record

from db.archive import contents, retired
from db.postgres.pool import Db
from domain.archive import MONTHS, account_title
from domain.errors import DamagedError
from domain.ledger.journals import Journal, Posting, link
from services.accounting.month_end import accounts_unlike_close
from services.archive.retired import show_from
from services.archive.store import ArchiveFiles

_PAGE = 10_000
_PAGES_IN_A_FILE = 200  # far below the 5 GB that S3 takes in one request


async def archive_months(db: Db, store: ArchiveFiles) -> list[str]:
    """Returns the months written. A month is recorded with all of its files, or not at all."""
    written = []
    for closed in await contents.months_due(db):
        # A written file cannot be removed, so the whole month is checked first, in one snapshot.
        async with db.transaction(isolation="repeatable_read"):
            if closed["month"] <= (await retired.through(db) or date.min):  # its file was lost
                await show_from(db, store, await retired.files(db), retired.LEDGER)
            if fault := await _fault_in(db, closed["month"]):
                raise DamagedError(
                    f"nothing of {closed['month']:%Y-%m} or later was archived, and no anchor was "
                    f"written: {fault}. Run `tallygate ledger verify`."
                )
            written.append(await _write_month(db, store, closed))
    return written


async def _fault_in(db: Db, month: date) -> str | None:
    async for page in contents.entries_of(db, month, _PAGE):
        for row in page:
            if row["hash"] != _hash_of(row):
                entry = f"entry {row['seq']}, of journal {row['journal']}"
                return f"{account_title(*row[:4])}: {entry}, does not have its hash"
    if unlike := await accounts_unlike_close(db, month):
        return f"{account_title(*unlike[0])}: its entries do not add up to what was closed"
    return None


def _hash_of(row: Record) -> bytes:
    journal = Journal(
        row["merchant"], row["effective_on"], [], row["payment"], row["delivery"], row["memo"]
    )
    entry = Posting(row["line"], row["account"], row["scope"], row["currency"], row["amount"])
    return link(row["previous_hash"], row["seq"], row["journal"], journal, entry)


async def _write_month(db: Db, store: ArchiveFiles, closed: Record) -> str:
    month: str = closed["month"].isoformat()[:7]
    pages = contents.entries_of(db, closed["month"], _PAGE)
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
        file = await store.write(f"{MONTHS}{month}-{part:03}", about, one_file())
        await contents.add_file(db, file.name, closed["month"], file.rows, file.size)
        if page is None:
            break
    return month
