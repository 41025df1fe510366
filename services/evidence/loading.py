"""Load a report's rows. A thread reads the next run of them while Postgres stores the last."""

from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress

from db.evidence import merging
from db.evidence.bulk import AlreadyStoredError, Loader, Run, new_rows
from db.postgres.pool import Db
from domain.errors import BadInputError
from domain.evidence.reports import Source
from providers.files.report import Report
from services.read_ahead import read_ahead

# Longer runs are quicker to index. The first are short, so that Postgres has work at once.
_FIRST_RUN_BYTES = 4 * 2**20
_LONGEST_RUN_BYTES = 32 * 2**20


async def load(
    db: Db, connection: str, import_id: int, report: Report, on_rows: Callable[[int], None]
) -> tuple[merging.Merged, list[str]]:
    """Most files hold only new rows, and go straight into their table.

    One that repeats a key, its own or a stored one, is read again and merged row by row.
    Also returns the keys of its first rows.
    """
    counted = 0

    async def copy(table: str | None) -> Loader:
        nonlocal counted
        loader = await Loader.begin(db, connection, report.source, import_id, table)
        async with aclosing(read_ahead(_runs(report, loader))) as runs:
            async for run in runs:
                await loader.copy(run)
                on_rows(max(0, loader.rows - counted))
                counted = max(counted, loader.rows)
        return loader

    is_settlement = report.source is Source.SETTLEMENT
    if not (report.may_omit_ids or (is_settlement and await merging.has_unnamed(db, connection))):
        with suppress(AlreadyStoredError):
            async with new_rows(db, report.source, import_id) as table:
                loader = await copy(table)
            return await loader.finish(), loader.first_keys
    loader = await copy(None)
    if report.unique_keys and await merging.any_key_repeats(db):
        if key := await merging.key_of_different_rows(db):
            raise BadInputError(
                f"{report.name}: the id {key!r} is on rows of different types, times or payments; "
                "give each row an id of its own"
            )
        await merging.sum_each_key_once(db)
    if report.may_omit_ids:
        await merging.name_staged_rows(db, connection)
    merged = await merging.merge_staged(
        db, connection, report.source, import_id, report.corrects, unique_keys=report.unique_keys
    )
    return merged, loader.first_keys


def _runs(report: Report, loader: Loader) -> Iterator[Run]:
    run, size = loader.new_run(), _FIRST_RUN_BYTES
    for batch in report.batches():
        run.add(batch)
        if not loader.gains_by_sorting:
            yield run
            run = loader.new_run()
        elif run.size >= size:
            yield run.sorted()
            run, size = loader.new_run(), min(size * 3 // 2, _LONGEST_RUN_BYTES)
    if run.size:
        yield run.sorted()
