"""Keys and operators live in the home cell, and a merchant's key in that merchant's."""

from typing import Any

from cells.cell import Cell
from cells.rules.base import Call, cell_of_id, cell_of_merchant, route, rule_for, unless_absent
from cells.rules.lists import interleaved, time_of
from cells.rules.sums import added, distinct, first
from cells.scope import current_scope
from domain.access.roles import KeyHolder
from domain.cells import SHORT_IDS_IN_A_CELL, CellDownError
from domain.ledger.journals import HOUSE
from services.access import audit, encryption, keys, operators
from services.cells import has_copied_since_start
from services.evidence import mappings

# Whoever calls one of these is told of any cell whose copy still gives the access.
_TAKING_ACCESS_AWAY = (keys.revoke, operators.disable, operators.set_role)

route(interleaved(time_of("at"), "before", reverse=True), audit.list_audit)


async def change_and_copy(call: Call, cell: Cell | None = None) -> Any:
    result = await call.in_one(cell or call.cells.home)
    missed = await call.cells.copy_to(call.cells.named.values())
    if call.service in _TAKING_ACCESS_AWAY and cell in (None, call.cells.home):
        current_scope().missing.update(missed)
    return result


route(change_and_copy, operators.set_role, operators.disable, mappings.save, mappings.remove)


@rule_for(keys.create)
async def _create_key(call: Call) -> Any:
    merchant = call["merchant"]
    own = None if merchant in (None, HOUSE) else await cell_of_merchant(call.cells, merchant)
    return await change_and_copy(call, own)


@rule_for(keys.rotate)
async def _end_key(call: Call) -> Any:
    own = await cell_of_id(call.cells, call["key_id"], SHORT_IDS_IN_A_CELL)
    return await change_and_copy(call, own)


@rule_for(keys.revoke)
async def _revoke_key(call: Call) -> None:
    """A key that has leaked must stop even while the home cell is down, so its copies end."""
    cells = call.cells

    async def end_copy(cell: Cell) -> bool:
        await call.on(cell)
        return True

    try:
        await _end_key(call)
    except CellDownError as outage:
        if call["key_id"] >= SHORT_IDS_IN_A_CELL:
            raise
        others = [each for each in cells.named.values() if each is not cells.home]
        ended = await cells.gather(others, lambda cell: unless_absent(end_copy(cell)))
        if not any(ended.values()):
            raise
        current_scope().missing.update(outage.reasons)


def _is_own(cell: Cell, key_id: int) -> bool:
    return key_id // SHORT_IDS_IN_A_CELL == cell.number


@rule_for(keys.list_keys)
async def _list_keys(call: Call) -> list[Any]:
    """While the home cell is down, another's copies show which of its keys can be revoked."""
    found, home = await call.gather(), call.cells.home
    own = [key for cell, listed in found.items() for key in listed if _is_own(cell, key["id"])]
    if home.name not in current_scope().missing:
        return own
    return [key for key in next(iter(found.values())) if key["id"] < SHORT_IDS_IN_A_CELL] + own


@rule_for(keys.holder)
async def _holder(call: Call) -> KeyHolder | None:
    """The other cells' copies of the home cell's keys count only while it is down.

    Any of them may have missed a revocation, so all must agree. One that has restarted since it
    last saw the home cell has no say.
    """
    cells, outage = call.cells, None
    try:
        if holder := await call.in_one(cells.home):
            return holder  # type: ignore[no-any-return]
    except CellDownError as error:
        outage = error
    others = [each for each in cells.named.values() if each is not cells.home]
    copies: list[KeyHolder | None] = []

    async def look(cell: Cell) -> KeyHolder | None:
        found: KeyHolder | None = await call.on(cell)
        if found and _is_own(cell, found.key_id):
            return found
        if outage and await has_copied_since_start(cell.runtime):
            copies.append(found)
        return None

    try:
        if own := await cells.find(others, look):
            return next(iter(own.values()))
    except CellDownError as error:
        outage = outage or error
    if outage and not (copies and copies[0] and all(each == copies[0] for each in copies)):
        raise outage
    return copies[0] if copies else None


@rule_for(encryption.status)
async def _encryption_status(call: Call) -> Any:
    found = await call.gather()
    faults = [f"cell {cell.name}: {each['fault']}" for cell, each in found.items() if each["fault"]]
    status = added(list(found.values()), ok=all, given=first, needed=distinct, newest_made_at=min)
    return status | {"fault": "; ".join(faults) or None}


@rule_for(encryption.rotate)
async def _rotate(call: Call) -> Any:
    rotated = await call.in_turn({cell: {} for cell in await call.cells.whole()})
    return added(rotated, data_key=first, **{"from": distinct})
