"""An order's payments may be in several cells, so each cell judges it with all of them.

A cell raises the findings on its own payments, and the home cell those on orders that have none.
"""

from collections.abc import AsyncIterator, Collection, Mapping
from copy import copy
from typing import Any

from db.orders import comparison, loading
from db.postgres.pool import Db
from domain.cells import describe_down
from domain.orders.matching import Group, groups_of
from domain.orders.records import Order, OrderPayment
from services.archive.comparing import recall_to_compare
from services.archive.orders import any_retired, lacking
from services.cells import reach
from services.database import Database, autocommit

_PAGE = 1000


async def without_those_down(database: Database) -> tuple[Database, str | None]:
    """The database, knowing only of the cells that are up, and why any others are down."""
    up, down = await reach(database)
    if not down:
        return database, None
    narrowed = copy(database)
    narrowed.cells = [narrowed if each is database else each for each in up]
    return narrowed, describe_down(down)


def lacks_any(database: Database) -> bool:
    return 0 < len(database.cells) < len(database.settings.cell_names)


def _others(database: Database) -> list[Database]:
    return [each for each in database.cells if each is not database]


def is_own(database: Database, payment: OrderPayment | None) -> bool:
    if payment is None:
        return not database.cells or database.cells[0] is database
    cell = database.settings.cell
    return cell is None or database.settings.placement.get(payment.connection, cell) == cell


async def state(database: Database, db: Db) -> dict[str, Any]:
    """`comparison.state`, with every cell's epochs. The payments begin with the earliest cell's."""
    own = await comparison.state(db)
    others = [await autocommit(comparison.state)(each) for each in _others(database)]
    starts = [each["payments_from"] for each in (own, *others) if each["current_epochs"]]
    for each in others:
        own["current_epochs"] = each["current_epochs"] | own["current_epochs"]
    return own | {"payments_from": min(starts) if starts and all(starts) else None}


async def changed_elsewhere(
    database: Database, since: Mapping[str, int]
) -> AsyncIterator[tuple[list[str], list[Group]]]:
    """The names of what has changed in the other cells, with the groups that they have there."""
    for cell in _others(database):
        async with cell.transaction(snapshot=True) as db:
            async for names in comparison.changed(db, since, _PAGE):
                yield names, await loading.groups_around(db, names)


async def _groups_in(cell: Database, names: Collection[str]) -> list[Group]:
    async with cell.transaction() as db:
        has_retired = await any_retired(db)
        while True:
            groups = await loading.groups_around(db, names)
            ids = await lacking(db, names, groups) if has_retired else []
            if not await recall_to_compare(db, cell.settings.archive, ids):
                return groups


async def groups_around(database: Database, db: Db, names: Collection[str]) -> list[Group]:
    if not database.cells:
        return await loading.groups_around(db, names)
    wanted = set(names)
    while True:  # a match that was made by hand is known only to its payment's cell
        parts = [await loading.groups_around(db, wanted)]
        parts += [await _groups_in(each, wanted) for each in _others(database)]
        found = {order.id for groups in parts for group in groups for order in group.orders}
        if found <= wanted:
            break
        wanted |= found
    orders: dict[str, Order] = {}
    for order in (order for groups in parts for group in groups for order in group.orders):
        if (known := orders.setdefault(order.id, order)) is not order:
            known.named += [each for each in order.named if each not in known.named]
            known.credited += order.credited
    payments = [payment for groups in parts for group in groups for payment in group.payments]
    joined = groups_of(list(orders.values()), payments)
    return [group for group in joined if group.orders or is_own(database, group.payments[0])]
