"""tallygate webhooks"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import click

from cells.routing import routed
from cli.options import paged
from cli.output import print_result, print_rows
from cli.running import actor, group, opened_database
from domain.outgoing import MessageState
from domain.text.duration import parse_duration
from services.outgoing.endpoints import Webhooks

_STATE = click.Choice([state.value for state in MessageState])
_event_types = click.option(
    "--event", "events", multiple=True, metavar="TYPE", help="Only these, such as 'refund.*'."
)


@asynccontextmanager
async def _webhooks(only_merchant: str | None = None) -> AsyncIterator[Webhooks]:
    async with opened_database() as database:
        yield routed(Webhooks)(database, actor(), only_merchant)


@group()
def webhooks() -> None:
    """Where our own events are sent, and what has become of them."""


@webhooks.command()
@click.argument("url")
@click.option("--merchant", metavar="ID", help="Whose it is. Without one, it gets everyone's.")
@_event_types
async def add(url: str, merchant: str | None, events: tuple[str, ...]) -> None:
    """Have events sent to an address, and show its secret this once."""
    async with _webhooks() as managed:
        added = await managed.add(url, merchant, events)
    await print_result(added, f"Added {added['id']}. Its secret:", [added["secret"]])


@webhooks.command("list")
@click.option("--merchant", metavar="ID")
@paged
async def list_(merchant: str | None, limit: int | None, after: str | None) -> None:
    """Endpoints, without their secrets."""
    async with _webhooks(merchant) as managed:
        rows = managed.endpoints(after, limit)
        await print_rows(rows, "id merchant enabled events url", limit=limit)


@webhooks.command()
@click.argument("endpoint")
@click.option("--url")
@_event_types
@click.option("--all-events", is_flag=True, help="Drop the filter.")
@click.option("--enable/--disable", "enabled", default=None, help="Disabled, its messages wait.")
async def change(
    endpoint: str, url: str | None, events: tuple[str, ...], all_events: bool, enabled: bool | None
) -> None:
    """Change an endpoint's address or event types, or switch it off or on."""
    if events and all_events:
        raise click.UsageError("give --event or --all-events, not both")
    async with _webhooks() as managed:
        wanted = events if events or all_events else None
        changed = await managed.change(endpoint, url, wanted, enabled)
    await print_result(changed, "Changed.")


@webhooks.command()
@click.argument("endpoint")
@click.option("--overlap", default="24h", show_default=True, help="How long both secrets sign.")
async def rotate(endpoint: str, overlap: str) -> None:
    """Replace an endpoint's secret, and show the new one this once."""
    async with _webhooks() as managed:
        rotated = await managed.rotate(endpoint, parse_duration(overlap))
    await print_result(rotated, rotated["secret"])


@webhooks.command()
@click.argument("endpoint")
async def remove(endpoint: str) -> None:
    """Remove an endpoint and its messages."""
    async with _webhooks() as managed:
        removed = await managed.remove(endpoint)
    await print_result(removed, "Removed.")


@webhooks.command()
@click.argument("endpoint")
@click.option("--state", type=_STATE)
@paged
async def messages(endpoint: str, state: str | None, limit: int | None, after: str | None) -> None:
    """An endpoint's messages, newest first."""
    async with _webhooks() as managed:
        rows = await managed.messages(
            endpoint, MessageState(state) if state else None, after, limit
        )
        await print_rows(rows, "id timestamp type state attempts due_at error", limit=limit)


@webhooks.command()
@click.argument("endpoint")
@click.argument("ids", nargs=-1)
@click.option("--state", type=_STATE, default="dead", show_default=True)
@click.option("--since", type=click.DateTime(), help="Only events from this time on, in UTC.")
async def replay(endpoint: str, ids: tuple[str, ...], state: str, since: datetime | None) -> None:
    """Send messages again: those named, or all that match."""
    async with _webhooks() as managed:
        start = since.replace(tzinfo=UTC) if since else None
        count = await managed.replay(endpoint, ids, MessageState(state), start)
    await print_result({"replayed": count}, f"Queued {count} message(s) again.")
