"""Every cell has a copy of the orders, since a payment in any of them may be an order's."""

from collections.abc import AsyncIterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from cells.cell import Cell
from cells.rules.base import (
    Call,
    at_home,
    by_connection,
    everywhere,
    one,
    route,
    rule_for,
    summed,
    unless_absent,
)
from cells.rules.ledger import having_payment
from cells.rules.sums import added, distinct, first, grouped_by, joined
from domain.findings.kinds import FindingKind
from domain.findings.selection import Filter
from services.findings.reading import list_findings
from services.orders import decisions, importing, receiving, stages, story

route(one(at_home), importing.find_mapping, importing.open_file)
route(everywhere, importing.import_file, receiving.put)
route(one(by_connection(lambda call: call["connection"])), story.orders_of_payment)


def added_stages(parts: list[Any]) -> Any:
    return added(parts, stages=grouped_by("currency", ordered=max))


route(summed(added_stages), stages.stages_of, stages.latest_stages)
route(summed(lambda ids: next(filter(None, ids), None)), story.order_id_of)


@rule_for(story.positions_named)
async def _positions_named(call: Call) -> Any:
    """A payment's own id comes before an order's, in whichever cell."""
    if await having_payment(call, call["name"], call["connection"]):
        return None
    return added(list((await call.gather()).values()))


@rule_for(story.tell)
async def _tell(call: Call) -> Any:
    found = await call.cells.gather(call.among, lambda cell: unless_absent(call.on(cell)))
    if not (told := [each for each in found.values() if each]):
        return await call.in_one(call.among[0])
    whole = added(told, amount=first, refunded=first, other_orders=distinct)
    whole["payments"].sort(key=itemgetter("began_at", "provider_ref"))
    has_money = any(each["captured"] for each in whole["payments"])
    return whole | {"candidates": [] if has_money else whole["candidates"]}


async def _of_payment(call: Call) -> Cell:
    found = await having_payment(call, call["name"], call.arguments.get("connection"))
    return next(iter(found), call.among[0])


route(one(_of_payment), decisions.compare, decisions.match_by_hand, decisions.unmatch)


@rule_for(decisions.list_candidates)
async def _candidates(call: Call) -> AsyncIterator[dict[str, Any]]:
    async for row in _all_candidates(call, call["order_id"]):
        yield row


@rule_for(decisions.list_unpaid)
async def _unpaid(call: Call) -> AsyncIterator[dict[str, Any]]:
    rows = [row async for row in _all_candidates(call, None)]
    for _, of_one in groupby(rows, itemgetter("order_id")):
        nearest, *others = of_one
        yield nearest | {"count": 1 + len(others)}


async def _all_candidates(call: Call, only: str | None) -> AsyncIterator[dict[str, Any]]:
    """The home cell knows which orders have no money, and each cell its own spare payments."""
    (home,) = await call.cells.required([call.cells.home])
    unpaid = {only} if only else set()
    for kind in () if only else (FindingKind.ORDER_UNPAID, FindingKind.IN_FLIGHT):
        async for each in list_findings(home.runtime, Filter(kind=kind)):
            unpaid |= {each["merchant_reference"]} if not each["provider_ref"] else set()
    left = call["limit"]
    for order_id in sorted(each for each in unpaid if each and each > (call["after"] or "")):

        async def read(cell: Cell, name: str = order_id) -> list[dict[str, Any]]:
            return [row async for row in decisions.list_candidates(cell.runtime, name)]

        rows = joined((await call.cells.gather(call.among, read)).values())
        for row in sorted(rows, key=itemgetter("apart_seconds", "provider_ref")):
            yield row
        if rows and left and not (left := left - 1):
            return
