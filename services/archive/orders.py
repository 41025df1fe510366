"""Orders that have retired with their payments come back before they are changed or judged."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager

from db.archive import orders, retired
from db.orders import loading
from db.postgres.pool import Db
from domain.orders.matching import Group
from services.archive.comparing import show_to_compare
from services.archive.retired import recall_one, recall_these
from services.database import Database
from settings.model import Archive


async def any_retired(db: Db) -> bool:
    """If not, that holds until the transaction ends."""
    await retired.keep_in_place(db, None)
    return await retired.any_file(db)


async def recall_for_stated(db: Db, settings: Archive, stated: str, *arguments: object) -> set[str]:
    """`stated` is a query for orders that are about to be stored.

    Returns the ids of those to leave out, since they have retired just as they are now stated.
    """
    await recall_these(db, settings, await orders.reached_from_stated(db, stated, *arguments))
    return set(await orders.repeats_among(db, stated, *arguments))


async def lacking(db: Db, names: Collection[str], groups: Sequence[Group]) -> list[int]:
    """The retired payments that may belong with the groups around those names."""
    wanted = dict.fromkeys(names, False)
    for payment in (payment for group in groups for payment in group.payments):
        called = (payment.ref, payment.reference, *payment.invoiced_as)
        wanted |= dict.fromkeys(filter(None, called), False)
    for order in (order for group in groups for order in group.orders):
        called = (order.id, order.reference, *(each.ref for each in order.named))
        wanted |= dict.fromkeys(filter(None, called), True)
    return await orders.reached_from(db, wanted)


async def recall_around(db: Db, settings: Archive, names: Collection[str]) -> None:
    """Bring back all that `groups_around` those names would have had."""
    if await any_retired(db):
        names = [name.replace("\0", "") for name in names]
        while ids := await lacking(db, names, await loading.groups_around(db, names)):
            await recall_these(db, settings, ids)


async def show_suggestions(db: Db, settings: Archive, order_id: str | None) -> None:
    """Show the payments that retired once a person had accepted that they have no order."""
    if await any_retired(db):
        await show_to_compare(
            db, settings, await orders.files_to_suggest(db, order_id), ["payments"]
        )


@asynccontextmanager
async def about_order(
    database: Database, order: str | None, payment: str | None = None
) -> AsyncIterator[Db]:
    """A transaction in which both, and all that they are matched to, are in the database."""
    async with database.transaction() as db:
        if payment:
            await recall_one(db, database.settings.archive, payment)
        await recall_around(db, database.settings.archive, list(filter(None, (order, payment))))
        yield db
