"""tallygate merchants"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from activities.merchant import save
from cli.files import FILE, read_options
from cli.options import paged
from cli.output import print_result, print_rows
from cli.running import actor, database, runs
from db import merchant
from domain.errors import BadInputError
from domain.merchant import PAYERS
from providers.files.options import ReadOptions

_ROUTES = {
    "--account": "A Stripe connected account, or an Adyen merchant account.",
    "--store": "An Adyen store.",
    "--balance-account": "An Adyen balance account.",
    "--metadata": "A value of the merchant metadata key, beside the merchant's own id.",
}


def _fields(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.argument("merchant_id", metavar="ID"),
        click.option("--name"),
        click.option("--paid-by", type=click.Choice(PAYERS), help="[default: provider]"),
        click.option(
            "--paid-from",
            type=click.DateTime(["%Y-%m-%d"]),
            help="When we take over.  [default: today]",
        ),
        click.option("--timezone", metavar="ZONE", help="[default: UTC]"),
        *(click.option(flag, multiple=True, help=said) for flag, said in _ROUTES.items()),
    ]
    for option in reversed(options):
        command = option(command)
    return command


async def _save_one(merchant_id: str, given: dict[str, Any], *, exists: bool) -> None:
    changes = {name: value for name, value in given.items() if value not in (None, ())}
    if "paid_from" in changes:
        changes["paid_from"] = changes["paid_from"].date()
    async with database() as db:
        saved = await save(db, actor(), merchant_id, changes, exists=exists)
    await print_result(structs.asdict(saved), f"Saved the merchant {saved.id}.")


@click.group()
def merchants() -> None:
    """Add, change and import merchants, and the routes by which payments find them."""


@merchants.command()
@_fields
@runs
async def add(merchant_id: str, **given: Any) -> None:
    """Add a merchant. Each route may be given several times."""
    await _save_one(merchant_id, given, exists=False)


@merchants.command()
@_fields
@runs
async def update(merchant_id: str, **given: Any) -> None:
    """Change what is given. A kind of route is replaced whole, and '' empties it."""
    await _save_one(merchant_id, given, exists=True)


@merchants.command("import")
@click.argument("file", type=FILE)
@read_options
@runs
async def import_(file: Path, options: ReadOptions) -> None:
    """Add or change the merchants in a CSV or xlsx file: all of them, or none."""
    from providers.standard.merchants import read_merchants

    count = 0
    async with database() as db:
        for place, merchant_id, changes in read_merchants(file, options):
            try:
                await save(db, actor(), merchant_id, changes, exists=None)
            except BadInputError as error:
                raise BadInputError(f"{place}: {error}") from None
            count += 1
    await print_result({"merchants": count}, f"Saved {count:,} merchant(s).")


@merchants.command("list")
@paged
@runs
async def list_(limit: int | None, after: str | None) -> None:
    """Merchants, by id."""
    async with database() as db:
        rows = merchant.listing(db, after, limit)
        await print_rows(rows, "id name paid_by paid_from timezone routes", limit=limit)
