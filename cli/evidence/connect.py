"""tallygate connect"""

import os
import secrets
from collections.abc import Callable
from contextlib import nullcontext
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click

from cells.routing import routed
from cells.scope import check_chosen
from cli.evidence.healing import load_history
from cli.evidence.options import FILE
from cli.operations.processes import embedded_stack
from cli.options import DAY, chosen_cells
from cli.output import print_result
from cli.reconciliation import reconcile_and_print
from cli.running import actor, clock, group, locations, run_async, runtime
from domain.errors import BadInputError, UnreachableError
from domain.evidence.files import ReadOptions
from domain.findings.kinds import Severity
from domain.text.duration import parse_duration
from services.evidence import connecting
from services.merchant.profiles import import_merchants
from settings.adding import add_connection, checked_connection, make_private_file
from settings.connections import Connection
from settings.loading import load
from settings.model import Settings

_CUSTOMER_AREA = """
In Adyen's {mode} Customer Area:

1. Under Developers > Webhooks, add a Standard webhook, or open the one whose HMAC key you gave.
     URL        your public HTTPS address for {url}
     Method     JSON
     Security   the HMAC key{basic_auth}
     Events     all of them: some that move money are off by default
     Additional settings > Risk
                Include the originalReference for CHARGEBACK_REVERSED events
   Switch it on, and save it.
2. Under Reports, have the Payment accounting report and the Settlement details report
   generated automatically, as CSV. {reports}
3. {first}
"""
_REFUSALS = {
    "bad_signature": "its HMAC key is not in hmac_keys. Was the webhook saved with that key?",
    "missing_signature": "it has no signature. Generate the webhook's HMAC key, and save it.",
    "bad_basic_auth": "its user name or password is not that of basic_auth.",
    "malformed_body": "it is not JSON from a Standard webhook.",
    "address_not_allowed": "its address is not in allow_from.",
}
_port = click.option(
    "--port", type=click.IntRange(1, 65535), help="For the stack that this starts."
)


@group()
def connect() -> None:
    """Start on an existing account at a provider."""


@connect.command()
@click.option("--name", default="stripe", show_default=True, help="The connection's name.")
@click.option("--days", type=click.IntRange(0, 36_500), help="Of history to load.  [default: 30]")
@click.option("--books-from", type=DAY, help="The books' first day, in place of --days.")
@click.option("--merchants", type=FILE, help="Sellers' terms, to import before any payment.")
@click.option("--api-base", metavar="URL", help="A stand-in for Stripe.")
@click.option("--once", is_flag=True, help="Stop after the report, even if no stack was running.")
@_port
def stripe(name: str, merchants: Path | None, once: bool, port: int | None, **given: Any) -> int:
    """Check a read-only key, load the last days, reconcile, and go on polling events.

    The key comes from STRIPE_API_KEY or a prompt, and is saved with the new connection in the
    settings file, which is made if need be. Where no stack is running, this starts one and
    stays up.
    """
    settings = load(locations(), may_be_absent=True)
    existing = _existing(settings, name, "stripe", given["books_from"])
    values = {} if existing else _stripe_values(settings, **given)
    run_async(connecting.check_key(name, existing or checked_connection(name, values)))
    if not existing:
        make_private_file(locations().file())

    def work() -> int:
        # A worker polls as soon as it sees the connection, and a payment keeps its first terms.
        if merchants:
            run_async(_import_merchants(merchants))
        if not existing:
            _add(name, values)
        return run_async(_first_result(name))

    return _on_a_stack(settings, port, work, "Polling Stripe's events", once=once)


@connect.command()
@click.option("--name", default="adyen", show_default=True, help="The connection's name.")
@click.option("--mode", type=click.Choice(["test", "live"]), help="Which Customer Area it is.")
@click.option("--capture", type=click.Choice(["automatic", "manual"]), help="As it is set there.")
@click.option("--books-from", type=DAY, help="The books' first day.  [default: today]")
@click.option("--wait", default="30m", show_default=True, help="For the first webhook.")
@click.option("--once", is_flag=True, help="Stop after that, even if no stack was running.")
@_port
def adyen(name: str, wait: str, once: bool, port: int | None, **given: Any) -> int:
    """Save the connection, say what to switch on at Adyen, and wait for a signed webhook.

    The HMAC key comes from ADYEN_HMAC_KEY or a prompt. With ADYEN_REPORT_API_KEY, reports are
    downloaded too. Where no stack is running, this starts one and stays up. It exits 3 if no
    webhook comes; run it again to go on waiting.
    """
    seconds, settings = parse_duration(wait).total_seconds(), load(locations(), may_be_absent=True)
    if existing := _existing(settings, name, "adyen", given["books_from"]):
        connecting.check_receives(name, existing)
    else:
        values = _adyen_values(settings, **given)
        connecting.check_receives(name, checked_connection(name, values))
        _add(name, values)
    return _on_a_stack(
        settings, port, lambda: run_async(_first_webhook(name, seconds)), "Receiving", once=once
    )


def _stripe_values(
    settings: Settings, days: int | None, books_from: datetime | None, api_base: str | None
) -> dict[str, Any]:
    if books_from and days is not None:
        raise click.UsageError("give --days or --books-from, not both")
    first_day = books_from or _today(settings) - timedelta(days=30 if days is None else days)
    key = _secret("STRIPE_API_KEY", "Stripe key")
    return {
        "provider": "stripe",
        "livemode": "_live_" in key,
        "api_key": key,
        "books_from": f"{first_day:%F}",
        **({"api_base": api_base} if api_base else {}),
    }


def _adyen_values(
    settings: Settings, mode: str | None, capture: str | None, books_from: datetime | None
) -> dict[str, Any]:
    """No webhook states the mode or the capture in a way that can be trusted, so both are asked."""
    mode = mode or _ask("Customer Area", "--mode", type=click.Choice(["test", "live"]))
    capture = capture or _ask(
        "How the account captures", "--capture", type=click.Choice(["automatic", "manual"])
    )
    key = _secret("ADYEN_HMAC_KEY", "HMAC key (Developers > Webhooks > your webhook > Security)")
    report_key = os.environ.get("ADYEN_REPORT_API_KEY", "").strip()
    return {
        "provider": "adyen",
        "livemode": mode == "live",
        "capture": capture,
        "hmac_keys": [key],
        "basic_auth": {"username": "tallygate", "password": secrets.token_hex(16)},
        "books_from": f"{books_from or _today(settings):%F}",
        **({"report_api_key": report_key} if report_key else {}),
    }


def _today(settings: Settings) -> date:
    return clock()().astimezone(ZoneInfo(settings.books.timezone)).date()


def _existing(
    settings: Settings, name: str, provider: str, books_from: datetime | None
) -> Connection | None:
    found = settings.connections.get(name)
    if found and found.provider != provider:
        raise BadInputError(f"{name} is a connection to {found.provider}: give another --name")
    if found and books_from and found.books_from != books_from.date():
        raise BadInputError(
            f"{name} is connected already. To begin its books on {books_from:%F}, set its "
            f"books_from in {locations().file()}, and run this again"
        )
    return found


def _secret(variable: str, prompt: str) -> str:
    return (os.environ.get(variable) or _ask(prompt, variable, hide_input=True)).strip()


def _ask(prompt: str, instead: str, **how: Any) -> str:
    """Click's own exit code for no answer is 1, which here means that a check found a fault."""
    try:
        return str(click.prompt(prompt, err=True, **how))
    except click.Abort:
        raise BadInputError(f"there was no answer: give {instead}") from None


def _add(name: str, values: dict[str, Any]) -> None:
    check_chosen(load(locations(), may_be_absent=True).cell_names)
    in_cell = {"cell": chosen_cells()[0]} if chosen_cells() else {}
    add_connection(path := locations().file(), name, values | in_cell)
    click.echo(f"Added the connection {name} to {path}", err=True)


def _on_a_stack(
    settings: Settings, port: int | None, work: Callable[[], int], doing: str, *, once: bool
) -> int:
    has_stack = bool(load(locations(), with_stack=False).database_url)
    has_stack = has_stack or run_async(connecting.is_postgres_up(settings))
    with nullcontext() if has_stack else embedded_stack(port) as stack:
        code = work()
        if stack is None or once:
            return code
        click.echo(f"\n{doing}. Stop with Ctrl-C; `tallygate up` goes on.", err=True)
        stack.supervise()
    return 0


async def _import_merchants(path: Path) -> None:
    async with runtime(writes=True) as opened:
        count = await routed(import_merchants)(opened, path, ReadOptions(), actor())
    click.echo(f"Saved {count:,} merchant(s).", err=True)


async def _first_result(name: str) -> int:
    async with runtime(writes=True) as opened:
        loaded = await load_history(opened, [opened.connection(name)])
        click.echo(f"Loaded {loaded:,} record(s).", err=True)
        return await reconcile_and_print(opened, Severity.BREAK, full=False)


async def _first_webhook(name: str, seconds: float) -> int:
    def say_refused(cause: str) -> None:
        click.echo(f"Refused a request: {_REFUSALS.get(cause, cause)}", err=True)

    async with runtime(writes=True) as opened:
        before = await routed(connecting.arrivals)(opened, name)
        click.echo(_steps(name, opened.connection(name).settings), err=True)
        click.echo("Waiting for a signed webhook.", err=True)
        if not await routed(connecting.wait_for_webhook)(
            opened, name, before, seconds, say_refused
        ):
            raise UnreachableError(
                f"no signed webhook came to {name}. The connection is saved: check the "
                "webhook's event logs at Adyen, and run this again"
            )
    sentence = f"A signed webhook came to {name}. Next: tallygate deliveries list"
    await print_result({"connection": name, "received": True}, sentence)
    return 0


def _steps(name: str, connection: Connection) -> str:
    where, options = locations(), connection.model_extra or {}
    basic_auth = f", and the user name and password of basic_auth in {where.file()}"
    return _CUSTOMER_AREA.format(
        mode="live" if connection.livemode else "test",
        url=f"{where.stack().get('webhook_url', '')}/webhooks/{name}",
        basic_auth=basic_auth if "basic_auth" in options else "",
        reports="Each is downloaded when Adyen announces it."
        if options.keys() & {"api_key", "report_api_key"}
        else "Load them with `tallygate import`, or set report_api_key.",
        first="Wait for a payment. A test event is a dead letter on a live connection."
        if connection.livemode
        else "Make a test payment, or choose Test configuration on the webhook's page.",
    )
