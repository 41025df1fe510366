"""tallygate findings"""

from collections.abc import Callable
from typing import Any

import click

from cli.options import ROW_ID, by_person, number, paged
from cli.output import print_result, print_rows
from cli.running import database, runs, runtime
from db import findings as findings_db
from db.findings import Filter
from domain.findings import FindingKind, Severity

COLUMNS = "id severity kind provider_ref currency ours theirs delta age_seconds detail"


def _filters(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--payment", metavar="ID", help="The provider's id."),
        click.option("--connection", metavar="NAME"),
        click.option("--severity", type=click.Choice([each.value for each in Severity])),
        click.option("--kind", type=click.Choice([each.value for each in FindingKind])),
    ):
        command = option(command)
    return command


@click.group()
def findings() -> None:
    """List and resolve what does not add up."""


@findings.command("list")
@_filters
@click.option(
    "--state",
    type=click.Choice(["open", "resolved", "closed", "any"]),
    default="open",
    show_default=True,
)
@paged
@runs
async def list_(state: str, limit: int | None, after: str | None, **filters: Any) -> None:
    """Findings, oldest first."""
    which = Filter(state=None if state == "any" else state, **filters)
    async with database() as db:
        rows = findings_db.listing(db, which, number(after), limit)
        await print_rows(
            rows, COLUMNS + ("" if state == "open" else " state resolved_by"), limit=limit
        )


@findings.command()
@click.argument("ids", nargs=-1, type=ROW_ID)
@_filters
@by_person
@click.option("--note", required=True, help="Why it is right as it stands.")
@click.option(
    "--correct",
    multiple=True,
    metavar="FIGURE=±N",
    help="Also post a correction in minor units, such as captured=+1.",
)
@runs
async def resolve(
    ids: tuple[int, ...], person: str, note: str, correct: tuple[str, ...], **filters: Any
) -> None:
    """Resolve findings by id or by filter, which releases their holds.

    A resolution lapses if the compared values change.
    """
    from activities import resolving

    if not ids and not any(filters.values()):
        raise click.UsageError("name the findings by id, or by at least one filter")
    corrections = resolving.read_corrections(correct)
    async with runtime(writes=bool(corrections)) as opened:
        count = await resolving.resolve(opened, Filter(ids, **filters), person, note, corrections)
    await print_result({"resolved": count}, f"Resolved {count:,} finding(s).")
