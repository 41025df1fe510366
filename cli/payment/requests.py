"""tallygate requests"""

import click

from cells.routing import routed
from cli.options import by_person, paged
from cli.output import print_result, print_rows
from cli.running import group, opened_database, runtime
from services.payment import reading


@group()
def requests() -> None:
    """Payments and refunds that we asked a provider for, and whose outcome is unknown."""


@requests.command()
@paged
async def unknown(limit: int | None, after: str | None) -> None:
    """The queue of those that inquiries have not settled, oldest first."""
    async with opened_database() as database:
        columns = "id kind state merchant connection currency amount payment_ref code age_seconds"
        await print_rows(
            routed(reading.list_unresolved)(database, after, limit), columns, limit=limit
        )


@requests.command()
@click.argument("request_id", metavar="ID")
async def attempts(request_id: str) -> None:
    """Every call that was made for a request, with its idempotency key."""
    async with opened_database() as database:
        rows = await routed(reading.attempts)(database, request_id)
        await print_rows(rows, "id key started_at finished_at outcome code")


@requests.command()
@click.argument("request_id", metavar="ID")
@click.option("--found", metavar="REF", help="The provider has it, under this id.")
@click.option("--never-happened", is_flag=True, help="The provider does not have it.")
@by_person
@click.option("--note", required=True)
async def resolve(
    request_id: str, found: str | None, never_happened: bool, person: str, note: str
) -> None:
    """Say what you saw at the provider. A payment that surfaces after all is refunded."""
    from services.payment import requests as requests_service

    if bool(found) == never_happened:
        raise click.UsageError("give either --found or --never-happened")
    async with runtime(writes=True) as opened:
        request = await routed(requests_service.resolve)(opened, request_id, person, note, found)
    shown = {name: getattr(request, name) for name in ("id", "kind", "state", "payment_ref")}
    await print_result(shown, f"It is now {request.state}.")
