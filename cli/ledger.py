"""tallygate ledger, and tallygate replay"""

import click

from cli.output import print_result, print_rows
from cli.progress import progress_bar
from cli.running import FAULT, database, runs, runtime
from db import ledger as ledger_db


@click.group()
def ledger() -> None:
    """The trial balance, and a check of every chain."""


@ledger.command()
@click.option("--merchant", metavar="ID", help="Only this merchant's accounts.")
@click.option("--by-merchant", is_flag=True, help="Each merchant's share of each account.")
@runs
async def balances(merchant: str | None, by_merchant: bool) -> None:
    """The trial balance. Debits are positive, and each currency adds up to zero."""
    async with database() as db:
        rows = ledger_db.balances(db, merchant, by_merchant=by_merchant)
        await print_rows(rows, f"currency {'merchant' if by_merchant else ''} account balance")


@ledger.command()
@runs
async def verify() -> int:
    """Check every hash chain, journal and position. Exits 1 on a fault."""
    from activities.ledger import verify as check

    async with runtime() as opened:
        with progress_bar() as tell:
            result = await check(opened.url, lambda count: tell("Checking entries", count, None))
    counted = f"{result.entries:,} entries in {result.accounts:,} accounts"
    verdict = "FAULTY" if result.faults else "sound"
    await print_result(
        {"ok": not result.faults, **vars(result)}, f"{counted}: {verdict}.", result.faults
    )
    return FAULT if result.faults else 0


@click.command()
@runs
async def replay() -> int:
    """Rebuild every position from the stored bytes, aside. Exits 1 on any difference."""
    from activities.replay import replay as rebuild

    async with runtime() as opened:
        with progress_bar() as tell:
            result = await rebuild(opened.url, lambda count: tell("Replaying", count, None))
    sentence = f"Replayed {result.deliveries:,} deliveries: {result.different:,} difference(s)."
    await print_result({"ok": not result.different, **vars(result)}, sentence, result.differences)
    return FAULT if result.different else 0
