"""The long-running processes, together or apart."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from cells.routing import routed
from cells.scope import scoped
from cli.options import chosen_cells
from cli.output import print_result
from cli.progress import busy
from cli.running import command, locations, opened_database, run_async, runtime, set_up_logging
from domain.cells import MAIN, describe_down
from domain.errors import BadInputError

if TYPE_CHECKING:
    from workers.local.stack import Stack

CLOSING_SECONDS = 5  # after the grace for work in hand
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_PORT = click.IntRange(1, 65535)
_webhook_port = click.option(
    "--webhook-port",
    type=_PORT,
    help="Receive webhooks on this port alone, and nothing else on it.",
)


@contextmanager
def embedded_stack(port: int | None, webhook_port: int | None = None) -> Iterator["Stack"]:
    from services.runtime import connect_all
    from settings.loading import load
    from workers.local.stack import run_stack
    from workers.local.supervisor import StopRequested

    set_up_logging()
    where = locations()
    settings = load(where, with_stack=False)
    if settings.database_url or settings.temporal.address:
        raise BadInputError(
            "`up` runs its own Postgres and Temporal: remove database_url and temporal.address, "
            "or run `serve` and `worker`"
        )
    connections = connect_all(settings).values()
    try:
        config, keys = where.file(with_stack=False), settings.encryption_keys
        kept = settings.archive.keep_payments_for
        cells = [n for n, each in settings.cells.items() if not each.database_url and n != MAIN]
        with run_stack(
            where.data,
            config,
            port,
            webhook_port=webhook_port,
            keys=keys,
            cells=cells,
            keep_payments_for=kept,
        ) as stack:
            receiving = [c.name for c in connections if c.adapter.receives_webhooks] or ["NAME"]
            lines = [
                f"Tallygate is up, for evaluation or a single machine. Its data is in {where.data}",
                f"  API          {stack.api_url}",
                f"  Console      {stack.api_url}/console",
                (
                    f"  Temporal UI  {stack.temporal_ui_url}  "
                    f"(temporal --address {stack.temporal_address})"
                ),
                *(f"  Webhooks     {stack.webhook_url}/webhooks/{name}" for name in receiving),
            ]
            if where.key_file.exists():
                lines.append(f"Back up {where.key_file}: the data cannot be read without it.")
            lines += run_async(_next_steps(stack))
            click.echo("\n".join(lines), err=True)
            yield stack
    except StopRequested:
        raise SystemExit(0) from None


async def _next_steps(stack: "Stack") -> list[str]:
    """How to make the first operator, and how to resume after a restore, where either is due."""
    from domain.restore import HOW_TO_ACCEPT, hold_notice
    from services.access.operators import first_link
    from services.operations.setup import held_after_restore

    lines = []
    async with opened_database() as database:
        if link := await first_link(database):
            lines.append("Make the first operator here. The link works once:")
            lines.append(f"  {stack.api_url}{link}")
        with scoped() as scope:
            if because := await routed(held_after_restore)(database):
                lines += [hold_notice(because), HOW_TO_ACCEPT]
        lines += [describe_down(scope.missing)] if scope.missing else []
    return lines


@command()
@click.option("--port", type=_PORT, help="The API's port.  [default: 8080, or a free one]")
@_webhook_port
def up(port: int | None, webhook_port: int | None) -> None:
    """Run Postgres, Temporal with its UI, the API and a worker, on loopback, until stopped.

    It is for evaluation and single machines, since its Temporal is the development server.
    """
    with embedded_stack(port, webhook_port) as stack:
        stack.supervise()


async def _until_stopped(work: Awaitable[None], grace_seconds: float) -> None:
    """A signal cancels the work, which then drains. Later signals are ignored; a timer ends it."""
    logging.captureWarnings(True)
    task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()

    def stop() -> None:
        for number in _STOP_SIGNALS:
            loop.add_signal_handler(number, lambda: None)
        task.cancel()
        loop.call_later(grace_seconds + CLOSING_SECONDS, task.cancel)

    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await task


@command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=_PORT, default=8080, show_default=True)
@click.option("--webhook-host", help="With --webhook-port.  [default: as --host]")
@_webhook_port
async def serve(host: str, port: int, webhook_host: str | None, webhook_port: int | None) -> None:
    """Receive webhooks and serve /v1 and the console. It needs Postgres, and not Temporal."""
    from api.listening import DRAIN_SECONDS, Address
    from api.server import run_server

    if webhook_host and not webhook_port:
        raise click.UsageError("--webhook-host needs --webhook-port")
    if chosen_cells():
        raise click.UsageError("one address serves every cell, so `serve` takes no --cell")
    webhooks = Address(webhook_host or host, webhook_port) if webhook_port else None
    async with runtime() as opened:
        opened.keyring.demand_master()
        await _until_stopped(run_server(opened, host, port, webhooks), DRAIN_SECONDS)


@command()
@click.option("--health-host", default="127.0.0.1", show_default=True)
@click.option("--health-port", type=_PORT, help="Serve /readyz here, for a health check.")
async def worker(health_host: str, health_port: int | None) -> None:
    """Apply deliveries, reconcile and keep the gate. Any number may run."""
    from api.listening import Address, Listeners
    from api.readiness import probe_app
    from workers.worker import Readiness, forward_temporal_logs, run_worker

    forward_temporal_logs()
    async with runtime() as opened, Listeners() as listeners:
        opened.keyring.demand_master()
        readiness, grace = Readiness(), opened.settings.temporal.stop_grace
        if health_port:
            app = probe_app(opened, readiness.why_not_ready)
            await listeners.open(app, Address(health_host, health_port))
        await _until_stopped(run_worker(opened, readiness), grace.total_seconds())


@command()
@click.option(
    "--service-role",
    metavar="ROLE",
    help="Let this role run `serve` and `worker`, but not alter the ledger. It is remembered.",
)
async def migrate(service_role: str | None) -> None:
    """Bring the database's schema up to date. Run it as the database's owner."""
    from cells.group import Cells, prepare_all
    from services.operations.setup import migrate_and_admit

    async with runtime() as opened:
        with busy("Migrating"):
            applied = await routed(migrate_and_admit)(opened, service_role) if service_role else []
            applied += await prepare_all(opened)
            if isinstance(opened, Cells):
                await opened.available(opened.named.values())  # to name those that are down
    sentence = f"Applied {len(applied)} migration(s)."
    if service_role:
        sentence += f" The role {service_role!r} may run `serve` and `worker`."
    await print_result({"applied": applied, "service_role": service_role}, sentence)
