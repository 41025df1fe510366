"""tallygate disputes"""

from datetime import datetime

import click

from cells.routing import routed
from cli.options import DAY, number, output_format, paged, period
from cli.output import print_rows
from cli.running import group, opened_database
from services.disputes import reading
from services.ledger import calendar


@group()
def disputes() -> None:
    """Disputes and inquiries, their deadlines and their rate."""


@disputes.command("list")
@click.option("--state", type=click.Choice(reading.STATES), default="open", show_default=True)
@click.option("--connection", metavar="NAME")
@paged
async def list_(state: str, connection: str | None, limit: int | None, after: str | None) -> None:
    """Open disputes and inquiries, the nearest deadline first. Others are listed newest first."""
    async with opened_database() as database:
        rows = routed(reading.list_disputes)(database, state, connection, number(after), limit)
        if output_format() == "table":
            local = (await routed(calendar.load)(database)).local
            rows = (dict(row, due_by=row["due_by"] and local(row["due_by"])) async for row in rows)
        columns = "id provider_ref connection status reason amount currency due_by"
        await print_rows(rows, columns + ("" if state == "open" else " outcome"), limit=limit)


@disputes.command()
@click.option("--from", "first", type=DAY, help="The first day. By default, a year ago.")
@click.option("--to", "last", type=DAY, help="The last.")
@click.option("--connection", metavar="NAME")
async def rate(first: datetime | None, last: datetime | None, connection: str | None) -> None:
    """Each month's new disputes, as a percentage of its payments. Inquiries do not count."""
    days = period(first, last)
    async with opened_database() as database:
        rows = await routed(reading.rates_by_month)(database, days, connection)
    await print_rows(rows, "month connection payments disputes rate_percent won lost inquiries")
