"""tallygate reconcile, and tallygate runs"""

from datetime import date, datetime
from typing import Any

import click

from cells.routing import routed
from cli.findings import COLUMNS
from cli.options import DAY, number, output_format, paged, period
from cli.output import as_list, count, heading, in_major_units, print_json, print_rows, print_table
from cli.progress import busy
from cli.running import FAULT, UNREACHABLE, command, opened_database
from domain.findings.kinds import Severity, SourceStatus, Verdict
from domain.money import with_currency
from services.database import Database
from services.ledger.calendar import check_zone
from services.reconciliation.report import exception_report
from services.reconciliation.runs import list_runs, run_now

_FINDINGS_IN_A_TABLE = 200
_COLOURS = {Verdict.OK: "green", Verdict.MISMATCH: "red", Verdict.DEGRADED: "yellow"}


@command()
@click.option(
    "--fail-on",
    type=click.Choice([severity.value for severity in Severity]),
    default="break",
    show_default=True,
    help="Exit 1 while a finding this grave is open.",
)
@click.option("--full", is_flag=True, help="Compare every payment, not only those that changed.")
@click.option("--from", "first", type=DAY, help="Report on a period: its first day.")
@click.option("--to", "last", type=DAY, help="Its last. Every payment is then compared.")
async def reconcile(fail_on: str, full: bool, first: datetime | None, last: datetime | None) -> int:
    """Compare the ledger with each connection's sources and the bank now, and print the report."""
    days = period(first, last)
    async with opened_database() as opened:
        if days:
            await routed(check_zone)(opened)
        return await reconcile_and_print(
            opened, Severity(fail_on), full=full or bool(days), days=days
        )


async def reconcile_and_print(
    opened: Database, fail_on: Severity, *, full: bool, days: tuple[date, date] | None = None
) -> int:
    async def check_temporal() -> None:
        from workers.temporal import check_reachable  # Temporal's SDK is slow to load

        await check_reachable(opened.settings.temporal)

    with busy("Reconciling"):
        run_id = await routed(run_now)(opened, full=full, when_slow=check_temporal)
    limit = _FINDINGS_IN_A_TABLE if output_format() == "table" else None
    async with routed(exception_report)(opened, run_id, days, limit) as result:
        if output_format() == "json":
            await print_json(result)
        elif output_format() == "csv":
            await print_rows(result["findings"], COLUMNS)
        else:
            await print_report(result)
    if any(Severity(severity).at_least(fail_on) for severity in result["counts"]):
        return FAULT
    if any(source["status"] == SourceStatus.UNREACHABLE for source in result["sources"]):
        return UNREACHABLE
    return FAULT if result["verdict"] == Verdict.DEGRADED else 0


def print_verdict(result: dict[str, Any]) -> None:
    verdict = click.style(result["verdict"], fg=_COLOURS[result["verdict"]], bold=True)
    click.echo(f"Run {result['run']}: {verdict}")


async def print_report(result: dict[str, Any]) -> None:
    print_verdict(result)
    heading("Sources")
    await print_table(result["sources"], "connection source status detail", "No connection is set.")
    if days := result.get("period"):
        heading(f"Movements from {days['from']} to {days['to']}")
        totals = in_major_units(days["totals"], "ledger provider bank")
        await print_table(totals, "currency movement ledger provider bank")
    heading("Findings")
    more = sum(result["counts"].values()) - await print_table(result["findings"], COLUMNS)
    if more > 0:
        click.echo(f"and {more:,} more: see `tallygate findings list --all`")
    if exposure := ", ".join(with_currency(n, code) for code, n in result["exposure"].items()):
        click.echo(f"\nExposure: {exposure}")
    click.echo(f"Blocked: {await count(result['blocked']):,} payment(s)")
    if result["all_payouts_stopped"]:
        click.secho("So many findings are open that all payouts are stopped.", fg="red")
    for part, title, columns in (
        ("overrides", "Overrides", "id live approver expires_at payments revoked reason"),
        (
            "lapsing",
            "Authorisations close to lapsing",
            "provider_ref currency authorized lapses_at",
        ),
    ):
        if rows := await as_list(result[part]):
            heading(title)
            await print_table(rows, columns)
    await _print_sweeps(result["sweeps"] or {})


async def _print_sweeps(sweeps: dict[str, Any]) -> None:
    """Print only the sweeps that found something."""
    checks = {name: swept for name, swept in sweeps.items() if name != "reserve"}
    if found := [{"sweep": name, **swept} for name, swept in checks.items() if swept["count"]]:
        heading("Splits and balance accounts that differ or are overdue")
        await print_table(found, "sweep count samples")
    if reserves := [row for row in sweeps.get("reserve", ()) if row["held"] or row["target"]]:
        heading("Reserves")
        amounts = "held target overdue"
        await print_table(in_major_units(reserves, amounts), f"currency mode {amounts} samples")


@command()
@paged
async def runs(limit: int | None, after: str | None) -> None:
    """Past reconciliations and their verdicts, newest first."""
    async with opened_database() as opened:
        rows = routed(list_runs)(opened, number(after), limit)
        columns = f"id {'cell' if opened.settings.cells else ''} verdict started_at finished_at"
        await print_rows(rows, columns, limit=limit)
