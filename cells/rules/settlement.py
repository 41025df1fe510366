"""Merchants, their batches and payouts, and the requests that take two operators."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from operator import itemgetter
from typing import Any

from cells.cell import Cell
from cells.group import Cells
from cells.rules.base import (
    Call,
    Locator,
    Rule,
    anywhere,
    at_home,
    by_cell,
    by_id,
    by_merchant,
    cell_of_merchant,
    cells_of_merchant,
    everywhere,
    one,
    one_block,
    one_stream,
    route,
    rule_for,
    summed,
)
from cells.rules.ledger import payment_number
from cells.rules.lists import BY_ID, in_order, interleaved, listing_cells, merge, rows_of, time_of
from cells.rules.sums import added, grouped_by, joined
from domain.errors import BadInputError
from domain.ledger.journals import HOUSE
from domain.merchant.profile import ROUTE_KINDS
from services.accounting import manual_journals
from services.merchant import profiles
from services.settlement import approval_ending, approvals, batches, rates, reading

route(one(by_merchant("merchant_id")), profiles.read)
route(summed(added), profiles.account_endings)


@rule_for(profiles.merchant_exists)
async def _exists(call: Call) -> bool:
    return await cell_of_merchant(call.cells, call["merchant_id"]) is not None


@rule_for(profiles.list_merchants)
async def _list_merchants(call: Call) -> AsyncIterator[dict[str, Any]]:
    among = await call.cells.available(await cells_of_merchant(call, call["only"]))

    async def read(cell: Cell) -> AsyncIterator[dict[str, Any]]:
        async for row in call.on(cell, limit=call["limit"] and call["limit"] + 1):
            if row["id"] != HOUSE or cell is among[0]:
                yield row

    async for row in rows_of({cell: read(cell) for cell in among}, BY_ID, call["limit"]):
        yield row


async def _cells_for(cells: Cells, merchant: str, typed: Mapping[str, str]) -> list[Cell]:
    """Where a merchant is saved. Its payments find it only in the cell of their connection."""
    if merchant == HOUSE:
        return await cells.whole()
    if own := await cell_of_merchant(cells, merchant.replace("\0", "")):
        if own not in cells.chosen:
            raise BadInputError(f"the merchant {merchant} lives in the cell {own.name}")
        return [own]
    in_use = [cell for cell in cells.chosen if cell.runtime.settings.connections] or cells.chosen
    for cell in cells.named.values():
        if any(c.default_merchant == merchant for c in cell.runtime.settings.connections.values()):
            return [cell]
    if len(in_use) > 1 and any(typed.get(kind) for kind in ROUTE_KINDS):
        names = " or ".join(cell.name for cell in in_use)
        message = f"the payments of {merchant} may come to the cell {names}: say which with --cell"
        raise BadInputError(message, field="cell")
    return in_use[:1]


@rule_for(profiles.save)
async def _save(call: Call) -> Any:
    own, *others = await _cells_for(call.cells, call["merchant_id"], call["typed"])
    if call["bank_account"]:
        await _know_operators(call, own)
    saved = await call.in_turn({own: {}} | {cell: {"bank_account": None} for cell in others})
    return saved[0] if others else saved[0] | {"cell": own.name}


@rule_for(profiles.import_merchants)
async def _import_merchants(call: Call) -> int:
    rows = profiles.read_file(call["path"], call["options"])
    shares: dict[Cell, list[Any]] = {}
    for row in rows:
        for cell in await _cells_for(call.cells, *row[1:]):
            shares.setdefault(cell, []).append(row)
    for is_dry in (True, False):
        for cell in await call.cells.required(shares):
            await profiles.save_all(cell.runtime, shares[cell], call["actor"], is_dry=is_dry)
    return len(rows)


route(everywhere, rates.import_rates)
route(one_stream(anywhere), reading.list_rates)
route(interleaved(time_of("cut_at"), "before", reverse=True), reading.list_batches)
route(interleaved(itemgetter("date"), "before", reverse=True), reading.list_payouts)
route(in_order(lambda row: payment_number(row["payment"])), reading.list_withheld)
route(one_block(by_id("settlement_id")), reading.batch_detail)
route(one_stream(by_id("settlement_id")), reading.list_items)


@rule_for(reading.batch_details)
@asynccontextmanager
async def _batch_details(call: Call) -> AsyncIterator[list[reading.BatchDetail]]:
    among = await cells_of_merchant(call, call["filters"].get("merchant"))
    async with AsyncExitStack() as held:
        found = [
            await held.enter_async_context(call.on(c)) for c in await call.cells.available(among)
        ]
        yield sorted(joined(found), key=lambda each: -each.batch["id"])


@rule_for(reading.payout_states)
async def _payout_states(call: Call) -> Any:
    grouped = await by_cell(call.cells, call["settlement_ids"])
    return added(
        [{}, *[await call.in_one(cell, settlement_ids=ids) for cell, ids in grouped.items()]]
    )


@rule_for(reading.list_reserve)
async def _reserve(call: Call) -> AsyncIterator[dict[str, Any]]:
    """The limit counts merchants."""
    streams = {cell: call.on(cell) for cell in await listing_cells(call)}
    rows = [row async for _, row in merge(streams, itemgetter("merchant"))]
    shown = set(sorted({row["merchant"] for row in rows})[: call["limit"]])
    for row in grouped_by("merchant", "currency", "mode")([rows]):
        if row["merchant"] in shown:
            yield row


@rule_for(batches.settle_today)
async def _settle(call: Call) -> Any:
    among = await cells_of_merchant(call, call["merchant_id"])
    return added(list((await call.cells.gather(among, call.on)).values()))


async def _know_operators(call: Call, cell: Cell) -> None:
    """Who may approve is never judged on an old copy."""
    await call.cells.copy_now(cell)


def _with_operators(locate: Locator) -> Rule:
    async def rule(call: Call) -> Any:
        await _know_operators(call, cell := await locate(call))
        return await call.in_one(cell)

    return rule


route(_with_operators(by_merchant("merchant")), approvals.ask_for_account)
route(_with_operators(by_id("settlement_id")), approvals.ask_for_release)
route(_with_operators(by_id("payout_id")), approvals.ask_for_failure)
route(_with_operators(by_id("approval_id")), approvals.approve)
route(one(by_id("approval_id")), approvals.show, approval_ending.reject, approval_ending.withdraw)
route(in_order(), approval_ending.list_waiting)
route(one(at_home), approvals.ask_for_journal, manual_journals.draft_reversal)
route(one_stream(at_home), manual_journals.list_journals)
