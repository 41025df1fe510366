"""tallygate bank"""

from datetime import datetime

import click

from cells.routing import routed
from cli.options import DAY, ROW_ID, by_person, number, options, output_format, paged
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
from cli.running import FAULT, group, opened_database, runtime
from services.bank import decisions, listing

_signed = options(by_person, click.option("--note", required=True, help="Why."))
_line_id = click.argument("line_id", metavar="LINE", type=ROW_ID)
_line_ids = click.argument("line_ids", metavar="LINE...", nargs=-1, required=True, type=ROW_ID)


@group()
def bank() -> None:
    """Statement lines, and what they were matched to. Findings follow at the next run."""


@bank.command()
@click.option("--state", type=click.Choice(listing.LINE_STATES))
@paged
async def lines(state: str | None, limit: int | None, after: str | None) -> None:
    """Booked movements, in the order they were imported. Credits are positive."""
    async with opened_database() as database:
        rows = routed(listing.list_lines)(database, state, number(after), limit)
        columns = "id booked_on currency amount state payout booked_to code party text"
        await print_rows(rows, columns, limit=limit)


@bank.command()
@paged
async def statements(limit: int | None, after: str | None) -> None:
    """Imported statements and notifications, newest first."""
    async with opened_database() as database:
        rows = routed(listing.list_statements)(database, number(after), limit)
        columns = "id account format name page first_day last_day entries currency balance"
        await print_rows(rows, columns, limit=limit)


@bank.command()
async def fetch() -> None:
    """Import what is in the bank's incoming folder now."""
    from services.bank.reconciling import read_incoming

    async with runtime(writes=True) as opened:
        if opened.settings.bank is None:
            raise click.UsageError("the settings have no [bank]; use `tallygate import FILE`")
        with busy("Importing"):
            count = await routed(read_incoming)(opened)
    await print_result({"files": count}, f"Took in {count:,} file(s).")


@bank.command()
@_line_id
async def candidates(line_id: int) -> None:
    """The payouts that an open line may be, nearest first. `delta` is the line less the payout."""
    async with opened_database() as database:
        _, rows, _ = await routed(decisions.candidates)(database, line_id)
    columns = (
        "payout connection merchant date state is_return currency amount delta version warning"
    )
    await print_rows(rows, columns, empty="No payout fits that line.")


@bank.command()
@_line_id
@click.argument("payout")
@_signed
@click.option("--version", help="From `bank candidates`. Needed for a difference or a warning.")
async def match(line_id: int, payout: str, person: str, note: str, version: str | None) -> None:
    """Say which payout a line is, to settle a tie or accept another amount."""
    shown = [version] if version else []
    async with opened_database() as database:
        made = await routed(decisions.match_by_hand)(database, line_id, payout, person, note, shown)
    notes = [] if made["delta"] == 0 else ["The difference is a finding until it is resolved."]
    await print_result(made, f"Matched line {line_id} to {made['payout']}.", notes)


@bank.command()
@_line_id
@click.argument("payout")
@_signed
async def unmatch(line_id: int, payout: str, person: str, note: str) -> None:
    """Say that a line is not the payout that it was matched to, and reverse what was booked."""
    async with opened_database() as database:
        await routed(decisions.unmatch)(database, line_id, payout, person, note)
    await print_result(
        {"line": line_id, "payout": payout}, f"Unmatched line {line_id} from {payout}."
    )


@bank.command()
@_line_ids
@_signed
async def unrelated(line_ids: tuple[int, ...], person: str, note: str) -> None:
    """Mark lines as having nothing to do with any payout."""
    async with opened_database() as database:
        await routed(decisions.mark_unrelated)(database, line_ids, person, note)
    await print_result({"lines": line_ids}, f"Marked {len(line_ids):,} line(s) as unrelated.")


@bank.command()
@_line_ids
@click.option("--account", required=True, help="Its key, code or name in the chart of accounts.")
@_signed
async def book(line_ids: tuple[int, ...], account: str, person: str, note: str) -> None:
    """Book lines that are no payouts, such as rent or interest, to an account."""
    async with opened_database() as database:
        key = await routed(decisions.book_lines)(database, line_ids, account, person, note)
    booked = {"lines": line_ids, "account": key}
    await print_result(booked, f"Booked {len(line_ids):,} line(s) to {key}.")


@bank.command()
@click.option("--as-of", type=DAY, required=True, help="At the end of this day.")
async def reconciliation(as_of: datetime) -> int:
    """Tie the ledger's bank balance to the statements'. Exits 1 if more than timing is between."""
    from services.bank.balances import bank_reconciliation

    async with opened_database() as database:
        found = await routed(bank_reconciliation)(database, as_of.date())
    ties_out = all(each["ties_out"] for each in found)
    items = [{"currency": each["currency"], **item} for each in found for item in each["items"]]
    if output_format() == "json":
        await print_json({"as_of": as_of.date(), "ties_out": ties_out, "currencies": found})
    elif output_format() == "csv":
        await print_rows(items, "currency day amount reason about text detail")
    else:
        figures = "ledger statement timing unexplained"
        await print_table(in_major_units(found, figures), f"currency {figures} ties_out")
        heading("Differences (the ledger less the bank)")
        await print_table(items, "day currency amount reason about text")
        for lacking in (text for each in found for text in each["not_covered"]):
            click.echo(printable(f"Not covered: {lacking}."))
    return 0 if ties_out else FAULT


@bank.command()
@_line_ids
@by_person
async def reopen(line_ids: tuple[int, ...], person: str) -> None:
    """Take back a decision on lines, and reverse what it booked."""
    async with opened_database() as database:
        await routed(decisions.reopen)(database, line_ids, person)
    await print_result({"lines": line_ids}, f"Reopened {len(line_ids):,} line(s).")


@bank.group()
def rules() -> None:
    """Kinds of line that are unrelated, such as rent or the bank's fees."""


@rules.command()
@click.option("--code", help="The bank's whole code for the kind, as `bank lines` shows it.")
@click.option("--party", help="Part of the other party's name.")
@click.option("--text", help="Part of the line's text.")
@click.option("--direction", type=click.Choice(["credit", "debit"]))
@click.option("--account", help="Book the lines to this account of the chart.")
@_signed
async def add(person: str, note: str, account: str | None, **conditions: str | None) -> None:
    """Cover every line, past and future, that meets all the conditions and names no payout."""
    async with opened_database() as database:
        rule_id = await routed(decisions.add_rule)(database, conditions, person, note, account)
    await print_result({"rule": rule_id}, f"Added rule {rule_id}.")


@rules.command("list")
@paged
async def list_(limit: int | None, after: str | None) -> None:
    """The rules, oldest first."""
    async with opened_database() as database:
        rows = routed(listing.list_rules)(database, number(after), limit)
        await print_rows(rows, "id code party text direction booked_to made_by note", limit=limit)


@rules.command()
@click.argument("rule_id", metavar="RULE", type=ROW_ID)
@by_person
async def remove(rule_id: int, person: str) -> None:
    """The lines that it covered are open again, except those that it booked in closed months."""
    async with opened_database() as database:
        await routed(decisions.remove_rule)(database, rule_id, person)
    await print_result({"rule": rule_id}, f"Removed rule {rule_id}.")
