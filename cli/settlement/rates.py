"""tallygate rates"""

from pathlib import Path

import click

from cells.routing import routed
from cli.evidence.options import FILE, read_options
from cli.options import paged
from cli.output import print_result, print_rows
from cli.progress import busy
from cli.running import actor, group, opened_database
from domain.evidence.files import ReadOptions
from services.settlement.reading import list_rates


@group()
def rates() -> None:
    """Exchange rates, for the reporting currency and for payouts."""


@rates.command("import")
@click.argument("file", type=FILE)
@read_options
async def import_(file: Path, options: ReadOptions) -> None:
    """Load the European Central Bank's file, or a list of your own: every row, or none.

    A list has the columns date, from, to and rate: one unit of `from` buys `rate` units of `to`.
    Only a list's rates convert payouts. A closed month, or a payout instructed, keeps its rates.
    """
    from services.settlement.rates import import_rates

    async with opened_database() as database:
        with busy("Importing"):
            count, changed = await routed(import_rates)(database, file, options, actor())
    sentence = f"Read {count:,} rate(s), of which {changed:,} were new or different."
    await print_result({"rates": count, "changed": changed}, sentence)


@rates.command("list")
@paged
async def list_(limit: int | None, after: str | None) -> None:
    """Rates, newest first."""
    async with opened_database() as database:
        rows = routed(list_rates)(database, after, limit)
        await print_rows(rows, "id date currency payout_currency rate is_reference", limit=limit)
