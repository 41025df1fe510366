"""tallygate payouts"""

from typing import Any

import click

from cells.routing import routed
from cli.access.caller import KEY_VARIABLE, identify, operator_option
from cli.options import ROW_ID, number, paged
from cli.output import print_result, print_rows, printable
from cli.running import group, opened_database
from cli.settlement.batches import PAYOUT_COLUMNS
from domain.settlement.approvals import Action, ApprovalState
from domain.settlement.payouts import PayoutState
from services.settlement import approval_ending
from services.settlement.reading import list_payouts


def describe_request(request: dict[str, Any], commands: str = "payouts") -> str:
    what = f"Request {request['id']} ({request['action'].replace('_', ' ')})"
    if request["approved_by"]:
        return f"{what} was approved by {request['first_operator']} and {request['approved_by']}."
    if request["state"] != ApprovalState.WAITING:
        return f"{what} is {request['state']}."
    who = "a second operator" if request["first_operator"] else "two operators"
    approval = f"tallygate {commands} approve {request['id']} --operator NAME"
    return f"{what} waits for {who} to run: {approval}"


@group()
def payouts() -> None:
    """Our payouts to merchants, and their state at the bank."""


@payouts.command("list")
@click.option("--merchant", metavar="ID")
@click.option("--state", type=click.Choice([each.value for each in PayoutState]))
@paged
async def list_(
    merchant: str | None, state: str | None, limit: int | None, after: str | None
) -> None:
    """Payouts, newest first."""
    async with opened_database() as database:
        rows = routed(list_payouts)(
            database, merchant=merchant, state=state, before=number(after), limit=limit
        )
        await print_rows(rows, PAYOUT_COLUMNS, limit=limit, empty="No payouts.")


@payouts.command()
@click.argument("settlement_id", metavar="SETTLEMENT", type=ROW_ID)
@click.option("--reason", required=True)
@click.option(
    "--amount", type=int, help="The net that you saw, in minor units. It must still be so."
)
@operator_option
async def release(
    settlement_id: int, reason: str, amount: int | None, operator: str | None
) -> None:
    """Pay a batch whose payout failed or came back, or that was cut with no bank.

    Where its payout's outcome is unknown, the very same file is sent again. It is refused while
    the gate refuses any payment that the batch pays.
    """
    from services.settlement.approvals import ask_for_release

    caller = await identify(operator)
    async with opened_database() as database:
        request = await routed(ask_for_release)(database, settlement_id, reason, caller, amount)
    await print_result(request, describe_request(request))


@payouts.command()
@click.argument("payout_id", metavar="PAYOUT", type=ROW_ID)
@click.option("--reason", required=True)
@operator_option
async def fail(payout_id: int, reason: str, operator: str | None) -> None:
    """Mark a payout failed, once the bank has told you that it will not pay it."""
    from services.settlement.approvals import ask_for_failure

    caller = await identify(operator)
    async with opened_database() as database:
        request = await routed(ask_for_failure)(database, payout_id, reason, caller)
    await print_result(request, describe_request(request))


@payouts.command()
@paged
async def requests(limit: int | None, after: str | None) -> None:
    """What waits for a second operator: bank accounts, releases, failures and manual journals."""
    async with opened_database() as database:
        rows = routed(approval_ending.list_waiting)(database, number(after), limit)
        columns = "id version action merchant requested_by first_operator detail replaces pays"
        await print_rows(rows, columns, limit=limit, empty="Nothing waits.")


@payouts.command()
@click.argument("request_id", metavar="REQUEST", type=ROW_ID)
@click.option("--version", help="From `payouts requests`. Any other request is refused.")
@operator_option
async def approve(request_id: int, version: str | None, operator: str | None) -> None:
    """Agree to a request. The second operator to agree carries it out."""
    from services.settlement import approvals

    if operator is not None:
        async with opened_database() as database:
            shown = await routed(approvals.show)(database, request_id)
        for name in ("action", "merchant", "requested_by", "detail", "replaces", "pays"):
            if shown[name]:
                click.echo(printable(f"{name}: {shown[name]}"), err=True)
        version = version or shown["version"]
    if (caller := await identify(operator)).operator is None:
        raise click.UsageError(f"only an operator can approve: give --operator or {KEY_VARIABLE}")
    async with opened_database() as database:
        request = await routed(approvals.approve)(database, request_id, caller, version)
    commands = "journals" if request["action"] == Action.JOURNAL else "payouts"
    await print_result(request, describe_request(request, commands))


@payouts.command()
@click.argument("request_id", metavar="REQUEST", type=ROW_ID)
@click.option("--reason", required=True)
@operator_option
async def reject(request_id: int, reason: str, operator: str | None) -> None:
    """Refuse a request."""
    caller = await identify(operator)
    async with opened_database() as database:
        await routed(approval_ending.reject)(database, request_id, reason, caller)
    ended = {"id": request_id, "state": ApprovalState.REJECTED}
    await print_result(ended, f"Rejected request {request_id}.")


@payouts.command()
@click.argument("request_id", metavar="REQUEST", type=ROW_ID)
@operator_option
async def withdraw(request_id: int, operator: str | None) -> None:
    """Take back a request of your own."""
    caller = await identify(operator)
    async with opened_database() as database:
        await routed(approval_ending.withdraw)(database, request_id, caller)
    ended = {"id": request_id, "state": ApprovalState.WITHDRAWN}
    await print_result(ended, f"Withdrew request {request_id}.")
