"""Move delivery bodies to the archive, still encrypted, and fetch them when they are needed."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from datetime import timedelta

from asyncpg import Record

from db.archive import bodies as bodies_db, contents
from db.delivery import inbox
from db.postgres.pool import Db
from domain.archive import BODIES
from domain.errors import DamagedError
from services.archive.store import ArchiveFiles, open_archive
from settings.model import Archive

# A file is read whole, so these bound the memory of whoever reads it.
_MOST_IN_A_FILE = 10_000
_MOST_BYTES = 16 * 2**20
_PUT_BACK_AT_ONCE = 200
# Each partition costs every query a little planning, so there are few.
_PARTITIONS_KEPT = 3
_SHORTEST_SPAN, _LONGEST_SPAN = timedelta(days=2), timedelta(days=366)
_SMALLEST_PARTITION = 10_000
_NO_END = 2**63 - 1


async def archive_bodies_older_than(db: Db, store: ArchiveFiles, retention: timedelta) -> int:
    """Returns how many bodies were written to the archive.

    A partition is dropped once all of it is past retention. Bodies in the default partition are
    deleted one by one, and so are those of a partition that has been slow to fill.
    """
    span = min(max(retention / _PARTITIONS_KEPT, _SHORTEST_SPAN), _LONGEST_SPAN)
    await _make_room(db, span)
    due = await bodies_db.last_older_than(db, retention)
    moved = start = 0
    for each in await bodies_db.partitions(db):
        moved += await _write(db, store, retention, range(start, each["first"]), delete=True)
        ids, start = range(each["first"], each["beyond"]), each["beyond"]
        if ids[-1] <= due:
            moved += await _write(db, store, retention, ids, delete=False)
            await bodies_db.drop_partition(db, each)
        elif ids[0] <= due:
            overdue = retention + min(span, retention)
            moved += await _write(db, store, overdue, ids, delete=True)
    return moved + await _write(db, store, retention, range(start, _NO_END), delete=True)


async def _make_room(db: Db, span: timedelta) -> None:
    """Add a partition for as many bodies as the last `span` brought, before the last is full."""
    newest, partitions = await inbox.newest_id(db), await bodies_db.partitions(db)
    size = newest - await bodies_db.last_older_than(db, span)
    room = partitions[-1]["beyond"] - newest if partitions else 0
    if size >= _SMALLEST_PARTITION and room <= size // 2:
        await bodies_db.add_partition(db, size)


async def _write(db: Db, store: ArchiveFiles, age: timedelta, ids: range, *, delete: bool) -> int:
    async def whole(rows: list[Record]) -> AsyncIterator[list[Record]]:
        yield rows

    written = 0
    while ids and (
        rows := await bodies_db.past_retention(db, age, ids, _MOST_IN_A_FILE, _MOST_BYTES)
    ):
        held = [row["delivery"] for row in rows]
        file = await store.write(f"{BODIES}{held[0]:012}-{held[-1]:012}", {}, whole(rows))
        async with db.transaction():
            file_id = await contents.add_file(db, file.name, None, file.rows, file.size)
            written += await bodies_db.note_archived(db, held, file_id, delete=delete)
        ids = range(held[-1] + 1, ids.stop)
    return written


class ArchivedBodies(AsyncExitStack):
    """Reads archived bodies. It opens the store only when a body turns out to be there."""

    def __init__(self, settings: Archive) -> None:
        super().__init__()
        self._settings = settings
        self._store: ArchiveFiles | None = None
        self._name, self._file = "", dict[int, bytes]()

    async def read(self, db: Db, ids: Sequence[int]) -> dict[int, bytes]:
        """The bodies of those deliveries that were archived. The others are left out."""
        found: dict[int, bytes] = {}
        for name, held in await bodies_db.files_of(db, ids) if ids else ():
            if name != self._name:
                if self._store is None:
                    self._store = await self.enter_async_context(open_archive(self._settings))
                _, rows = await self._store.read(name, ("delivery", "body"))
                self._name, self._file = name, dict(rows)
            if lacking := set(held) - self._file.keys():
                raise DamagedError(f"{name} lacks the body of delivery {min(lacking)}")
            found |= {each: self._file[each] for each in held}
        return found


async def bring_back(db: Db, settings: Archive) -> None:
    """Put back the bodies of redriven deliveries, in the transaction that redrives them."""
    async with ArchivedBodies(settings) as archived:
        while ids := await bodies_db.wanted_back(db, _PUT_BACK_AT_ONCE):
            if not (bodies := await archived.read(db, ids)):
                raise DamagedError(f"no file is known to hold the body of delivery {ids[0]}")
            await bodies_db.put_back(db, bodies)
