"""tallygate deliveries"""

import click

from cells.routing import routed
from cli.options import ROW_ID, number, output_format, paged
from cli.output import heading, print_json, print_result, print_rows, print_table
from cli.running import actor, group, opened_database
from domain.delivery.inbox import Reason, State
from services.delivery import queues


@group()
def deliveries() -> None:
    """The inbox and its dead letters."""


@deliveries.command("list")
@click.option("--state", type=click.Choice([state.value for state in State]))
@click.option("--connection", metavar="NAME")
@paged
async def list_(
    state: str | None, connection: str | None, limit: int | None, after: str | None
) -> None:
    """Deliveries, newest first."""
    async with opened_database() as database:
        rows = routed(queues.list_deliveries)(
            database, state, connection, None, number(after), limit
        )
        columns = "id received_at connection origin event_type provider_ref state reason detail"
        await print_rows(rows, columns, limit=limit)


@deliveries.command()
@click.argument("ids", nargs=-1, type=ROW_ID)
@click.option("--connection", metavar="NAME")
@click.option("--reason", type=click.Choice([reason.value for reason in Reason]))
@click.option("--state", type=click.Choice(["dead", "ignored"]), default="dead", show_default=True)
@click.option("--all", is_flag=True, expose_value=False, help="The same as naming no id.")
async def redrive(
    ids: tuple[int, ...], connection: str | None, reason: str | None, state: str
) -> None:
    """Try dead letters again: those named, or all that match. It cannot book anything twice."""
    async with opened_database() as database:
        count = await routed(queues.redrive)(
            database, actor(), State(state), ids, connection, reason
        )
    await print_result(
        {"redriven": count}, f"Redrove {count} deliver{'y' if count == 1 else 'ies'}."
    )


@deliveries.command()
async def stats() -> None:
    """Counts by state, requests refused or repeated at the door, and how far behind we are."""
    async with opened_database() as database:
        summary = await routed(queues.summary)(database)
    if output_format() == "json":
        await print_json(summary)
        return
    await print_rows(summary["states"], "connection state reason count")
    if output_format() == "table":
        heading("Requests refused or repeated")
        await print_table(summary["door"], "connection outcome count last_at")
        heading("Lag")
        await print_table([summary], "inbox_lag_seconds follow_ups_waiting follow_up_lag_seconds")
