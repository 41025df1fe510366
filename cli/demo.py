"""tallygate demo"""

import asyncio
import os
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli.options import output_format
from cli.output import as_list, heading, print_json, print_table
from cli.running import run_async, runs, runtime

if TYPE_CHECKING:
    from activities.runtime import Runtime
    from cli.demo_traffic import Providers
    from workers.local.stack import Stack

_BREAKS = ("amount-mismatch", "drop", "duplicate", "reorder", "replay", "tamper", "unmodelled")
_POSITIONS_SHOWN = 12


@click.command()
@click.option(
    "--break",
    "breaks",
    multiple=True,
    type=click.Choice([*_BREAKS, "none"]),
    help="What goes wrong.  [default: all of them]",
)
@click.option("--keep", is_flag=True, help="Leave the stack up to look at, until stopped.")
@runs
def demo(breaks: tuple[str, ...], keep: bool) -> None:
    """Send simulated Stripe and Adyen traffic through the real stack, in a scratch folder."""
    from cli.demo_traffic import play
    from workers.local.stack import run_stack

    for name in [name for name in os.environ if name.startswith("TALLYGATE_")]:
        del os.environ[name]  # so that the demo can reach nothing of the user's own
    breaks = tuple(name for name in breaks or _BREAKS if name != "none")
    providers = play(breaks)
    with tempfile.TemporaryDirectory(prefix="tallygate-demo-") as scratch:
        folder = Path(scratch)
        config = folder / "tallygate.toml"
        with _stand_in(providers) as stripe_url:
            config.write_text(providers.settings(stripe_url))
            click.echo("Starting Postgres, Temporal, the API and a worker…", err=True)
            with run_stack(folder, config, None) as stack:
                run_async(_tell(providers, breaks, folder, stack))
                sys.stdout.flush()
                if keep:
                    click.echo(
                        f"\nTemporal's UI is at {stack.temporal_ui_url}. In another terminal, try:\n"
                        f"  tallygate --data {folder} findings list\nStop with Ctrl-C.",
                        err=True,
                    )
                    stack.supervise()


@contextmanager
def _stand_in(providers: "Providers") -> Iterator[str]:
    """In a thread of its own, so that it still answers while the stack is kept up."""
    from simulator import Server

    loop, server = asyncio.new_event_loop(), Server(providers.shop, providers.eu)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield asyncio.run_coroutine_threadsafe(server.__aenter__(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), loop).result()
        loop.call_soon_threadsafe(loop.stop)


async def _tell(
    providers: "Providers", breaks: tuple[str, ...], folder: Path, stack: "Stack"
) -> None:
    from activities.importing import import_files
    from providers.files.options import ReadOptions
    from settings.loading import Locations
    from simulator import send

    receipts = []
    for name, account in (("shop", providers.shop), ("eu", providers.eu)):
        statuses = Counter(await send(f"{stack.api_url}/webhooks/{name}", account.webhooks))
        receipts += [
            {"connection": name, "status": s, "count": n} for s, n in sorted(statuses.items())
        ]
    async with runtime(Locations(None, folder), writes=True) as opened:
        files = providers.write_adyen_reports(folder)
        await import_files(opened, files, ReadOptions(), connection_name="eu", actor="demo")
        story = {"breaks": breaks, "receipts": receipts, **await _reconcile_and_override(opened)}
    if output_format() == "json":
        await print_json(story)
    else:
        await _print(story)


async def _reconcile_and_override(opened: "Runtime") -> dict[str, Any]:
    from activities.report import report
    from db import delivery, gate, payment
    from workers import requests

    run_id = await requests.reconcile_now(opened, full=False)
    async with opened.pool.acquire() as db:
        parts = await report(db, opened.settings.policy, run_id)
        parts["payments"] = payment.listing(db, None, None, None, None)
        parts["gate"] = gate.holds(db)
        story = {
            name: await as_list(part) if isinstance(part, AsyncIterable) else part
            for name, part in parts.items()
        }
        story["deliveries"] = (await delivery.summary(db))["states"]
        story["override"] = None
        if story["blocked"]:
            asked = {"approver": "demo", "reason": "to show break-glass", "for": "2h"}
            story["override"] = await requests.override(
                opened, asked | {"payments": story["blocked"][:1]}
            )
        story["gate_after_override"] = await as_list(gate.holds(db))
    return story


async def _print(story: dict[str, Any]) -> None:
    from cli import gate, payment
    from cli.reconciliation import print_report

    click.echo(f"What goes wrong: {', '.join(story['breaks']) or 'nothing'}")
    heading("1. Receipts. Only a good, fresh signature gets a 200")
    await print_table(story["receipts"], "connection status count")
    click.echo()
    await print_table(story["deliveries"], "connection state reason count")
    heading(f"2. Positions ({_POSITIONS_SHOWN} of {len(story['payments'])})")
    step = len(story["payments"]) // _POSITIONS_SHOWN
    await print_table(story["payments"][::step][:_POSITIONS_SHOWN], payment.COLUMNS)
    heading("3. The exception report")
    await print_report(story)
    heading("4. The gate holds only what cannot be accounted for")
    await print_table(story["gate"], gate.COLUMNS, "No payment is held.")
    if override := story["override"]:
        heading(
            f"5. Break-glass: an audited override opens {override['payments'][0]} for two hours"
        )
        await print_table(story["gate_after_override"], gate.COLUMNS)
