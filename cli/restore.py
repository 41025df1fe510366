"""tallygate restore"""

import click

from cli.options import by_person
from cli.output import print_result
from cli.progress import busy
from cli.running import database, runs, runtime
from domain.money import from_major

_MONEY = "AMOUNT CURRENCY"


@click.group()
def restore() -> None:
    """Carry on from a backup. Run these before any worker starts."""


@restore.command()
@by_person
@click.option("--reason", required=True)
@runs
async def accept(person: str, reason: str) -> None:
    """Record that this database was restored or moved, and doubt all that it has yet to send.

    The anchors that it no longer bears out are set aside. `ledger verify` says so from then on.
    """
    from activities.restore import accept_restore

    async with runtime(writes=True) as opened:
        with busy("Checking the ledger and the anchors"):
            done = await accept_restore(opened, person, reason)
    sentence = (
        f"Accepted, setting aside {len(done.sets_aside):,} anchor(s). {done.payouts_in_doubt:,} "
        f"payout(s) and {done.requests_in_doubt:,} request(s) may have been sent, and are now "
        "unknown. Book each later payout with `restore payout` before a worker starts."
    )
    await print_result(vars(done), sentence, done.faults)


@restore.command()
@click.argument("end_to_end_id", metavar="ID")
@click.option("--merchant", required=True, metavar="ID")
@click.option("--paid", nargs=2, required=True, metavar=_MONEY, help="Such as 120.50 EUR.")
@click.option("--owed", nargs=2, metavar=_MONEY, help="What it settled, if it was converted.")
@by_person
@runs
async def payout(
    end_to_end_id: str,
    merchant: str,
    paid: tuple[str, str],
    owed: tuple[str, str] | None,
    person: str,
) -> None:
    """Book a payout that the bank made after the backup, so that it is not made again.

    ID is its end-to-end id. The amount comes off what the merchant is paid next.
    """
    from activities.restore import book_lost_payout

    async with database() as db:
        amounts = _money(*paid), _money(*owed or paid)
        is_new = await book_lost_payout(db, end_to_end_id, merchant, *amounts, person)
    await print_result({"booked": is_new}, "Booked." if is_new else "It was booked before.")


def _money(amount: str, currency: str) -> tuple[int, str]:
    return from_major(amount, currency.upper()), currency.upper()
