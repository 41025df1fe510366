"""tallygate settlements"""

from datetime import datetime
from typing import Any

import click

from cells.routing import routed
from cli.options import DAY, FIRST_PAGE, ROW_ID, number, output_format, paged
from cli.output import heading, print_json, print_rows, print_table
from cli.progress import busy
from cli.running import actor, group, opened_database, runtime
from domain.ledger.booking import ID_PREFIX
from domain.money import shown
from domain.settlement.batches import TOTALS
from services.settlement import reading

_COLUMNS = f"id merchant date currency {' '.join(TOTALS)} net state"
_TABLE_COLUMNS = f"{_COLUMNS} waiting_for"
PAYOUT_COLUMNS = "id settlement merchant date amount currency rate state end_to_end_id reason"
_WITHHELD_COLUMNS = "payment provider_ref merchant amount currency reason"
_ITEM_COLUMNS = "item kind provider_ref merchant_reference amount currency reason"


def for_a_table(batch: dict[str, Any]) -> dict[str, Any]:
    """Format the totals as money. `print_table` does that by itself only for `gross` and `net`."""
    totals = {name: shown(batch[name], batch["currency"]) for name in TOTALS if name != "gross"}
    return batch | totals | {"net_currency": batch["currency"]}


@group()
def settlements() -> None:
    """Merchants' daily batches, line by line."""


@settlements.command("list")
@click.option("--merchant", metavar="ID")
@click.option("--date", "day", type=DAY, help="On the merchant's clock.")
@paged
async def list_(
    merchant: str | None, day: datetime | None, limit: int | None, after: str | None
) -> None:
    """Batches, newest first."""
    async with opened_database() as database:
        rows = routed(reading.list_batches)(
            database, merchant=merchant, day=day and day.date(), before=number(after), limit=limit
        )
        if output_format() == "table":
            rows = (for_a_table(row) async for row in rows)
        await print_rows(rows, _TABLE_COLUMNS, limit=limit, empty="No batches.")


@settlements.command()
@click.argument("settlement_id", metavar="ID", type=ROW_ID)
@paged
async def show(settlement_id: int, limit: int | None, after: str | None) -> None:
    """A batch with its payouts and its line items. CSV and JSON have every item."""
    async with (
        opened_database() as database,
        routed(reading.batch_detail)(database, settlement_id) as (batch, items),
    ):
        if output_format() == "json":
            await print_json(batch | {"items": items(None, None)})
        elif output_format() == "csv":
            await print_rows(items(None, None), _ITEM_COLUMNS)
        else:
            await print_table([for_a_table(batch)], _TABLE_COLUMNS)
            heading("Payouts")
            await print_table(batch["payouts"], PAYOUT_COLUMNS)
            heading("Items")
            await print_rows(items(number(after), limit), _ITEM_COLUMNS, limit=limit)


@settlements.command()
@click.option("--merchant", metavar="ID")
@paged
async def withheld(merchant: str | None, limit: int | None, after: str | None) -> None:
    """What batches have withheld and not yet released, by payment."""
    async with opened_database() as database:
        rows = routed(reading.list_withheld)(database, merchant, number(after, ID_PREFIX), limit)
        await print_rows(rows, _WITHHELD_COLUMNS, limit=limit, empty="Nothing is withheld.")


@settlements.command()
@click.argument("merchant", required=False)
@click.option("--dry-run", "is_dry", is_flag=True, help="Only show what would be paid and held.")
async def run(merchant: str | None, is_dry: bool) -> None:
    """Settle today now, without waiting for the cutoff: one merchant, or all that we pay.

    A day is settled once, so whatever comes after this goes into tomorrow's batch.
    """
    from services.settlement.batches import settle_today

    async with runtime() as opened:
        with busy("Settling"):
            result = await routed(settle_today)(
                opened, merchant, actor(), is_dry=is_dry, withheld_limit=FIRST_PAGE
            )
    if output_format() == "json":
        await print_json(result)
    elif output_format() == "csv":
        await print_rows(result["settlements"], _COLUMNS)
    else:
        nothing = "Nothing to settle: there is nothing new, or today is settled already."
        await print_table(map(for_a_table, result["settlements"]), _TABLE_COLUMNS, nothing)
        heading(f"Withheld (the first {FIRST_PAGE} payments of each merchant)")
        await print_table(result["withheld"], _WITHHELD_COLUMNS, "Nothing.")
        if is_dry:
            click.echo("\nThis was a dry run: nothing has changed.")
