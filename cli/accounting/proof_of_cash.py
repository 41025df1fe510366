"""tallygate proof-of-cash, and tallygate classify"""

from datetime import datetime
from typing import Any

import click

from cells.routing import routed
from cli.options import DAY, by_person, output_format
from cli.output import heading, in_major_units, print_json, print_result, print_rows, print_table
from cli.progress import busy
from cli.running import FAULT, command, runtime
from domain.accounting.proof_of_cash import MOVED
from services.evidence import classifying
from services.ledger.calendar import check_zone

_TIE_OUT = "closing provider_closing in_transit unexplained"
_FIGURES = f"opening {' '.join(MOVED)} {_TIE_OUT}"
_ITEMS_IN_A_TABLE = 50


@command("proof-of-cash")
@click.option("--from", "first", type=DAY, required=True, help="The first day.")
@click.option("--to", "last", type=DAY, required=True, help="The last.")
async def proof_of_cash(first: datetime, last: datetime) -> int:
    """Set what the ledger says each provider account owes against the provider's own rows.

    It exits 1 if anything is unexplained on any of the days. --csv gives a row for each day.
    """
    from services.accounting.proof_of_cash import prove

    async with runtime() as opened:
        await routed(check_zone)(opened)
        with busy("Proving the cash"):
            proof = await routed(prove)(opened, first.date(), last.date())
    if output_format() == "json":
        await print_json(proof)
    elif output_format() == "csv":
        columns = f"connection account currency day {_FIGURES}"
        days = (account | day for account in proof["accounts"] for day in account["days"])
        await print_rows(({name: day[name] for name in columns.split()} for day in days), columns)
    else:
        await print_proof(proof)
    is_explained = not any(each["unexplained_items"] for each in proof["accounts"])
    return 0 if is_explained and not proof["unclassified"] else FAULT


async def print_proof(proof: dict[str, Any], *, daily: bool = True) -> None:
    for account in proof["accounts"]:
        name = "/".join(filter(None, (account["connection"], account["account"])))
        heading(f"{name}, {account['currency']} (what the provider owes us is positive)")
        rows = [*(account["days"] if daily else ()), account | {"day": "period"}]
        moved = [column for column in MOVED if any(row[column] for row in rows)]
        amounts = f"opening {' '.join(moved)} {_TIE_OUT}"
        shown = in_major_units((row | {"currency": account["currency"]} for row in rows), amounts)
        await print_table(shown, f"day {amounts}")
        if (until := account["reported_until"]) and until < proof["to"]:
            click.echo(f"Its settlement reports end on {until}.")
        await _print_items(f"On its way at the end of {proof['to']}", account, "in_transit_items")
        await _print_items("Unexplained", account, "unexplained_items")
    if total := proof.get("total"):
        heading(f"All accounts in {total['currency']}, at the rates of {proof['to']}")
        if total["objections"]:
            click.echo(f"No figures, since {'; '.join(total['objections'])}.")
        else:
            await print_table(in_major_units([total], _TIE_OUT), _TIE_OUT)
    if proof["unclassified"]:
        heading("Money of unknown kinds: say what each is with `tallygate classify`")
        await print_table(proof["unclassified"], "connection label rows currency amount first_day")
    if proof["not_covered"]:
        heading("Reports are incomplete, so a close would be refused")
        await print_table(proof["not_covered"], "connection detail")
    verdict = "ties out" if proof["ties_out"] else "is not proved"
    colour = "green" if proof["ties_out"] else "red"
    click.secho(
        f"\nFrom {proof['from']} to {proof['to']} the cash {verdict}.", fg=colour, bold=True
    )


async def _print_items(title: str, account: dict[str, Any], which: str) -> None:
    if items := account[which]:
        click.echo(f"\n{title} (the ledger less the provider):")
        first = (item | {"currency": account["currency"]} for item in items[:_ITEMS_IN_A_TABLE])
        listed = await print_table(first, "since until amount movement provider_ref detail rows")
        if more := len(items) - listed:
            click.echo(f"and {more:,} more: see --json")


@command()
@click.argument("label", metavar="TYPE")
@click.option("--as", "kind", required=True, type=click.Choice(list(map(str, classifying.CLASSES))))
@click.option("--connection", help="Needed where there are several.")
@by_person
@click.option("--note", required=True, help="How you know.")
async def classify(label: str, kind: str, connection: str | None, person: str, note: str) -> None:
    """Say what the provider's rows of an unknown TYPE are.

    Those in the books are booked again on their own days, and later ones are booked the same way.
    """
    async with runtime() as opened:
        rows = await routed(classifying.classify)(opened, connection, label, kind, person, note)
    await print_result(
        {"type": label, "as": kind, "rows": rows},
        f"Rows of the type {label} are booked as {kind}; {rows:,} were booked again.",
    )
