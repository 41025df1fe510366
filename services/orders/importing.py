"""Take in orders from a file, or from the user's own database."""

import asyncio
import csv
import re
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from db.access import audit
from db.ledger import calendar as calendar_db
from db.orders import bulk, periods, query as query_db, statements
from db.orders.statements import Merged
from db.postgres.pool import Db
from domain.errors import BadInputError
from domain.evidence.coverage import covered_periods
from domain.evidence.files import ReadOptions
from domain.orders.records import Feed
from providers.files.limits import MAX_ID_BYTES
from providers.files.mapping import ColumnMapping
from providers.orders.files import (
    STANDARD_COLUMNS,
    OrderFile,
    mapping_if_standard,
    standard_mapping,
)
from providers.orders.mapping import ORDERS
from services.archive.orders import any_retired, recall_for_stated
from services.database import Database
from services.evidence import mappings
from services.evidence.digests import file_digest
from services.read_ahead import read_ahead

KINDS = (ORDERS.name,)


@dataclass
class ImportedOrders:
    file: str
    rows: int
    new: int
    restated: int
    covers_from: datetime | None
    covers_to: datetime | None


async def find_mapping(
    database: Database, path: Path, options: ReadOptions, given: str | Path | None
) -> ColumnMapping | None:
    """The one that is given, else a saved one with this header, else that of our own columns."""
    chosen = await mappings.choose(database, path, options, given, KINDS)
    return chosen or await asyncio.to_thread(mapping_if_standard, path, options)


async def open_file(
    database: Database, path: Path, options: ReadOptions, mapping: ColumnMapping
) -> OrderFile:
    zone = database.settings.books.timezone
    return await asyncio.to_thread(OrderFile, path, options, mapping, zone)


async def import_file(
    database: Database,
    file: OrderFile,
    *,
    actor: str,
    days: tuple[date, date] | None = None,
    on_rows: Callable[[int], None] = lambda count: None,
) -> ImportedOrders:
    """All of its orders, or none. `days` are the first and the last that it covers."""
    now = database.now()
    async with database.transaction() as db:
        merged, digest = await asyncio.gather(
            _store(database, db, file, on_rows), file_digest(file.path)
        )
        start = end = None
        if days:
            start, end = (await calendar_db.load(db)).span_of(*days)
            end = max(start, min(end, now))
        elif file.last_created:
            stored = await periods.covered(db, Feed.FILE)
            (period,) = covered_periods(
                file.periods, {"": min(file.last_created, now)}, stored, now
            )
            start, end = period.start, period.end
        # The same orders again make the source no less overdue.
        earlier = None if any(merged) or days else await periods.last_received(db)
        await periods.add(db, Feed.FILE, start, end, earlier or now)
        imported = ImportedOrders(file.name, file.rows, *merged, start, end)
        await audit.write(db, actor, "orders.import", vars(imported) | {"sha256": digest})
    return imported


async def _store(
    database: Database, db: Db, file: OrderFile, on_rows: Callable[[int], None]
) -> Merged:
    def encoded() -> Iterator[memoryview]:
        for batch in file.batches():
            yield bulk.encode(batch)
            on_rows(batch.num_rows)

    recall = None
    if await any_retired(db):
        recall = partial(recall_for_stated, db, database.settings.archive)
    elif not await statements.any_stored(db):
        with suppress(bulk.RepeatedOrderError):
            async with aclosing(read_ahead(encoded())) as pieces:
                return await bulk.copy_new(
                    db,
                    pieces,
                    names_payments=file.names_payments,
                    has_references=file.has_references,
                )
    async with aclosing(read_ahead(encoded())) as pieces:
        return await bulk.copy_and_merge(db, pieces, recall)


async def read_query(database: Database, *, full: bool) -> None:
    """Unless `full`, only the rows whose `updated_at` is near or past the latest that was seen."""
    settings, now = database.settings.orders, database.now()
    if settings.database_url is None or settings.query is None:
        return
    url = settings.database_url.get_secret_value()
    asked = (settings.query, settings.timezone, sorted(settings.statuses.items()))
    digest = sha256(repr((url.rpartition("@")[2], asked)).encode()).hexdigest()
    progress = await periods.query_progress(database.pool)
    seen = progress["read_through"] if progress and progress["query_digest"] == digest else None
    with TemporaryDirectory() as folder:
        path = Path(folder, "orders.query")
        header = await query_db.export(
            url,
            settings.query,
            path,
            required=STANDARD_COLUMNS,
            optional=tuple(name for name in ORDERS.fields if name not in STANDARD_COLUMNS),
            changed_since=seen - settings.lookback if seen and not full else None,
            zone=settings.timezone,
            timeout=settings.query_timeout,
        )
        options = ReadOptions(settings.timezone, decimal=".", encoding="utf-8")
        try:
            file = await open_file(
                database, path, options, standard_mapping(header, dict(settings.statuses))
            )
            async with database.transaction() as db:
                await _store(database, db, file, lambda count: None)
                # The database has every order that was made until now.
                start = file.periods[0].start if file.periods else None
                await periods.add(db, Feed.QUERY, start, now, now)
                latest = max(filter(None, [seen, file.last_updated]), default=None)
                await periods.save_query_progress(db, digest, latest and min(latest, now))
        except BadInputError as error:
            raise BadInputError(await asyncio.to_thread(_about_query, str(error), path)) from None


def _about_query(message: str, path: Path) -> str:
    """The user never sees the file of a query's rows, so a row goes by its order's id."""
    if row := re.match(rf"{re.escape(str(path))}, (row (\d+))", message):
        with suppress(csv.Error), path.open(encoding="utf-8", newline="") as file:
            order_id, *_ = next(islice(csv.reader(file), int(row[2]) - 1, None), [""])
            if order_id:
                message = message.replace(row[1], f"order {order_id[:MAX_ID_BYTES]!r}", 1)
    return message.replace(str(path), path.name).replace("[words.status]", "[orders.statuses]")
