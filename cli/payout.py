"""tallygate payouts"""

from typing import TYPE_CHECKING, Any

import click

from cli.options import ROW_ID, number, paged
from cli.output import print_result, print_rows
from cli.running import actor, database, keyring, locations, runs
from cli.settlement import PAYOUT_COLUMNS
from db import payout, payout_approvals
from domain.payout import PayoutState

if TYPE_CHECKING:
    from db.pool import Db
    from settings.model import Settings

approver_option = click.option(
    "--approver",
    metavar="NAME",
    help="The second operator, if they have agreed already. Otherwise it waits for one.",
)


def _settings() -> "Settings":
    from settings.loading import load

    return load(locations())


async def seconded(db: "Db", request: dict[str, Any], approver: str | None) -> dict[str, Any]:
    from activities.payout_approvals import approve

    if approver is None:
        return request
    return await approve(db, keyring(), _settings(), request["id"], approver)


def standing_of(request: dict[str, Any]) -> str:
    what = f"Request {request['id']} ({request['action'].replace('_', ' ')})"
    if request["approved_by"]:
        return f"{what} was approved by {request['approved_by']}."
    return f"{what} waits for a second operator to run: tallygate payouts approve {request['id']}"


@click.group()
def payouts() -> None:
    """Our payouts to merchants, and their state at the bank."""


@payouts.command("list")
@click.option("--merchant", metavar="ID")
@click.option("--state", type=click.Choice([each.value for each in PayoutState]))
@paged
@runs
async def list_(
    merchant: str | None, state: str | None, limit: int | None, after: str | None
) -> None:
    """Payouts, newest first."""
    async with database() as db:
        rows = payout.listing(db, merchant=merchant, state=state, before=number(after), limit=limit)
        await print_rows(rows, PAYOUT_COLUMNS, limit=limit, empty="No payouts.")


@payouts.command()
@click.argument("settlement_id", metavar="SETTLEMENT", type=ROW_ID)
@click.option("--reason", required=True)
@approver_option
@runs
async def release(settlement_id: int, reason: str, approver: str | None) -> None:
    """Pay a batch whose payout failed or came back, or that was cut with no bank.

    Where its payout's outcome is unknown, the very same file is sent again. It is refused while
    the gate refuses any payment that the batch pays.
    """
    from activities.payout_approvals import ask_for_release

    async with database() as db:
        request = await ask_for_release(db, _settings(), settlement_id, reason, actor())
        request = await seconded(db, request, approver)
    await print_result(request, standing_of(request))


@payouts.command()
@click.argument("payout_id", metavar="PAYOUT", type=ROW_ID)
@click.option("--reason", required=True)
@approver_option
@runs
async def fail(payout_id: int, reason: str, approver: str | None) -> None:
    """Mark a payout failed, once the bank has told you that it will not pay it."""
    from activities.payout_approvals import ask_for_failure

    async with database() as db:
        request = await ask_for_failure(db, _settings(), payout_id, reason, actor())
        request = await seconded(db, request, approver)
    await print_result(request, standing_of(request))


@payouts.command()
@paged
@runs
async def requests(limit: int | None, after: str | None) -> None:
    """What waits for a second operator: bank accounts, releases and failures."""
    async with database() as db:
        rows = payout_approvals.waiting(db, keyring(), number(after), limit)
        columns = "id action merchant requested_by requested_at detail"
        await print_rows(rows, columns, limit=limit, empty="Nothing waits.")


@payouts.command()
@click.argument("request_id", metavar="REQUEST", type=ROW_ID)
@click.option("--approver", metavar="NAME", help="[default: your login]")
@runs
async def approve(request_id: int, approver: str | None) -> None:
    """Carry out what another operator has asked for."""
    async with database() as db:
        request = await seconded(db, {"id": request_id}, approver or actor())
    await print_result(request, standing_of(request))
