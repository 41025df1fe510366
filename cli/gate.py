"""tallygate gate"""

import click

from cells.routing import routed
from cli.options import by_person
from cli.output import print_result, print_rows
from cli.running import FAULT, group, opened_database
from domain.gate import EXPLANATIONS
from domain.money import with_currency
from services.gate import overrides
from services.gate.check import ask
from services.gate.holds import list_holds

COLUMNS = "provider_ref connection merchant blocked mode findings overridden_until version"


@group()
def gate() -> None:
    """See which payments are held, and break the glass."""


@gate.command("list")
@click.option("--limit", type=click.IntRange(1, 10**9), help="[default: every hold]")
@click.option("--after", metavar="ID", help="Go on from the last payment of a page.")
@click.option("--all", is_flag=True, expose_value=False, hidden=True)
async def list_(limit: int | None, after: str | None) -> None:
    """Held payments. `blocked` is false while an override is in force."""
    async with opened_database() as database:
        rows = routed(list_holds)(database, after=after, limit=limit)
        await print_rows(rows, COLUMNS, limit=limit, empty="No payment is held.")


@gate.command()
@click.argument("name", metavar="ID")
@click.option("--connection", metavar="NAME")
async def check(name: str, connection: str | None) -> int:
    """May this payment's money be paid out? Exits 1 if not."""
    async with opened_database() as database:
        answer = await routed(ask)(database, name, connection)
    sentence = f"No. {EXPLANATIONS[answer.refusal]}" if answer.refusal else "Yes."
    if answer.destinations and answer.currency and not answer.refusal:
        most = with_currency(answer.amount, answer.currency)
        sentence = f"Yes, up to {most} to {' or '.join(answer.destinations)}."
    await print_result(answer.document(), sentence)
    return FAULT if answer.refusal else 0


@gate.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--approver", metavar="NAME", help="Who answers for it.  [required]")
@click.option("--reason", help="[required]")
@click.option("--for", "lasting", metavar="DURATION", help="Such as 2h.  [required]")
@click.option(
    "--version",
    "versions",
    multiple=True,
    help="Each payment's, from `gate list`. It is refused if a hold has changed since.",
)
async def override(
    ids: tuple[str, ...],
    approver: str | None,
    reason: str | None,
    lasting: str | None,
    versions: tuple[str, ...],
) -> None:
    """Lift the holds on these payments for a while.

    It covers their findings as they stand now. Every override is audited, a refused one too.
    """
    asked: dict[str, object] = {"approver": approver, "reason": reason, "payments": list(ids)}
    if lasting:
        asked["for"] = lasting
    if versions:
        asked["versions"] = list(versions)
    async with opened_database() as database:
        filed = await routed(overrides.override)(database, asked)
    sentence = f"{len(filed['payments'])} payment(s) are open until {filed['expires_at']}."
    await print_result(filed, sentence, filed["findings"])


@gate.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@by_person
@click.option("--reason", required=True)
async def revoke(ids: tuple[str, ...], person: str, reason: str) -> None:
    """End the overrides of these payments now. It needs no worker."""
    asked = {"by": person, "reason": reason, "payments": list(ids)}
    async with opened_database() as database:
        ended = await routed(overrides.revoke)(database, asked)
    await print_result(ended, f"The overrides of {len(ended['payments'])} payment(s) have ended.")
