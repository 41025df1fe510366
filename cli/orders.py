"""tallygate orders"""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from cells.routing import routed
from cli.evidence.options import FILE, read_options
from cli.options import DAY, by_person, options, output_format, paged, period
from cli.output import heading, in_major_units, print_json, print_result, print_rows, print_table
from cli.progress import progress_bar
from cli.running import actor, group, opened_database
from domain.errors import BadInputError
from domain.evidence.files import ReadOptions
from services.orders import decisions, story

_ORDER = "order_id created_at currency amount refunded status reference"
_CANDIDATES = "order_id currency amount provider_ref connection began_at apart_seconds version"
_STAGES = "ordered captured with_order settled paid_out in_bank"
PARTS = {
    "other_orders": _ORDER,
    "payments": "provider_ref connection began_at currency captured refunded disputed status "
    "matched_on matched_by",
    "settlement_rows": "payment_ref at label net_currency gross fee net payout_ref",
    "provider_payouts": "connection payout at currency amount",
    "bank_lines": "id account booked_on currency amount payout",
    "findings": "id state severity kind provider_ref detail",
    "candidates": _CANDIDATES,
}
_ONLY_IF_ANY = ("other_orders", "candidates")
_pair = options(
    click.argument("order_id", metavar="ORDER"),
    click.argument("payment"),
    click.option("--connection", metavar="NAME"),
    by_person,
    click.option("--note", required=True, help="Why, for the audit trail."),
)


@group()
def orders() -> None:
    """Your own orders: import them, and follow one to the bank."""


@orders.command("import")
@click.argument("file", type=FILE)
@click.option("--mapping", metavar="FILE|NAME", help="For your own column names and status words.")
@click.option("--from", "first", type=DAY, help="The first day that the file covers.")
@click.option("--to", "last", type=DAY, help="The last.  [default: as its orders show]")
@read_options
async def import_(
    file: Path,
    mapping: str | None,
    first: datetime | None,
    last: datetime | None,
    options: ReadOptions,
) -> None:
    """Load a CSV file or a workbook of orders. A later statement of an order replaces the earlier.

    Without a mapping, the columns are order_id, amount, currency, status and created_at.
    """
    from services.orders import importing  # pyarrow is slow to load

    days = period(first, last)
    async with opened_database() as database:
        chosen = await routed(importing.find_mapping)(database, file, options, mapping)
        if chosen is None:
            raise _needs_mapping(file, options)
        opened = await routed(importing.open_file)(database, file, options, chosen)
        with progress_bar() as progress:
            done = await routed(importing.import_file)(
                database,
                opened,
                actor=actor(),
                days=days,
                on_rows=lambda count: progress("Importing orders", count, None),
            )
    covers = (
        [f"covers {done.covers_from:%F %R %Z} to {done.covers_to:%F %R %Z}"]
        if done.covers_from
        else []
    )
    summary = f"{done.file}: {done.rows:,} orders, {done.new:,} new and {done.restated:,} restated."
    await print_result(vars(done), summary, covers)


def _needs_mapping(file: Path, options: ReadOptions) -> BadInputError:
    from services.evidence import mappings
    from services.orders.importing import KINDS

    lacks = f"{file}: lacks one of the columns order_id, amount, currency, status and created_at"
    if (suggestion := mappings.suggest(file, options, KINDS)) is None:
        return BadInputError(lacks)
    mend = f" It is not complete: {suggestion.lacks}." if suggestion.lacks else ""
    return BadInputError(
        f"{lacks}. Its header suggests the mapping below.{mend} To keep it for every file with "
        f"this header, run `tallygate mappings save NAME {file} --kind orders`. Or save it to a "
        f"file, edit it, and pass that as --mapping.\n\n{suggestion.mapping.as_toml()}"
    )


async def print_order(told: dict[str, Any]) -> None:
    if output_format() == "csv":
        raise click.UsageError("a story has several tables, so use --json")
    if output_format() == "json":
        await print_json(told)
        return
    await print_table([told], _ORDER + (" credited" if told["credited"] else ""))
    for part, columns in PARTS.items():
        if told[part] or part not in _ONLY_IF_ANY:
            heading(part.replace("_", " ").capitalize())
            await print_table(told[part], columns)


@orders.command()
@click.argument("name", metavar="ID")
async def show(name: str) -> None:
    """One order's story: its payments, their settlement and payouts, and the bank's lines."""
    async with opened_database() as database:
        await print_order(await routed(story.tell)(database, name))


@orders.command()
@click.argument("order_id", metavar="[ORDER]", required=False)
@paged
async def candidates(order_id: str | None, limit: int | None, after: str | None) -> None:
    """Payments with no order that fit an order with no money, by amount, currency and time."""
    async with opened_database() as database:
        rows = routed(decisions.list_candidates)(database, order_id, after, limit)
        await print_rows(rows, _CANDIDATES, limit=limit, empty="No payment fits.")


@orders.command()
@_pair
@click.option("--version", help="From `orders candidates`. Refused if either has changed since.")
async def match(
    order_id: str, payment: str, connection: str | None, person: str, note: str, version: str | None
) -> None:
    """Confirm that a payment is for an order."""
    async with opened_database() as database:
        made = await routed(decisions.match_by_hand)(
            database, order_id, payment, connection, person, note, version
        )
    told = f"Matched {made['provider_ref']} to order {order_id}. Findings follow at the next run."
    await print_result(made, told)


@orders.command()
@_pair
async def unmatch(
    order_id: str, payment: str, connection: str | None, person: str, note: str
) -> None:
    """Take back a match that a person made."""
    async with opened_database() as database:
        undone = await routed(decisions.unmatch)(
            database, order_id, payment, connection, person, note
        )
    await print_result(undone, f"Unmatched {undone['provider_ref']} from order {order_id}.")


@orders.command()
@click.option("--from", "first", type=DAY, help="The first day.")
@click.option("--to", "last", type=DAY, help="The last.  [default: the last 30 that orders cover]")
async def stages(first: datetime | None, last: datetime | None) -> None:
    """How much of a period's money has reached each stage, from the order to the bank."""
    from services.orders.stages import stages_of  # it loads the bank's services

    async with opened_database() as database:
        found = await routed(stages_of)(database, period(first, last))
    if output_format() != "table":
        await print_rows(found["stages"], f"currency {_STAGES}")
        return
    click.echo(f"From {found['from']} to {found['to']}")
    rows = in_major_units(found["stages"], _STAGES.replace(" captured", ""))  # tables know that one
    await print_table(rows, f"currency {_STAGES}")
