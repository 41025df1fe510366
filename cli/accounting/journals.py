"""tallygate journals"""

from datetime import datetime

import click

from cells.routing import routed
from cli.access.caller import identify, operator_option
from cli.options import DAY, ROW_ID, number, paged, period
from cli.output import print_result, print_rows
from cli.running import group, opened_database
from cli.settlement.payouts import approve, describe_request, reject, withdraw
from domain.accounting.manual_journals import TypedLine, drafted
from services.accounting import manual_journals
from services.ledger import calendar

_Lines = tuple[tuple[str, str], ...]
_date = click.option("--date", "day", type=DAY, help="Its effective date.  [default: today]")
_reason = click.option("--reason", required=True)


@group()
def journals() -> None:
    """Manual journals. Each takes two operators, and only a reversal undoes it."""


for _command in (approve, reject, withdraw):
    journals.add_command(_command)


@journals.command()
@click.option("--debit", "debited", nargs=2, multiple=True, metavar="ACCOUNT AMOUNT")
@click.option("--credit", "credited", nargs=2, multiple=True, metavar="ACCOUNT AMOUNT")
@click.option("--currency", required=True)
@_date
@_reason
@operator_option
async def add(
    debited: _Lines,
    credited: _Lines,
    currency: str,
    day: datetime | None,
    reason: str,
    operator: str | None,
) -> None:
    """Ask for a journal. Repeat --debit and --credit for more lines.

    ACCOUNT is a key, code or name in the chart of accounts, and AMOUNT is as 1250.00.
    """
    from services.settlement.approvals import ask_for_journal

    lines = [TypedLine(*each, is_debit=True) for each in debited]
    lines += [TypedLine(*each, is_debit=False) for each in credited]
    caller = await identify(operator)
    async with opened_database() as database:
        on = day.date() if day else await routed(calendar.today)(database)
        journal = drafted(database.settings.chart, on, currency, reason, lines)
        request = await routed(ask_for_journal)(database, journal, caller)
    await print_result(request, describe_request(request, "journals"))


@journals.command()
@click.argument("journal_id", metavar="JOURNAL", type=ROW_ID)
@_date
@_reason
@operator_option
async def reverse(journal_id: int, day: datetime | None, reason: str, operator: str | None) -> None:
    """Ask for the journal that undoes an approved one."""
    from services.settlement.approvals import ask_for_journal

    caller = await identify(operator)
    async with opened_database() as database:
        on = day.date() if day else await routed(calendar.today)(database)
        journal = await routed(manual_journals.draft_reversal)(database, journal_id, on, reason)
        request = await routed(ask_for_journal)(database, journal, caller)
    await print_result(request, describe_request(request, "journals"))


@journals.command("list")
@click.option("--from", "first", type=DAY, help="The first day.  [default: all days]")
@click.option("--to", "last", type=DAY, help="The last.")
@paged
async def list_(
    first: datetime | None, last: datetime | None, limit: int | None, after: str | None
) -> None:
    """Manual journals, newest first. Only approved ones are in the ledger."""
    async with opened_database() as database:
        rows = routed(manual_journals.list_journals)(
            database, period(first, last), number(after), limit
        )
        columns = "id state date currency amount first_operator approved_by reversed_by reason"
        await print_rows(rows, columns, limit=limit, empty="No manual journals.")
