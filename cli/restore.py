"""tallygate restore"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from cells.routing import routed
from cli.options import by_person
from cli.output import print_result, printable
from cli.progress import busy
from cli.running import FAULT, group, opened_database, runtime
from domain.money import from_major, shown
from domain.restore import STEPS_AFTER, STEPS_BEFORE, Decision, hold_notice

if TYPE_CHECKING:
    from services.restore.acceptance import Status

_MONEY = "AMOUNT CURRENCY"


@group()
def restore() -> None:
    """Carry on from a backup. A restored database sends no money until it is accepted."""


@restore.command()
async def status() -> int:
    """Say whether a restore waits to be accepted, and what was sent after its backup.

    Exits with 1 if one does.
    """
    from services.restore.acceptance import restore_status

    async with runtime(writes=True) as opened:
        found = await routed(restore_status)(opened)
    result = vars(found) | {"payouts": _payouts(found), "requests": len(found.requests)}
    if found.held_because is None:
        await print_result(result, "No restore waits to be accepted.")
        return 0
    await print_result(result, hold_notice(found.held_because), _details(found))
    return FAULT


def _payouts(found: "Status") -> list[dict[str, Any]]:
    """A batch gets another payout only when the one before has failed or come back."""
    names = ("end_to_end_id", "merchant", "amount", "currency")
    last = {(each.payout.merchant, each.payout.settlement_id): each.id for each in found.payouts}
    return [
        {name: getattr(each.payout, name) for name in names}
        | {"sent_at": each.at, "paid_to": each.paid_to}
        | {"state": "sent" if each.id in last.values() else "replaced"}
        for each in found.payouts
    ]


def _decisions(decisions: list[Decision]) -> Iterator[str]:
    if decisions:
        yield "Decided after the backup, and lost with it:"
    for each in decisions:
        detail = ", ".join(f"{name} {value}" for name, value in each.detail.items() if value)
        yield printable(f"  {each.at:%F %T}  {each.actor}  {each.action}: {detail}")


def _details(found: "Status") -> Iterator[str]:
    if found.backup_at:
        yield f"The backup is from about {found.backup_at:%F %T} UTC."
    yield f"Sent since: {len(found.requests):,} request(s) and {len(found.payouts):,} payout(s)."
    for each in _payouts(found):
        line = "  {sent_at:%F %T}  {end_to_end_id}  {state:8}  {0} {currency} to {merchant}"
        yield (line + ", account …{paid_to}").format(
            shown(each["amount"], each["currency"]), **each
        )
    for place in found.witnesses_missing:
        yield f"More may have been sent: the witness {place} is missing or incomplete."
    for name in found.merchants_missing:
        yield f"The merchant {name} must be added again."
    yield from _decisions(found.decisions)
    yield "The database has forgotten what people did after the backup. Before you accept:"
    yield from (f"- {step}" for step in STEPS_BEFORE)


@restore.command()
@by_person
@click.option("--reason", required=True)
@click.option(
    "--without-witness",
    is_flag=True,
    help="A witness is lost, and you have booked the bank's later payouts with `restore payout`.",
)
async def accept(person: str, reason: str, without_witness: bool) -> None:
    """Put back the payouts and requests that were sent after the backup, and let money move again.

    The anchors that the database no longer bears out are set aside. `ledger verify` says so from
    then on.
    """
    from services.restore.acceptance import accept_restore

    async with runtime(writes=True) as opened:
        with busy("Checking the ledger and the anchors"):
            done = await routed(accept_restore)(
                opened, person, reason, without_witness=without_witness
            )
    if done.is_repeat:
        await print_result(vars(done), "No restore waits to be accepted, so nothing was done.")
        return
    sentence = (
        f"Accepted, setting aside {len(done.sets_aside):,} anchor(s). {done.payouts_found:,} "
        f"payout(s) and {done.requests_found:,} request(s) were sent after the backup, and are "
        "put back."
    )
    lines = [*done.faults]
    if done.payouts_in_doubt or done.requests_in_doubt:
        lines.append(
            f"Another {done.payouts_in_doubt:,} payout(s) and {done.requests_in_doubt:,} "
            "request(s) may have been sent, and are now unknown."
        )
    lines += [
        f"Who pays {name} is put back as at its last payout." for name in done.payers_put_back
    ]
    lines += _decisions(done.decisions)
    lines.append("Now, in this order, do whichever of these you have not done:")
    lines += [f"- {step}" for step in (*STEPS_BEFORE, *STEPS_AFTER)]
    await print_result(vars(done), sentence, lines)


@restore.command()
@click.argument("end_to_end_id", metavar="ID")
@click.option("--merchant", required=True, metavar="ID")
@click.option("--paid", nargs=2, required=True, metavar=_MONEY, help="Such as 120.50 EUR.")
@click.option("--owed", nargs=2, metavar=_MONEY, help="What it settled, if it was converted.")
@by_person
async def payout(
    end_to_end_id: str,
    merchant: str,
    paid: tuple[str, str],
    owed: tuple[str, str] | None,
    person: str,
) -> None:
    """Where the witness is lost, book a payout that the bank made after the backup.

    ID is its end-to-end id. The amount comes off what the merchant is paid next.
    """
    from services.restore.lost_sends import book_lost_payout

    async with opened_database() as database:
        amounts = _money(*paid), _money(*owed or paid)
        is_new = await routed(book_lost_payout)(database, end_to_end_id, merchant, *amounts, person)
    await print_result({"booked": is_new}, "Booked." if is_new else "It was booked before.")


def _money(amount: str, currency: str) -> tuple[int, str]:
    return from_major(amount, currency.upper()), currency.upper()
