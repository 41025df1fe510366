"""tallygate mappings"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from cells.routing import routed
from cli.evidence.files import described, given_mapping
from cli.evidence.options import FILE, mapping_option, read_options
from cli.options import output_format
from cli.output import print_result, print_rows, printable
from cli.progress import reading
from cli.running import actor, group, opened_database
from domain.errors import BadInputError, NotFoundError
from domain.evidence.files import ReadOptions
from services.evidence import mappings as service
from services.evidence.files import KINDS, inspect_file
from services.evidence.mappings import ColumnMapping


@group()
def mappings() -> None:
    """Say which column of a bank's or processor's CSV is which."""


def _what_the_header_lacks(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--connection", metavar="NAME", help="That a processor's files belong to."),
        click.option("--currency", metavar="CODE", help="Of every row, if no column says."),
        click.option("--account", metavar="IBAN", help="Or its number. For a bank's file."),
        click.option("--kind", type=click.Choice(KINDS), help="[default: the one that fits best]"),
    ):
        command = option(command)
    return read_options(command)


def _suggested(file: Path, options: ReadOptions, kind: str | None, stated: Any) -> ColumnMapping:
    kinds = [kind] if kind else ["bank"] if stated["account"] else KINDS
    if (suggestion := service.suggest(file, options, kinds)) is None:
        raise BadInputError(f"{file}: no row looks like a header, nor like a date with an amount")
    return service.amended(suggestion.mapping, **stated)


async def _print(mapping: ColumnMapping, notes: list[str], **more: object) -> None:
    """The text is TOML that `--mapping` takes, with the notes as comments."""
    toml = mapping.as_toml()
    if output_format() == "table":
        lines = [*toml.split("\n"), *(f"# {note}" for note in notes)]
        click.echo("\n".join(map(printable, lines)).rstrip())
    else:
        await print_result({"mapping": msgspec.to_builtins(mapping), "toml": toml, **more}, "")


@mappings.command()
@click.argument("file", type=FILE)
@_what_the_header_lacks
async def suggest(file: Path, kind: str | None, options: ReadOptions, **stated: Any) -> None:
    """Print a mapping worked out from FILE, and what FILE comes to by it. Needs no stack."""
    with reading():
        mapping = _suggested(file, options, kind, stated)
        try:
            found, is_report = inspect_file(file, options, service.usable(mapping))
        except BadInputError as error:
            await _print(mapping, [f"Not yet usable: {error}"], problem=str(error), read=None)
            return
    sentence, notes = described(found, is_report=is_report)
    advice = "If that is right, run the same as `tallygate mappings save NAME FILE`."
    await _print(mapping, [sentence, *notes, advice], problem=None, read=found)


@mappings.command()
@click.argument("name")
@click.argument("file", type=FILE)
@mapping_option
@_what_the_header_lacks
async def save(
    name: str,
    file: Path,
    mapping: str | None,
    kind: str | None,
    options: ReadOptions,
    **stated: Any,
) -> None:
    """Keep the suggested mapping, or --mapping, for every file with the header of FILE.

    FILE must be readable by it, and is not imported. A mapping of the same name is replaced.
    """
    given = await given_mapping(mapping, kind)
    with reading():
        chosen = (
            service.amended(given, **stated) if given else _suggested(file, options, kind, stated)
        )
        chosen = service.with_header(file, options, service.usable(chosen))
        found, is_report = inspect_file(file, options, chosen)
    async with opened_database() as database:
        await routed(service.save)(database, name, chosen, actor())
    sentence, notes = described(found, is_report=is_report)
    use = "Files with this header are read by it." if chosen.header else f"Use --mapping {name}."
    await print_result({"name": name, "read": found}, f"Saved {name}. {use}", [sentence, *notes])


@mappings.command("list")
async def list_() -> None:
    """The saved mappings."""
    async with opened_database() as database:
        saved = await routed(service.saved)(database)
    rows = (
        {"name": name, "kind": each.kind, "account": each.account, "connection": each.connection}
        | {"header": ", ".join(each.header)}
        for name, each in saved.items()
    )
    await print_rows(rows, "name kind account connection header")


@mappings.command()
@click.argument("name")
async def show(name: str) -> None:
    """Print a saved mapping, to edit and save again."""
    async with opened_database() as database:
        if (mapping := (await routed(service.saved)(database)).get(name)) is None:
            raise NotFoundError(f"no saved mapping is named {name!r}")
    await _print(mapping, [])


@mappings.command()
@click.argument("name")
async def remove(name: str) -> None:
    """Forget a saved mapping. What was imported by it stays."""
    async with opened_database() as database:
        await routed(service.remove)(database, name, actor())
    await print_result({"removed": name}, f"Removed {name}.")
