"""tallygate fees"""

from datetime import datetime
from typing import Any

import click

from cells.routing import routed
from cli.options import DAY, FIRST_PAGE, output_format, period
from cli.output import Rows, as_list, heading, in_major_units, print_json, print_rows, print_table
from cli.running import FAULT, group, opened_database
from services import fees as service
from services.ledger import calendar

_AMOUNTS = ("fees", "other_fees", "agreed", "overcharged")
_OVERCHARGE_COLUMNS = "connection provider_ref at method currency gross fee agreed overcharged"


@group()
def fees() -> None:
    """What the providers took, against what was agreed."""


@fees.command()
@click.option("--from", "first", type=DAY, help="The first day. By default, last month's first.")
@click.option("--to", "last", type=DAY, help="The last.")
@click.option("--connection", metavar="NAME")
async def audit(first: datetime | None, last: datetime | None, connection: str | None) -> int:
    """Give the effective rate, and each capture that was charged more than `fee_schedule` allows.

    It exits 1 if there is anything to claim back. --csv lists every overcharge, for the claim.
    """
    days = period(first, last)
    async with opened_database() as database:
        days = days or await routed(service.recent_period)(database)
        report = await routed(service.audit)(database, days, connection)
        count = sum(total["overcharges"] for total in report["totals"])
        limit = FIRST_PAGE if output_format() == "table" else None
        overcharges: Rows = (
            routed(service.overcharges)(database, days, connection, limit) if count else []
        )
        if output_format() == "json":
            await print_json(report | {"overcharges": overcharges})
        elif output_format() == "csv":
            await print_rows(overcharges, _OVERCHARGE_COLUMNS)
        else:
            local = (await routed(calendar.load)(database)).local
            listed = [dict(row, at=local(row["at"])) for row in await as_list(overcharges)]
            await _print(report, listed, count)
    return FAULT if count else 0


async def _print(report: dict[str, Any], overcharges: list[dict[str, Any]], count: int) -> None:
    heading(f"Fees on captures, from {report['from']} to {report['to']}")
    await _table(
        report["methods"],
        "connection method paid_in currency captures gross fees rate_percent agreed overcharged",
        "No settlement row states a fee on those days.",
    )
    if report["totals"]:
        heading("With the fees on refunds, disputes and the account")
        await _table(
            report["totals"], "connection currency gross fees other_fees rate_percent overcharged"
        )
    if overcharges:
        heading("To claim back")
        await _table(overcharges, _OVERCHARGE_COLUMNS)
    if more := count - len(overcharges):
        click.echo(f"and {more:,} more: see --csv")
    if unchecked := sum(total["unchecked"] for total in report["totals"]):
        click.echo(f"\n{unchecked:,} capture(s) were not checked: no line of the schedule fits.")


async def _table(rows: list[dict[str, Any]], columns: str, empty: str = "") -> None:
    """`gross` and `fee` are shown as in any settlement row."""
    amounts = " ".join(name for name in columns.split() if name in _AMOUNTS)
    settled = (row | {"net_currency": row["currency"]} for row in rows)
    await print_table(in_major_units(settled, amounts), columns, empty)
