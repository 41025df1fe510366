"""Reach payments that have retired to the archive.

A payment is wholly in the database or wholly out of it. Whatever names one brings it back first,
and whatever reads a period has the period's shown to its own transaction. So no other query knows
of retirement.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, date, datetime, timedelta
from typing import Any

from asyncpg import Record
from msgspec import json

from db.archive import findings, retired, totals
from db.archive.retired import BOOKS
from db.archive.totals import Total
from db.delivery import inbox
from db.postgres.pool import Db, RowStream
from domain.delivery.inbox import Origin
from domain.errors import DamagedError
from services.archive.store import ArchiveFiles, open_archive
from services.database import Database
from settings.model import Archive

_ONE_DAY = timedelta(days=1)
_FILES_AT_ONCE = 10


def days_around(start: datetime, end: datetime) -> tuple[date, date]:
    """Those that the span may touch, in any time zone."""
    return start.astimezone(UTC).date() - _ONE_DAY, end.astimezone(UTC).date() + _ONE_DAY


def by_table(
    rows: Iterable[Sequence[Any]], ids: Collection[int] | None = None
) -> dict[str, list[str]]:
    """A file's rows, or only those of some payments."""
    found: dict[str, list[str]] = defaultdict(list)
    for payment_id, table, row in rows:
        if ids is None or payment_id in ids:
            found[table].append(row)
    return found


async def _read(
    store: ArchiveFiles, name: str, ids: set[int]
) -> tuple[dict[str, list[str]], list[tuple[Any, ...]]]:
    """The rows of those payments by table, and the whole file."""
    _, whole = await store.read(name, ("payment", "table", "row"))
    if len((rows := by_table(whole, ids))["payments"]) != len(ids):
        raise DamagedError(f"{name} lacks a payment that retired to it")
    return rows, whole


async def _bring_back(
    db: Db, settings: Archive, files: Sequence[int], only: Collection[int] | None = None
) -> list[int]:
    repeats: list[int] = []
    if files:
        async with open_archive(settings) as store:
            for file_id in files:
                name, held = await retired.contents(db, file_id)
                if ids := await retired.claim(db, held if only is None else only, file_id):
                    rows, whole = await _read(store, name, ids)
                    repeats += await retired.put_back(db, file_id, ids, rows, by_table(whole))
    return repeats


async def recall_these(db: Db, settings: Archive, ids: Collection[int]) -> list[int]:
    return await _bring_back(db, settings, await retired.files_of(db, ids), ids) if ids else []


async def recall(db: Db, settings: Archive, connection: str | None, names: Collection[str]) -> None:
    """Bring back the payments with any of the provider's ids in `names`.

    They, and all others, then stay until the transaction ends.
    """
    await recall_these(db, settings, await retired.named(db, connection, names))


async def recall_for_deliveries(
    db: Db,
    settings: Archive,
    connection: str,
    locked: Sequence[Record],
    named: Mapping[int, Sequence[str]],
) -> list[int]:
    """Delete and return the deliveries that repeat a retired one. Recall what the others name.

    A repeat brings nothing back, or two repeats would each wait to delete the other.
    """
    names = [name for some in named.values() for name in some]
    if not (names and (ids := await retired.named(db, connection, names))):
        return []
    known: set[tuple[str, str]] = set()
    async with open_archive(settings) as store:
        for file_id in await retired.files_of(db, ids):
            name, held = await retired.contents(db, file_id)
            rows = map(json.decode, (await _read(store, name, held))[0]["deliveries"])
            known.update((row["identity"], row["connection"]) for row in rows)
    repeats = {row["id"] for row in locked if (row["identity"], connection) in known}
    await retired.delete_repeats(db, repeats)
    if count := sum(row["id"] in repeats and row["origin"] == Origin.WEBHOOK for row in locked):
        await inbox.count_unstored(db, {(connection, inbox.REDELIVERED): count})
    names = [name for id_, some in named.items() if id_ not in repeats for name in some]
    ids = await retired.named(db, connection, names)
    return [*repeats, *await recall_these(db, settings, ids)]


async def recall_one(db: Db, settings: Archive, name: str, connection: str | None = None) -> None:
    """`name` is any id of a payment, as a person gave it."""
    await recall_these(db, settings, await retired.known_as(db, connection, name))


@asynccontextmanager
async def about_payment(
    database: Database, name: str, connection: str | None = None
) -> AsyncIterator[Db]:
    """A transaction in which that payment, if there is one, is in the database."""
    async with database.transaction() as db:
        await recall_one(db, database.settings.archive, name, connection)
        yield db


async def recall_by_reference(db: Db, settings: Archive, reference: str, most: int) -> None:
    ids = await retired.named(db, None, [retired.REFERENCE + reference.replace("\0", "")], most)
    await recall_these(db, settings, ids)


async def recall_all(
    db: Db,
    settings: Archive,
    *,
    connection: str | None = None,
    merchant: str | None = None,
    periods: Collection[tuple[date, date]] = ((date.min, date.max),),
) -> None:
    """Bring back every payment that fits all that is given, with the others of its file."""
    await retired.keep_in_place(db, connection)
    files = await retired.files(db, connection=connection, merchant=merchant, periods=periods)
    await _bring_back(db, settings, files)


async def recall_with(
    db: Db, settings: Archive, what: Total, connection: str, name: str | None = None
) -> None:
    """Bring back the payments of every file that has such a total."""
    await retired.keep_in_place(db, connection)
    await _bring_back(db, settings, await totals.files_with(db, what, connection, name))


async def recall_of_findings(db: Db, settings: Archive, finding_ids: Collection[int]) -> None:
    await retired.keep_in_place(db, None)
    await recall_these(db, settings, await findings.payments_of(db, finding_ids))


async def recall_batch(db: Db, settings: Archive, settlement_id: int) -> None:
    """A batch that was paid is due again if the bank returns its payout."""
    await retired.keep_in_place(db, None)
    if await retired.through(db):
        await _bring_back(db, settings, await retired.files_of_batch(db, settlement_id))


async def show_from(
    db: Db, store: ArchiveFiles, files: Sequence[int], tables: Collection[str]
) -> None:
    """Until the transaction ends, those tables can only be read, and have those files' rows too.

    Unless the transaction is a snapshot, call `keep_in_place` before choosing the files.
    """
    if not files:
        return
    await retired.cover(db, tables)
    for file_id in files:
        await _show_file(db, store, file_id, tables)
    await retired.analyze_shown(db, tables)


async def show_chains(db: Db, store: ArchiveFiles, tables: Collection[str]) -> list[int]:
    """`show_from` every file, to check the ledger. `tables` include journals and entries.

    The months' files stand in for a damaged one. They have no positions, so this returns the
    payments of which only the entries are shown.
    """
    only_entries: list[int] = []
    damaged = []
    if not (files := await retired.files(db)):
        return only_entries
    await retired.cover(db, tables)
    for file_id in files:
        try:
            await _show_file(db, store, file_id, tables)
        except DamagedError:
            name, ids = await retired.contents(db, file_id)
            if not await store.damaged([name]):
                raise  # the file is whole, so it is the database that is wrong
            damaged.append((file_id, ids))
    for file_id, ids in damaged:  # last, since any file may have a journal that names no payment
        journals = await retired.journals_in(db, file_id)
        for month in await retired.months_of(db, file_id):
            _, rows = await store.read(month, retired.MONTH_COLUMNS, journals)
            await retired.add_shown_from_month(db, rows)
        only_entries += ids
    await retired.analyze_shown(db, tables)
    return only_entries


async def _show_file(db: Db, store: ArchiveFiles, file_id: int, tables: Collection[str]) -> None:
    if lacking := await retired.note_shown(db, file_id, tables):
        name, ids = await retired.contents(db, file_id)
        rows = (await _read(store, name, ids))[0] if ids else {}
        for table in lacking:
            await retired.add_shown(db, table, rows.get(table, ()))


async def show(db: Db, settings: Archive, files: Sequence[int], tables: Collection[str]) -> None:
    """`show_from` the configured store, which is opened only if there are files."""
    if files:
        async with open_archive(settings) as store:
            await show_from(db, store, files, tables)


async def show_all(db: Db, settings: Archive, tables: Collection[str]) -> None:
    """For a snapshot that checks everything. It can then write nothing."""
    await show(db, settings, await retired.files(db), tables)
    await db.execute("SET TRANSACTION READ ONLY")


async def show_days(
    db: Db,
    settings: Archive,
    *periods: tuple[date, date],
    connection: str | None = None,
    tables: Collection[str] = BOOKS,
) -> None:
    """Show every payment that began, or has an entry or a report's row, in one of the periods."""
    files = await retired.files(db, connection=connection, periods=periods)
    await show(db, settings, files, tables)


async def show_named(db: Db, settings: Archive, connection: str, refs: Collection[str]) -> None:
    if refs:
        ids = await retired.named(db, connection, refs)
        await show(db, settings, await retired.files_of(db, ids), BOOKS)


async def newest_first(
    db: Db,
    settings: Archive,
    tables: Collection[str],
    files: Sequence[Record],
    listing: Callable[[int | None, int | None, int], RowStream],
    before: int | None,
    limit: int | None,
) -> RowStream:
    """A list that reads those tables, for which `totals.newest_files` are read as it reaches them.

    `listing` takes the id that its rows are before, their limit, and their least id. Needs a
    snapshot.
    """
    while True:
        since = files[0]["beyond"] if files else 0
        async for row in listing(before, limit, since):
            limit = limit and limit - 1
            yield row
        if limit == 0 or not files:
            return
        before = min(since, before or since)
        some, files = files[:_FILES_AT_ONCE], files[_FILES_AT_ONCE:]
        await show(db, settings, [each["id"] for each in some], tables)
