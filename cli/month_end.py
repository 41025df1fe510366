"""tallygate close"""

from datetime import datetime
from typing import Any

import click

from cli.options import output_format
from cli.output import heading, in_major_units, print_json, print_rows, print_table
from cli.progress import busy
from cli.running import actor, database, runs

_ROLLED = "opening debits credits closing"
_ACCOUNT = f"currency account scope {_ROLLED} late_entries"
_FINDINGS_IN_A_TABLE = 50


@click.command()
@click.argument("month", metavar="MONTH", type=click.DateTime(["%Y-%m"]))
@click.option("--dry-run", is_flag=True, help="Print the report, and leave the month open.")
@runs
async def close(month: datetime, dry_run: bool) -> None:
    """Roll each account over MONTH, such as 2031-03, and close it. That cannot be undone.

    What arrives later for a closed month is booked in the first open one, and marked.
    """
    from activities.month_end import close_month, month_report

    async with database() as db:
        with busy("Rolling the accounts"):
            report = await (
                month_report(db, month.date())
                if dry_run
                else close_month(db, month.date(), actor())
            )
    if output_format() == "json":
        await print_json(report)
    elif output_format() == "csv":
        in_order = ({name: row[name] for name in _ACCOUNT.split()} for row in report["accounts"])
        await print_rows(in_order, _ACCOUNT)
    else:
        await _print(report)


async def _print(report: dict[str, Any]) -> None:
    from cli.findings import COLUMNS

    click.echo(f"{report['month']} is {'closed' if report['closed'] else 'open'}.")
    heading("Accounts (debit balances are positive)")
    await print_table(in_major_units(report["accounts"], _ROLLED), _ACCOUNT)
    heading("Unsettled at the end of the month")
    await print_table(report["unsettled"], "currency account scope balance where")
    heading("Open findings")
    listed = await print_table(report["findings"][:_FINDINGS_IN_A_TABLE], COLUMNS)
    if more := sum(report["counts"].values()) - listed:
        click.echo(f"and {more:,} more")
