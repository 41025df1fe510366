"""tallygate ledger, and tallygate replay"""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cells.routing import routed
from cells.scope import current_scope
from cli.accounting.books import COLUMNS, print_books, write_export
from cli.options import DAY, output_format, period
from cli.output import print_csv, print_json, print_result, print_rows
from cli.progress import progress_bar
from cli.running import FAULT, command, group, opened_database
from services.accounting import export as books
from services.ledger.calendar import check_zone

if TYPE_CHECKING:
    from services.ledger.verification import Verified

_FORMATS = ("xero", "quickbooks", "netsuite", "hledger")


@group()
def ledger() -> None:
    """The trial balance, the chart of accounts, exports, and a check of every chain."""


@ledger.command()
@click.option("--merchant", metavar="ID", help="Only this merchant's accounts.")
@click.option("--by-merchant", is_flag=True, help="Each merchant's share of each account.")
@click.option("--as-of", type=DAY, help="At the end of this day, by effective date.")
@click.option(
    "--chart", "in_chart", is_flag=True, help="In the chart's accounts and [books] currency."
)
async def balances(
    merchant: str | None, by_merchant: bool, as_of: datetime | None, in_chart: bool
) -> int:
    """The trial balance. Debits are positive, and each currency adds up to zero.

    With --chart it exits 1 if an exchange rate is missing.
    """
    from services.accounting.books import trial_balance

    if in_chart and (merchant or by_merchant):
        raise click.UsageError("--chart is of the whole business, so it takes no merchant")
    async with opened_database() as database:
        if day := as_of.date() if as_of else None:
            await routed(check_zone)(database)
        if not in_chart:
            rows = routed(books.trial_balance)(database, merchant, day, by_merchant=by_merchant)
            await print_rows(rows, f"currency {'merchant' if by_merchant else ''} account balance")
            is_whole_table = output_format() == "table" and not (merchant or by_merchant)
            if is_whole_table and database.settings.books.currency:
                await print_books(await routed(trial_balance)(database, day))
            return 0
        report = await routed(trial_balance)(database, day)
    if output_format() == "json":
        await print_json(report)
    elif output_format() == "csv" and not report["objections"]:
        await print_csv(report["accounts"], COLUMNS.split())
    else:
        await print_books(report)
    return FAULT if report["objections"] else 0


@ledger.command()
async def chart() -> None:
    """The chart of accounts. Change it, or add to it, under [books.accounts.KEY]."""
    async with opened_database() as database:
        accounts = sorted(database.settings.chart.accounts.values(), key=lambda each: each.code)
    await print_rows([each._asdict() for each in accounts], "key code name type")


@ledger.command()
@click.option("--from", "first", type=DAY, help="The first day.  [default: all days]")
@click.option("--to", "last", type=DAY, help="The last.")
@click.option("--merchant", metavar="ID", help="Only this merchant's entries.")
@click.option("--daily", is_flag=True, help="One journal for each day and currency, summed.")
@click.option("--format", "form", type=click.Choice(_FORMATS), help="The package that imports it.")
@click.option(
    "--by", type=click.Choice(["day", "payout"]), help="What --format sums.  [default: day]"
)
@click.option(
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder, for as many files as the package's limits call for.",
)
@click.option("--tax-rate", help="Xero's name for no tax.  [default: Tax Exempt]")
@click.option("--subsidiary", help="NetSuite's, if you have several.")
@click.option(
    "--date-order",
    type=click.Choice(["mdy", "dmy"]),
    help="For QuickBooks and NetSuite.  [default: mdy]",
)
async def export(
    first: datetime | None,
    last: datetime | None,
    merchant: str | None,
    daily: bool,
    form: str | None,
    by: str | None,
    folder: Path | None,
    **choices: str | None,
) -> None:
    """The entries as CSV, or with --format, journals that an accounting package imports."""
    days, given = period(first, last), {name: text for name, text in choices.items() if text}
    if not form and (by or folder or given):
        raise click.UsageError(f"those options go with --format: {', '.join(_FORMATS)}")
    if form and (merchant or (daily and by == "payout")):
        raise click.UsageError("--format is of the whole business, and either by day or by payout")
    async with opened_database() as database:
        await routed(check_zone)(database)
        if form:
            from domain.accounting.journal_files import Choices
            from services.accounting.journal_export import export_journals

            exported = await routed(export_journals)(
                database, form, days, Choices(**given), by_payout=by == "payout"
            )
            await write_export(exported, form, folder)
            return
        rows = routed(books.export)(database, *days or (date.min, date.max), merchant, daily=daily)
        if output_format() == "json":
            await print_json(rows)
        else:
            await print_csv(rows, books.export_columns(daily=daily))


@ledger.command()
async def verify() -> int:
    """Check every hash chain, journal, position, anchor and archived file. Exits 1 on a fault."""
    from services.ledger.verification import verify as check

    async with opened_database() as database:
        with progress_bar() as show:
            result = await routed(check)(
                database, lambda count: show("Checking entries", count, None)
            )
    counted = f"{result.entries:,} entries in {result.accounts:,} accounts"
    verdict = "FAULTY" if result.faults else "INCOMPLETE" if current_scope().missing else "sound"
    notes = [*_about_anchors(result), *result.faults]
    await print_result({"ok": not result.faults, **vars(result)}, f"{counted}: {verdict}.", notes)
    return FAULT if result.faults else 0


def _about_anchors(result: "Verified") -> Iterator[str]:
    if result.newest_anchor_at is None:
        why = (
            "archive.store is not set" if result.anchors is None else "the archive has none of ours"
        )
        yield f"No anchor was checked, since {why}. Recomputed hashes would not show."
    else:
        age = timedelta(seconds=result.newest_anchor_age_seconds or 0)
        newest = f"{result.newest_anchor_at:%F %R} UTC, {age} ago"
        yield f"Checked against {result.anchors:,} anchor(s). The newest is of {newest}."
    if result.files:
        yield f"Checked {result.files:,} archived file(s) against their SHA-256."
    if result.files_lost:
        yield f"{result.files_lost:,} file(s) of bodies or payments were given up as lost."
    for each in result.restores:
        yield (
            f"On {each['at']:%F}, {each['by']} accepted a restore and set aside "
            f"{len(each['sets_aside']):,} anchor(s): {each['reason']}"
        )


@command()
async def replay() -> int:
    """Rebuild every position from the stored bytes, aside. Exits 1 on any difference."""
    from services.ledger.replay import replay as rebuild

    async with opened_database() as database:
        with progress_bar() as show:
            result = await routed(rebuild)(database, lambda count: show("Replaying", count, None))
    sentence = f"Replayed {result.deliveries:,} deliveries: {result.different:,} difference(s)."
    await print_result({"ok": not result.different, **vars(result)}, sentence, result.differences)
    return FAULT if result.different else 0
