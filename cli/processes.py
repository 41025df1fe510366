"""The long-running processes, together or apart."""

import asyncio
import signal
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from cli.output import print_result
from cli.running import locations, runs, runtime
from domain.errors import BadInputError

if TYPE_CHECKING:
    from workers.local.stack import Stack

_PORT = click.IntRange(1, 65535)


@contextmanager
def embedded_stack(port: int | None) -> Iterator["Stack"]:
    from activities.runtime import connect_all
    from settings.loading import load
    from workers.local.signals import StopRequested
    from workers.local.stack import run_stack

    where = locations()
    settings = load(where, with_stack=False)
    if settings.database_url or settings.temporal.address:
        raise BadInputError(
            "`up` runs its own Postgres and Temporal: remove database_url and temporal.address, "
            "or run `serve` and `worker`"
        )
    connections = connect_all(settings).values()
    try:
        with run_stack(where.data, where.file(with_stack=False), port) as stack:
            lines = [
                f"Tallygate is up, for evaluation or a single machine. Its data is in {where.data}",
                f"  API          {stack.api_url}",
                f"  Temporal UI  {stack.temporal_ui_url}  (temporal --address {stack.temporal_address})",
                *(
                    f"  Webhooks     {stack.api_url}/webhooks/{each.name}"
                    for each in connections
                    if each.adapter.receives_webhooks
                ),
            ]
            click.echo("\n".join(lines), err=True)
            yield stack
    except StopRequested:
        raise SystemExit(0) from None


@click.command()
@click.option("--port", type=_PORT, help="The API's port.  [default: 8080, or a free one]")
@runs
def up(port: int | None) -> None:
    """Run Postgres, Temporal with its UI, the API and a worker, on loopback, until stopped."""
    with embedded_stack(port) as stack:
        stack.supervise()


async def _until_stopped(work: Awaitable[None]) -> None:
    task = asyncio.ensure_future(work)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=_PORT, default=8080, show_default=True)
@runs
async def serve(host: str, port: int) -> None:
    """Receive webhooks and answer /v1. It needs Postgres, and not Temporal."""
    from api.server import run_server

    async with runtime() as opened:
        await _until_stopped(run_server(opened, host, port))


@click.command()
@runs
async def worker() -> None:
    """Apply deliveries, reconcile and keep the gate. Any number may run."""
    from workers.worker import run_worker

    async with runtime() as opened:
        await _until_stopped(run_worker(opened))


@click.command()
@runs
async def migrate() -> None:
    """Bring the database's schema up to date. `serve` and `worker` do this too."""
    async with runtime() as opened:
        applied = await opened.prepare()
    await print_result({"applied": applied}, f"Applied {len(applied)} migration(s).")
