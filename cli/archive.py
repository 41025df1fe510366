"""tallygate archive"""

from cells.routing import routed
from cli.options import number, paged
from cli.output import print_result, print_rows
from cli.progress import busy
from cli.running import group, opened_database, runtime
from services.archive.store import list_files


@group()
def archive() -> None:
    """Closed months, anchors and old bodies, kept outside the database."""


@archive.command()
async def run() -> None:
    """Do now what the schedule does each night. Exits 1 on a fault in books or archive."""
    from services.archive.nightly import run_archive

    async with runtime(writes=True) as opened:
        with busy("Archiving"):
            done = await routed(run_archive)(opened)
    sentence = (
        f"Anchor {done.anchor} is the newest. Archived {len(done.months)} month(s), "
        f"{done.bodies:,} bodies and {done.payments:,} payments, "
        f"{'under' if done.locked else 'with no'} object lock."
    )
    await print_result(vars(done), sentence)


@archive.command("list")
@paged
async def list_(limit: int | None, after: str | None) -> None:
    """The files of months, bodies and payments, newest first. `ledger verify` reads the anchors."""
    async with opened_database() as database:
        rows = routed(list_files)(database, number(after), limit)
        await print_rows(rows, "id written_at month rows bytes name", limit=limit)
