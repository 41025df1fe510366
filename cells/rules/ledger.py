"""Payments, their deliveries, disputes and splits, and the requests that we make."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

from cells.cell import Cell
from cells.group import Cells, runtime_of
from cells.house_keys import HouseKeys
from cells.rules.base import (
    Call,
    anywhere,
    by_cell,
    by_connection,
    by_id,
    cells_of_merchant,
    one,
    route,
    rule_for,
    summed,
    unless_absent,
    wherever_found,
)
from cells.rules.lists import BY_ID, Pages, in_order, interleaved, listing_cells, time_of
from cells.rules.sums import added, grouped_by, joined
from domain.cells import SHORT_IDS_IN_A_CELL, CellDownError
from domain.disputes import AWAITING_US
from domain.errors import NotFoundError
from domain.ledger.booking import ID_PREFIX
from domain.ledger.journals import HOUSE
from domain.payment.requests import Request
from services import search
from services.delivery import queues
from services.disputes import reading as disputes
from services.evidence import healing
from services.ledger import calendar, entries, positions, replay, story, verification
from services.payment import reading as payments, requests
from services.splits import expectations, reading as splits


def payment_number(name: str | None) -> int:
    return int(name.removeprefix(ID_PREFIX)) if name else 0


route(one(anywhere), calendar.today, calendar.load)
route(summed(lambda _: None), calendar.check_zone)
route(
    interleaved(
        time_of("began_at"), "before", reverse=True, id_of=lambda row: payment_number(row["id"])
    ),
    positions.list_positions,
)
route(in_order(itemgetter("lapses_at")), positions.lapsing)
route(wherever_found, positions.position, story.explain)
route(one(by_id("journal_id")), entries.journal)


@rule_for(entries.list_entries)
async def _entries(call: Call) -> AsyncIterator[dict[str, Any]]:
    """Cell after cell. A cursor begins with the id of an account."""
    if name := call["payment"]:
        among = list(await having_payment(call, name, call["connection"])) or call.among[:1]
    else:
        among = await listing_cells(call)
    left, after = call["limit"], call["after"]
    start = int(after.partition("-")[0]) // SHORT_IDS_IN_A_CELL if after else 0
    for cell in (each for each in among if (each.number or 0) >= start):
        with cell.named_in_outages():
            async for row in call.on(cell, after=after if cell.number == start else None):
                yield row
                if not (left := left - 1):
                    return


async def having_payment(call: Call, name: str, connection: str | None) -> dict[Cell, Any]:
    return await call.cells.find(
        call.among, lambda cell: unless_absent(positions.position(cell.runtime, name, connection))
    )


@rule_for(verification.verify)
async def _verify(call: Call) -> Any:
    found = await call.gather()
    for cell, each in found.items():
        each.faults = [f"cell {cell.name}: {fault}" for fault in each.faults]
    return added(list(found.values()), newest_anchor_at=min, newest_anchor_age_seconds=max)


route(summed(added), replay.replay)


@rule_for(search.find)
async def _search(call: Call) -> search.Found:
    found = await call.gather()
    others = {repr(o): o | {"cell": cell.name} for cell, each in found.items() for o in each.others}
    return search.Found(joined(each.positions for each in found.values()), list(others.values()))


route(summed(lambda all_: max(all_, key=lambda each: "payment" in each)), search.finding_condition)


@rule_for(queues.list_deliveries)
def _deliveries(call: Call) -> Any:
    is_newest_first = queues.is_newest_first(call["queue"])
    return interleaved(time_of("received_at"), "after", reverse=is_newest_first)(call)


route(summed(joined), queues.count_queue)
route(
    summed(lambda parts: added(parts, inbox_lag_seconds=max, follow_up_lag_seconds=max)),
    queues.summary,
)


@rule_for(queues.redrive)
async def _redrive(call: Call) -> int:
    if not call["ids"]:
        return sum((await call.gather()).values())
    grouped = await by_cell(call.cells, call["ids"])
    return sum(await call.in_turn({cell: {"ids": ids} for cell, ids in grouped.items()}))


@rule_for(disputes.list_disputes)
def _disputes(call: Call) -> Any:
    def by_deadline(row: dict[str, Any]) -> tuple[bool, bool, Any]:
        return row["status"] not in AWAITING_US, row["due_by"] is None, row["due_by"] or 0

    if call["state"] == "open":
        return interleaved(by_deadline, "after")(call)
    return interleaved(time_of("opened_at"), "after", reverse=True)(call)


route(summed(grouped_by("month", "connection")), disputes.rates_by_month)
route(interleaved(time_of("at"), "before", reverse=True, id_of=BY_ID), splits.list_splits)
route(summed(added), splits.summary)


@rule_for(splits.splits_of)
async def _splits_of(call: Call) -> list[Any]:
    return joined((await call.find()).values())


route(
    one(
        by_connection(
            lambda c: expectations.splitting_connection(c.cells, c["connection_name"]).name
        )
    ),
    expectations.expect,
    expectations.import_file,
)

route(wherever_found, payments.find, payments.modification)
route(interleaved(lambda row: -(row["age_seconds"] or 0), "after"), payments.list_unresolved)


def _connection_of(found: payments.FoundPayment) -> str:
    return str(found.request.connection if found.request else found.position["connection"])


_of_found = by_connection(lambda call: _connection_of(call["found"]))
route(one(_of_found), payments.requests_of)


def _taking_requests(cells: Cells) -> list[Cell]:
    def can_call(cell: Cell) -> bool:
        return any(each.adapter.calls for each in cell.runtime.connections.values())

    return list(filter(can_call, cells.named.values()))


@rule_for(requests.modify)
async def _modify(call: Call) -> Any:
    own, found = await _of_found(call), call["found"]
    if (found.request.merchant if found.request else found.position["merchant"]) == HOUSE:
        others = (cell for cell in _taking_requests(call.cells) if cell is not own)
        with suppress(CellDownError):
            await call.cells.find(
                others, lambda cell: requests.check_key_unused(cell.runtime, HOUSE, call["key"])
            )
    return await call.in_one(own)


class _PaymentIntakes:
    """Has the method of `PaymentIntake`."""

    def __init__(self, call: Call) -> None:
        self._cells = call.cells
        self._intakes = {cell.runtime: call.on(cell) for cell in call.cells.named.values()}
        self._keys = HouseKeys(call.cells)

    async def _claim(self, connection: str, key: bytes) -> bool:
        if len(among := _taking_requests(self._cells)) == 1:
            return True
        return await self._keys.claim((self._cells.of_connection(connection) or among[0]).name, key)

    async def accept(self, request: Request, key: str, body: dict[str, Any]) -> Request:
        own = runtime_of(self._cells, request.connection)
        claim = partial(self._claim, request.connection) if request.merchant == HOUSE else None
        accepted: Request = await self._intakes[own].accept(request, key, body, claim)
        return accepted


route(_PaymentIntakes, requests.PaymentIntake)


@rule_for(requests.submit_details)
async def _submit_details(call: Call) -> Any:
    own = call["parent"] and call.cells.of_connection(call["parent"].connection)
    return await call.in_one(own or await anywhere(call))


async def _of_request(call: Call) -> Cell:
    async def has_it(cell: Cell) -> bool:
        return await unless_absent(payments.attempts(cell.runtime, call["request_id"])) is not None

    return next(iter(await call.cells.find(call.among, has_it)), call.among[0])


route(one(_of_request), payments.attempts, requests.resolve, healing.heal_for_request)


@rule_for(payments.search)
async def _search_payments(call: Call) -> list[Any]:
    which = call["which"]

    async def read(cell: Cell, after: str | None, _: int | None) -> AsyncIterator[Any]:
        while page := await call.on(cell, which=which._replace(after=after)):
            for request in page:
                yield request
            after = page[-1].id

    name = repr((call.cells.url, which._replace(after=None), [each.name for each in call.among]))
    keys = attrgetter("created_at"), attrgetter("id")
    pages = Pages(name, await listing_cells(call), read, *keys, reverse=True)
    return [each async for each in pages.after(which.after, call["limit"])]


@rule_for(payments.with_reference)
async def _with_reference(call: Call) -> list[Any]:
    which = call["which"]
    found = joined((await call.gather(which=which._replace(after=None))).values())
    found.sort(key=lambda each: (each.created_at, each.id), reverse=True)
    ids = [each.id for each in found]
    if which.after:
        return found[ids.index(which.after) + 1 :] if which.after in ids else []
    return found


@rule_for(payments.balances)
async def _merchant_balances(call: Call) -> list[Any]:
    among = await cells_of_merchant(call, call["merchant_id"])
    found = await call.cells.gather(among, lambda cell: unless_absent(call.on(cell)))
    if all(each is None for each in found.values()):
        raise NotFoundError("no merchant has that id")
    return grouped_by("currency")([each or [] for each in found.values()])
