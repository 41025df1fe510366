"""An order's payments may be in several cells, so each cell judges it with all of them.

A cell raises the findings on its own payments, and the home cell those on orders that have none.
"""

from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from typing import Any

from db.archive import orders as retired_orders, retired
from db.orders import comparison, loading
from db.postgres.pool import Db
from db.restore.recovery import last_accepted
from domain.orders.judging import OrderFault
from domain.orders.matching import Group, joined
from domain.orders.records import OrderPayment
from services.archive.comparing import recall_to_compare
from services.archive.orders import any_retired, lacking
from services.database import Database, autocommit, transactional
from services.other_cells import OtherPayments
from settings.model import Settings

_PAGE = 1000

# What this cell answers, when another compares orders.

take_over = autocommit(comparison.note_faulted)
faulted_in = autocommit(retired_orders.with_findings)


@autocommit
async def state_of(db: Db) -> dict[str, Any]:
    await comparison.resolve_names(db)  # or a changed payment would not yet lead to its order
    return await comparison.state(db) | {"restored_at": await last_accepted(db)}


async def changed_in(database: Database, since: Mapping[str, int]) -> AsyncIterator[list[str]]:
    async with database.transaction() as db:
        async for names in comparison.changed(db, since, _PAGE):
            yield names


async def groups_in(database: Database, names: Collection[str]) -> list[Group]:
    async with database.transaction() as db:
        has_retired = await any_retired(db)
        while True:
            groups = await loading.groups_around(db, names)
            ids = await lacking(db, names, groups) if has_retired else []
            if not await recall_to_compare(db, database.settings.archive, ids):
                return groups


@transactional
async def retired_in(db: Db, digests: Mapping[str, int]) -> list[str]:
    return await retired_orders.retired_as_stated(db, digests) if await retired.any_file(db) else []


# What this cell does with the others' answers.


async def state(db: Db, others: OtherPayments | None) -> dict[str, Any]:
    """`comparison.state`, with every cell's epochs. The payments begin with the earliest cell's."""
    own, theirs = await comparison.state(db), await others.states() if others else []
    starts = [each["payments_from"] for each in (own, *theirs) if each["current_epochs"]]
    for each in theirs:
        own["current_epochs"] = each["current_epochs"] | own["current_epochs"]
    return own | {
        "payments_from": min(starts) if starts and all(starts) else None,
        "restores": [str(each["restored_at"]) for each in theirs if each["restored_at"]],
    }


async def groups_around(
    settings: Settings, db: Db, others: OtherPayments | None, names: Collection[str]
) -> list[Group]:
    if others is None:
        return await loading.groups_around(db, names)
    wanted = set(names)
    while True:  # a match that was made by hand is known only to its payment's cell
        parts = await loading.groups_around(db, wanted) + await others.groups_around(wanted)
        found = {order.id for group in parts for order in group.orders}
        if found <= wanted:
            break
        wanted |= found
    own = settings.cell
    return [g for g in joined(parts) if g.orders or _cell_of(settings, g.payments[0]) == own]


async def keep_own(
    settings: Settings, others: OtherPayments | None, faults: Iterable[OrderFault]
) -> Iterable[OrderFault]:
    """The rest are handed over, since their cells may have judged before the cause was here."""
    if others is None:
        return faults
    by_cell: dict[str | None, list[OrderFault]] = {}
    for fault in faults:
        by_cell.setdefault(_cell_of(settings, fault.payment), []).append(fault)
    own = by_cell.pop(settings.cell, [])
    for cell, theirs in by_cell.items():
        names = {each.payment.ref if each.payment else str(each.order_id) for each in theirs}
        await others.hand_over(str(cell), names)
    return own


def _cell_of(settings: Settings, payment: OrderPayment | None) -> str | None:
    if payment is None:
        return settings.cell_names[0]
    return settings.placement.get(payment.connection, settings.cell)
