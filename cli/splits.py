"""tallygate splits"""

from pathlib import Path

import click

from cells.routing import routed
from cli.evidence.options import FILE, read_options
from cli.options import number, output_format, paged
from cli.output import as_list, print_result, print_rows
from cli.progress import busy
from cli.running import actor, group, opened_database, runtime
from domain.errors import BadInputError, NotFoundError
from domain.evidence.files import ReadOptions
from domain.money import from_major, shown
from domain.splits.legs import Part, SplitFilter, SplitState, StatedSplit
from domain.splits.movement_verdict import listed
from services.splits import reading

COLUMNS = "id provider_ref step merchant state resolved currency amount detail"
_connection = click.option("--connection", metavar="NAME", help="Needed where there are several.")


@group()
def splits() -> None:
    """What was agreed, and what the provider booked."""


@splits.command("list")
@click.option("--state", type=click.Choice([state.value for state in SplitState]))
@click.option("--merchant", metavar="ID")
@paged
async def list_(
    state: str | None, merchant: str | None, limit: int | None, after: str | None
) -> None:
    """One verdict for each capture, refund and chargeback, newest first."""
    async with opened_database() as database:
        rows = routed(reading.list_splits)(
            database, SplitFilter(state, merchant), number(after), limit
        )
        await print_rows(rows, COLUMNS, limit=limit)


@splits.command()
@click.argument("name", metavar="ID")
@_connection
async def show(name: str, connection: str | None) -> None:
    """One payment's verdicts, with the legs that were agreed and booked."""
    async with opened_database() as database:
        rows = await routed(reading.splits_of)(database, name, connection)
    if not rows:
        raise NotFoundError(f"no payment with a split is known as {name}")
    if output_format() == "table":
        for row in rows:
            for side, code in (("expected", "currency"), ("booked", "booked_currency")):
                row[side] = listed([Part(**leg) for leg in row[side]], row[code])
    await print_rows(rows, "step movement state currency amount expected booked")


@splits.command()
async def summary() -> None:
    """How many are mismatched, waiting, unverified, and clean in the last 30 days."""
    async with opened_database() as database:
        counts = await routed(reading.summary)(database)
    await print_result(counts, ", ".join(f"{n:,} {name}" for name, n in counts.items()))


@splits.command()
@click.argument("name", metavar="ID")
@click.argument("currency", type=str.upper)
@click.argument("legs", metavar="BUCKET:ACCOUNT:AMOUNT...", nargs=-1, required=True)
@click.option("--movement", metavar="REF", default="", help="One capture, refund or dispute.")
@_connection
async def expect(
    name: str, currency: str, legs: tuple[str, ...], movement: str, connection: str | None
) -> None:
    """Record the legs agreed for a payment, such as seller:BA123:96.00, and judge it again."""
    from services.splits import expectations

    parts = []
    for leg in legs:
        if len(fields := leg.split(":")) != 3:
            raise BadInputError(f"{leg!r} is not a leg such as seller:BA123:96.00")
        parts.append(Part(fields[0].lower(), fields[1], from_major(fields[2], currency)))
    stated = StatedSplit(name, movement, currency, parts)
    async with runtime(writes=True) as opened:
        await routed(expectations.expect)(opened, connection, actor(), stated)
    await print_result({"expectations": 1}, "Recorded 1 expectation(s).")


@splits.command("import")
@click.argument("file", type=FILE)
@_connection
@read_options
async def import_(file: Path, connection: str | None, options: ReadOptions) -> None:
    """Record the agreed legs in a CSV or xlsx file: all of them, or none."""
    from services.splits.expectations import import_file

    async with runtime(writes=True) as opened:
        with busy("Importing"):
            count = await routed(import_file)(opened, connection, actor(), file, options)
    await print_result({"expectations": count}, f"Recorded {count:,} expectation(s).")


@splits.command()
@paged
async def reserve(limit: int | None, after: str | None) -> None:
    """Each merchant's rolling reserve: what is held, against its target."""
    from services.settlement.reading import list_reserve

    async with opened_database() as database:
        rows = await as_list(routed(list_reserve)(database, after, limit))
    if output_format() == "table":
        for row in rows:
            row |= {n: shown(row[n], row["currency"]) for n in ("held", "target", "overdue")}
    await print_rows(rows, "merchant currency mode held target overdue", limit=limit)
