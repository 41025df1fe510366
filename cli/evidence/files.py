"""tallygate inspect, and tallygate import"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cells.routing import routed
from cli.evidence.options import FILE, mapping_option, read_options
from cli.options import DAY, output_format, period
from cli.output import print_result, print_rows, printable
from cli.progress import progress_bar, reading
from cli.running import actor, command, opened_database, runtime
from domain.errors import BadInputError, UnreachableError
from domain.evidence.files import Imported, ReadOptions
from domain.money import shown
from services.evidence import mappings
from services.evidence.files import KINDS, NeedsMappingError, import_any, inspect_file

if TYPE_CHECKING:
    from services.runtime import Runtime


@command()
@click.argument("file", type=FILE)
@mapping_option
@read_options
async def inspect(file: Path, mapping: str | None, options: ReadOptions) -> None:
    """Say what a report or a bank's file is, and total it. Needs no stack and no settings."""
    given = await given_mapping(mapping)
    try:
        with reading():
            found, is_report = inspect_file(file, options, given)
    except NeedsMappingError:
        if not (saved := await _saved_if_reachable()):
            raise
        with reading():
            found, is_report = inspect_file(file, options, saved=saved)
    await print_result(found, *described(found, is_report=is_report))


async def _saved_if_reachable() -> mappings.Saved:
    with suppress(BadInputError, UnreachableError):
        async with opened_database() as database:
            return await routed(mappings.saved)(database)
    return {}


async def given_mapping(
    given: str | None, kind: str | None = None
) -> mappings.ColumnMapping | None:
    if not given:
        return None
    saved = await _saved_if_reachable() if mappings.is_name(given) else {}
    return mappings.named(given, saved, [kind] if kind else KINDS)


def described(found: dict[str, Any], *, is_report: bool) -> tuple[str, list[str]]:
    """What `inspect` found, as a sentence and notes."""
    notes = []
    for code, net in found["net"].items():
        fees = f", after fees of {shown(found['fees'].get(code, 0), code)}" if is_report else ""
        notes.append(f"net {shown(net, code)} {code}{fees}")
    for code, ends in found.get("balances", {}).items():
        notes.append(f"balance {' to '.join(shown(each, code) for each in ends.values())} {code}")
    notes += [
        "{reference}: {outcome} ({code}) {reason}".format(**s) for s in found.get("statuses", ())
    ]
    notes += [f"{count:,} {label}" for label, count in found.get("labels", {}).items()]
    notes += [f"problem: {p}" for p in [*found["problems"], found.get("unimportable")] if p]
    return f"{found['format']}, {found['rows']:,} rows", notes


@command("import")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--connection", metavar="NAME", help="Needed where several have that provider.")
@click.option("--from", "first", type=DAY, help="The first day the files cover.")
@click.option("--to", "last", type=DAY, help="The last.  [default: as their rows show]")
@mapping_option
@read_options
async def import_(
    files: tuple[Path, ...],
    connection: str | None,
    first: datetime | None,
    last: datetime | None,
    mapping: str | None,
    options: ReadOptions,
) -> None:
    """Load reports and bank files: all of them, or none. A row already there counts once."""
    days = period(first, last)
    async with runtime(writes=True) as opened:
        results = await load_files(opened, files, options, connection, days, mapping)
    await print_rows(map(vars, results), "file format connection source rows new restated")


async def load_files(
    opened: "Runtime",
    files: Sequence[Path],
    options: ReadOptions,
    connection: str | None,
    days: tuple[date, date] | None = None,
    mapping: str | None = None,
) -> list[Imported]:
    given = (
        mappings.named(mapping, await routed(mappings.saved)(opened), KINDS) if mapping else None
    )
    with progress_bar() as progress:
        results = await routed(import_any)(
            opened,
            files,
            options,
            connection_name=connection,
            actor=actor(),
            mapping=given,
            days=days,
            on_rows=lambda count: progress("Importing rows", count, None),
        )
    if output_format() == "table":
        for problem in (problem for result in results for problem in result.problems):
            click.echo(f"Note: {printable(problem)}", err=True)
    return results
