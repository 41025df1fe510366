"""tallygate inspect, and tallygate import"""

import functools
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli.options import output_format
from cli.output import print_result, print_rows, printable
from cli.progress import progress_bar
from cli.running import actor, runs, runtime
from domain.money import shown
from providers.files.options import ReadOptions

if TYPE_CHECKING:
    from activities.importing import Imported
    from activities.runtime import Runtime

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_DAY = click.DateTime(["%Y-%m-%d"])


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command `options`: what a file may leave open."""

    @click.option("--timezone", metavar="ZONE", help="For times that name no zone.")
    @click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For 01/02/2030.")
    @click.option("--decimal", type=click.Choice([".", ","]), help="For 1.234.")
    @functools.wraps(command)
    def with_options(timezone: str | None, date_order: Any, decimal: Any, **rest: Any) -> Any:
        return command(options=ReadOptions(timezone, date_order, decimal), **rest)

    return with_options


@click.command()
@click.argument("file", type=FILE)
@read_options
@runs
async def inspect(file: Path, options: ReadOptions) -> None:
    """Say what a report is, and total it. Needs no stack and no settings."""
    from providers.formats import inspect_report

    found = inspect_report(file, options)
    notes = [
        f"net {shown(net, code)} {code}, after fees of {shown(found['fees'].get(code, 0), code)}"
        for code, net in found["net"].items()
    ]
    notes += [f"{count:,} {label}" for label, count in found["labels"].items()]
    notes += [f"problem: {p}" for p in [*found["problems"], found["unimportable"]] if p]
    await print_result(found, f"{found['format']}, {found['rows']:,} rows", notes)


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--connection", metavar="NAME", help="Needed where several have that provider.")
@click.option("--from", "first", type=_DAY, help="The first day the files cover, in UTC.")
@click.option("--to", "last", type=_DAY, help="The last.  [default: as their rows show]")
@read_options
@runs
async def import_(
    files: tuple[Path, ...],
    connection: str | None,
    first: datetime | None,
    last: datetime | None,
    options: ReadOptions,
) -> None:
    """Load reports: all of them, or none. A row that is already there counts once."""
    period = None
    if first and last and first <= last:
        period = (first.replace(tzinfo=UTC), last.replace(tzinfo=UTC) + timedelta(days=1))
    elif first or last:
        raise click.UsageError("give both --from and --to, the earlier first")
    async with runtime(writes=True) as opened:
        results = await load_files(opened, files, options, connection, period)
    await print_rows(map(vars, results), "file format connection source rows new restated")


async def load_files(
    opened: "Runtime",
    files: Sequence[Path],
    options: ReadOptions,
    connection: str | None,
    period: tuple[datetime, datetime] | None = None,
) -> list["Imported"]:
    from activities.importing import import_files

    with progress_bar() as tell:
        results = await import_files(
            opened,
            files,
            options,
            connection_name=connection,
            actor=actor(),
            stated_period=period,
            on_rows=lambda count: tell("Importing rows", count, None),
        )
    if output_format() == "table":
        for problem in (problem for result in results for problem in result.problems):
            click.echo(f"Note: {printable(problem)}", err=True)
    return results
