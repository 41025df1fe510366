"""tallygate doctor"""

from dataclasses import replace

import click

from cells.health import check_merchants
from cells.scope import check_chosen
from cli.options import chosen_cells, output_format
from cli.output import print_json, print_rows, printable
from cli.running import FAULT, UNREACHABLE, command, locations, runtime
from domain.errors import BadInputError, UnreachableError
from services.access.health import check_sign_in
from services.archive.health import check_archive
from services.operations.doctor import Check, Health, check_database, check_settings
from services.restore.health import check_witness
from services.runtime import connect_all
from settings.loading import Locations, load
from settings.model import Settings

_COLOURS = {Health.OK: "green", Health.WARN: "yellow"}


@command()
async def doctor() -> int:
    """Check the settings, Postgres, Temporal, the schedule and recent signature failures.

    It changes nothing, and says how to mend what it finds. Warnings alone exit 0.
    """
    checks = await _examine()
    found = {each.status for each in checks}
    code = UNREACHABLE if Health.UNREACHABLE in found else FAULT if Health.FAULT in found else 0
    if output_format() == "json":
        await print_json({"ok": not code, "checks": checks})
    elif output_format() == "csv":
        await print_rows(map(vars, checks), "check status detail mend")
    else:
        for each in checks:
            status = click.style(f"{each.status:<11}", fg=_COLOURS.get(each.status, "red"))
            click.echo(f"{each.check:<10}  {status}  {printable(each.detail)}")
            if each.mend:
                click.echo(f"{'':25}{each.mend}")
    return code


async def _examine() -> list[Check]:
    try:
        settings = load(locations())
        connect_all(settings)
    except BadInputError as error:
        mend = "Correct that, in the file or the environment. docs/settings.md lists every key."
        return [Check("settings", Health.FAULT, str(error), mend)]
    checks = list(check_settings(settings))
    if not settings.cells:
        return checks + await _examine_cell(locations(), settings)
    check_chosen(settings.cell_names)
    for name in chosen_cells() or settings.cell_names:
        found = await _examine_cell(replace(locations(), cell=name), settings.of_cell(name))
        checks += [replace(each, detail=f"Cell {name}: {each.detail}") for each in found]
    if all(each.status in (Health.OK, Health.WARN) for each in checks):
        async with runtime() as opened:
            checks.append(await check_merchants(opened))
    return checks


async def _examine_cell(where: Locations, settings: Settings) -> list[Check]:
    checks = await _examine_database(where)
    # With neither, no stack is running, and what answers at the usual address is not ours.
    if settings.database_url or settings.temporal.address:
        from workers.doctor import check_temporal

        checks += await check_temporal(
            settings.temporal, archives=bool(settings.archive.store), in_cell=settings.in_cell
        )
    return checks


async def _examine_database(where: Locations) -> list[Check]:
    try:
        async with runtime(where) as opened:
            checks = await check_database(opened)
            if checks[0].status is not Health.OK:  # the others need the schema
                return checks
            checks += await check_sign_in(opened)
            return [*checks, await check_witness(opened), await check_archive(opened)]
    except BadInputError as error:
        return [Check("database", Health.FAULT, str(error), "Correct database_url.")]
    except UnreachableError as error:
        mend = "Start `tallygate up` or your own Postgres, or correct database_url."
        return [Check("database", Health.UNREACHABLE, str(error), mend)]
