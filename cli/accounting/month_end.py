"""tallygate close, and tallygate audit-pack"""

import asyncio
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from cells.routing import routed
from cli.accounting.books import print_books
from cli.accounting.proof_of_cash import print_proof
from cli.findings import COLUMNS
from cli.options import output_format
from cli.output import (
    heading,
    in_major_units,
    print_json,
    print_result,
    print_rows,
    print_table,
    printable,
)
from cli.progress import busy
from cli.running import FAULT, actor, command, runtime
from domain.accounting.closing import Acceptance
from domain.errors import BadInputError, NotTiedOutError
from services.accounting.month_end import close_month, month_report
from services.ledger.calendar import check_zone

_ROLLED = "opening debits credits closing"
_ACCOUNT = f"currency account scope {_ROLLED} late_entries"
_TIED = "ledger statement timing unexplained"
_FINDINGS_IN_A_TABLE = 50


@command()
@click.argument("month", metavar="MONTH", type=click.DateTime(["%Y-%m"]))
@click.option("--dry-run", is_flag=True, help="Print the report, and leave the month open.")
@click.option("--accept-difference", is_flag=True, help="Close it though it does not tie out.")
@click.option("--by", "person", default="", metavar="NAME", help="Who accepts the difference.")
@click.option("--note", default="", help="Why.")
@click.option("--version", help="Accept only the differences that --dry-run gave this version.")
async def close(
    month: datetime,
    dry_run: bool,
    accept_difference: bool,
    person: str,
    note: str,
    version: str | None,
) -> int:
    """Prove the cash of MONTH, such as 2031-03, and close it. That cannot be undone.

    A month that does not tie out is refused, with exit code 1, unless a person accepts that.
    What arrives later for a closed month is booked in the first open one, and marked.
    """
    if (person or note or version) and not accept_difference:
        raise click.UsageError("--by, --note and --version go with --accept-difference")
    acceptance = Acceptance(person, note, version) if accept_difference else None
    async with runtime(writes=not dry_run) as opened:
        await routed(check_zone)(opened)
        try:
            with busy("Proving the cash"):
                report = await (
                    routed(month_report)(opened, month.date())
                    if dry_run
                    else routed(close_month)(opened, month.date(), actor(), acceptance)
                )
        except NotTiedOutError as error:
            await _print_refusal(month, error)
            return FAULT
    if output_format() == "json":
        await print_json(report)
    elif output_format() == "csv":
        in_order = ({name: row[name] for name in _ACCOUNT.split()} for row in report["accounts"])
        await print_rows(in_order, _ACCOUNT)
    else:
        await _print(report)
    return 0


async def _print_refusal(month: datetime, error: NotTiedOutError) -> None:
    if output_format() == "json":
        await print_json(
            {"month": f"{month:%Y-%m}", "closed": False, "objections": error.objections}
        )
    lines = (
        f"Error: {error.summary}, so it stays open.",
        *(f"  {printable(each)}" for each in error.objections),
        "A missing rate cannot be accepted. `tallygate proof-of-cash` lists any other difference:",
        "mend it, or accept it with --accept-difference --by NAME --note WHY.",
    )
    click.echo("\n".join(lines), err=True)


async def _print(report: dict[str, Any]) -> None:
    if accepted := report.get("accepted"):
        click.echo(printable(f"{accepted['by']} accepted its differences: {accepted['note']}"))
    if objections := report.get("objections"):
        heading(f"Differences (version {report['version']})")
        click.echo("\n".join(map(printable, objections)))
    if proof := report.get("proof_of_cash"):  # a month that an earlier release closed has none
        await print_proof(proof, daily=False)
    heading("Accounts (debit balances are positive)")
    await print_table(in_major_units(report["accounts"], _ROLLED), _ACCOUNT)
    if books := report.get("books"):
        await print_books(books)
    if bank := report.get("bank"):
        heading("Bank (`tallygate bank reconciliation` lists the differences)")
        await print_table(in_major_units(bank, _TIED), f"currency {_TIED} ties_out")
    heading("Unsettled at the end of the month")
    await print_table(report["unsettled"], "currency account scope balance where")
    heading("Open findings")
    listed = await print_table(report["findings"][:_FINDINGS_IN_A_TABLE], COLUMNS)
    if more := sum(report["counts"].values()) - listed:
        click.echo(f"and {more:,} more")
    if earlier := ", ".join(report.get("also_closes", [])):
        verb = "closed" if report["closed"] else "will close"
        click.echo(f"\nAs the first close, it also {verb} {earlier}.")
    click.secho(f"\n{report['month']} is {'closed' if report['closed'] else 'open'}.", bold=True)


@command("audit-pack")
@click.argument("month", metavar="MONTH", type=click.DateTime(["%Y-%m"]))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: audit-pack-MONTH.xlsx]",
)
async def audit_pack(month: datetime, out: Path | None) -> int:
    """Write the audit pack of MONTH as an Excel workbook.

    A closed month is first archived, if need be. Exits 1 if the ledger and the archive differ.
    """
    from services.accounting.audit_pack import audit_pack as make

    async with runtime() as opened:
        await routed(check_zone)(opened)
        with busy("Making the audit pack"):
            pack = await routed(make)(opened, month.date(), may_seal=True)
    path = out or Path(pack.name)
    try:
        await asyncio.to_thread(path.write_bytes, pack.content)
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from None
    anchor, note = (None, pack.seal) if isinstance(pack.seal, str) else (pack.seal.name, None)
    result = {"file": str(path), "closed": pack.is_closed, "anchor": anchor, "note": note}
    await print_result(result, f"Wrote {path}.", [note or f"It is sealed by {anchor}."])
    return FAULT if pack.is_damaged else 0
