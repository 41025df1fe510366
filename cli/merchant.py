"""tallygate merchants"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cells.routing import routed
from cli.access.caller import identify, operator_option
from cli.evidence.options import FILE, read_options
from cli.options import paged
from cli.output import print_result, print_rows
from cli.progress import busy
from cli.running import actor, group, opened_database
from cli.settlement.payouts import describe_request
from domain.evidence.files import ReadOptions
from domain.merchant.fields import FIELDS
from services.merchant import profiles

_BANK_ACCOUNT = {
    "holder": "Bank account: the name on it. By default, the merchant's.",
    "iban": "Bank account: its IBAN.",
    "number": "Bank account: its number, where it has no IBAN.",
    "clearing_system": "Bank account: such as USABA or GBDSC.",
    "clearing_code": "Bank account: its bank's routing number or sort code.",
    "bic": "Bank account: its bank's BIC.",
    "town": "Bank account: the holder's town.",
    "country": "Bank account: the holder's country, such as DE.",
}


def _fields(command: Callable[..., Any]) -> Callable[..., Any]:
    command = operator_option(command)
    for name, description in reversed(_BANK_ACCOUNT.items()):
        flag = f"--bank-{name.replace('_', '-')}"
        command = click.option(flag, help=description)(command)
    for name, (_, description) in reversed(FIELDS.items()):
        flag = f"--{name.replace('_', '-')}"
        command = click.option(flag, multiple=True, help=description)(command)
    return click.argument("merchant_id", metavar="ID")(command)


async def _save_one(merchant_id: str, given: dict[str, Any], *, exists: bool) -> None:
    typed = {name: " ".join(given[name]) for name in FIELDS if given[name]}
    account = {name: text for name in _BANK_ACCOUNT if (text := given[f"bank_{name}"])}
    caller = await identify(given["operator"])
    async with opened_database() as database:
        saved = await routed(profiles.save)(
            database, caller, merchant_id, typed, account, exists=exists
        )
    notes = [describe_request(saved["bank_account"])] if account else []
    notes += [f"It lives in the cell {saved['cell']}."] if "cell" in saved else []
    await print_result(saved, f"Saved the merchant {merchant_id}.", notes)


@group()
def merchants() -> None:
    """Add, change and import merchants, and the routes by which payments find them."""


@merchants.command()
@_fields
async def add(merchant_id: str, **given: Any) -> None:
    """Add a merchant. Each route may be given several times."""
    await _save_one(merchant_id, given, exists=False)


@merchants.command()
@_fields
async def update(merchant_id: str, **given: Any) -> None:
    """Change what is given. A kind of route is replaced whole, and '' empties it."""
    await _save_one(merchant_id, given, exists=True)


@merchants.command("import")
@click.argument("file", type=FILE)
@read_options
async def import_(file: Path, options: ReadOptions) -> None:
    """Add or change the merchants in a CSV or xlsx file: all of them, or none."""
    async with opened_database() as database:
        with busy("Importing"):
            count = await routed(profiles.import_merchants)(database, file, options, actor())
    await print_result({"merchants": count}, f"Saved {count:,} merchant(s).")


@merchants.command("list")
@paged
async def list_(limit: int | None, after: str | None) -> None:
    """Merchants, by id."""
    async with opened_database() as database:
        rows = routed(profiles.list_merchants)(database, after, limit)
        await print_rows(rows, "id name paid_by paid_from timezone routes terms", limit=limit)
