"""Inspect or import any file: a provider's report, or a bank's.

Readers are imported when they are needed, since pyarrow is slow to load and large.
"""

import asyncio
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from domain.errors import BadInputError
from domain.evidence.files import Imported, ReadOptions
from providers.bank.formats import BankFile, inspect_bank_file, open_bank_file, open_export
from providers.files.layout import UnknownFormatError
from providers.files.mapping import ColumnMapping

if TYPE_CHECKING:
    from providers.files.report import Report
    from providers.files.suggestion import Suggestion
    from providers.orders.files import OrderFile
    from services.runtime import Runtime

KINDS = ("bank", "settlement", "payments", "orders")  # a mapping that names none is of the first
Opened: TypeAlias = "BankFile | Report | OrderFile"


class NeedsMappingError(BadInputError):
    """The file is a table that we could read, once a person confirms what its columns hold."""

    def __init__(self, path: Path, suggestion: "Suggestion") -> None:
        self.suggestion = suggestion
        lacks = f"\nIt is not complete: {suggestion.lacks}." if suggestion.lacks else ""
        super().__init__(
            f"{path}: has the header of no known report or saved mapping. This mapping may fit:"
            f"\n\n{suggestion.mapping.as_toml()}{lacks}\n"
            f"Try it with `tallygate mappings suggest {shlex.quote(str(path))}`."
        )


def open_file(
    path: Path,
    options: ReadOptions,
    given: ColumnMapping | None = None,
    saved: Mapping[str, ColumnMapping] | None = None,
) -> Opened:
    """By its own format, the mapping that is given, a saved one, or a header that we know."""
    if bank_file := open_bank_file(path, options):
        return bank_file
    from providers.files.mapped import recognise
    from providers.files.suggestion import suggest
    from providers.formats import open_report
    from providers.orders.files import mapping_if_standard

    if given:
        return _open_as_given(path, options, given)
    if mapping := recognise(path, options, saved or {}):
        return _open_mapped(path, options, mapping, is_chosen=False)
    try:
        return open_report(path, options)
    except UnknownFormatError:
        if standard := mapping_if_standard(path, options):
            return _open_mapped(path, options, standard)
        if suggestion := suggest(path, options, KINDS):
            raise NeedsMappingError(path, suggestion) from None
        raise


def _open_as_given(path: Path, options: ReadOptions, mapping: ColumnMapping) -> Opened:
    """One command may name a provider's report beside the file that its mapping is for."""
    from providers.formats import open_report

    if not mapping.layout.marks:  # columns by position would fit the report too
        with suppress(BadInputError):
            return open_report(path, options)
    try:
        return _open_mapped(path, options, mapping)
    except UnknownFormatError:
        with suppress(UnknownFormatError):
            return open_report(path, options)
        raise


def _open_mapped(
    path: Path, options: ReadOptions, mapping: ColumnMapping, *, is_chosen: bool = True
) -> Opened:
    from providers.formats import open_report
    from providers.orders.files import OrderFile

    if mapping.kind == "bank":
        return open_export(path, options, mapping, is_chosen=is_chosen)
    if mapping.kind == "orders":
        return OrderFile(path, options, mapping, options.books_zone)
    return open_report(path, options, mapping)


def inspect_file(
    path: Path,
    options: ReadOptions,
    mapping: ColumnMapping | None = None,
    saved: Mapping[str, ColumnMapping] | None = None,
) -> tuple[dict[str, Any], bool]:
    """What the file is, with its totals, and whether it is a provider's report."""
    file = open_file(path, options, mapping, saved)
    if isinstance(file, BankFile):
        return inspect_bank_file(file), False
    from providers.files.report import Report
    from providers.formats import summary_of

    if isinstance(file, Report):
        return summary_of(file), True
    rows, net, labels = itemgetter("rows", "totals", "statuses")(file.summary())
    return {"format": "orders", "rows": rows, "net": net, "labels": labels, "problems": []}, False


async def connection_for(
    runtime: "Runtime",
    path: Path,
    options: ReadOptions,
    mapping: ColumnMapping | None,
    saved: Mapping[str, ColumnMapping],
    named: str | None,
) -> str | None:
    """The connection that a report would be imported to. None for a bank's file, or orders."""
    from providers.files.report import Report
    from services.evidence.importing import owner_of

    options = replace(options, books_zone=runtime.settings.books.timezone)
    file = await asyncio.to_thread(open_file, path, options, mapping, saved)
    return owner_of(runtime, path, file, named).name if isinstance(file, Report) else None


async def import_any(
    runtime: "Runtime",
    paths: Sequence[Path],
    options: ReadOptions,
    *,
    actor: str,
    connection_name: str | None = None,
    mapping: ColumnMapping | None = None,
    days: tuple[date, date] | None = None,
    on_rows: Callable[[int], None] = lambda count: None,
) -> list[Imported]:
    """Import all of the files or none, and then book what the bank's files prove.

    `days` are the first and last that are covered.
    """
    from db.ledger import calendar as calendar_db
    from services.bank.importing import store
    from services.bank.matching import match
    from services.evidence import mappings

    calendar = await calendar_db.load(runtime.pool)
    period = calendar.span_of(*days) if days else None
    options = replace(options, books_zone=calendar.zone_at(int(runtime.now().timestamp())))
    how = options, mapping, await mappings.saved(runtime)
    opened = [(path, await asyncio.to_thread(open_file, path, *how)) for path in paths]
    from_bank = [file for _, file in opened if isinstance(file, BankFile)]
    others = {path: file for path, file in opened if not isinstance(file, BankFile)}
    if others and (orders := await _import_orders(runtime, opened, actor, days)):
        return [orders]
    results: list[Imported] = []
    async with runtime.pool.acquire() as db:
        # The bank's files are committed last, so that a fault in any file leaves nothing behind.
        async with db.transaction():
            stored = await store(db, from_bank, actor, period, on_rows)
            if others:
                from services.evidence.importing import import_files

                results = await import_files(
                    runtime,
                    [path for path, _ in opened if path in others],
                    options,
                    connection_name=connection_name,
                    actor=actor,
                    already_open=cast("dict[Path, Report]", others),
                    stated_period=period,
                    on_rows=on_rows,
                )
        if from_bank and not runtime.settings.cell:  # cells match once all have the lines
            await match(db, await calendar_db.today(db, runtime.now()))
    return results + [Imported(**each) for each in stored]


async def _import_orders(
    runtime: "Runtime",
    opened: Sequence[tuple[Path, Opened]],
    actor: str,
    days: tuple[date, date] | None,
) -> Imported | None:
    """None if no file holds orders."""
    from providers.orders.files import OrderFile
    from services.orders.importing import import_file

    for path, file in opened:
        if isinstance(file, OrderFile):
            if len(opened) > 1:
                raise BadInputError(f"{path}: is a list of orders; import it on its own")
            done = await import_file(runtime, file, actor=actor, days=days)
            return Imported(done.file, "orders", "", "D", done.rows, done.new, done.restated)
    return None
