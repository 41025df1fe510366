"""Every cell has a copy of the bank's lines, and one of them answers for each line.

cells/bank.py decides which. Rules for unrelated lines are the home cell's.
"""

from typing import Any

from cells.bank import lines_in_step, read_incoming, share_out
from cells.cell import Cell
from cells.rules.base import (
    Call,
    at_home,
    by_cell,
    by_id,
    one,
    one_stream,
    route,
    rule_for,
    unless_absent,
)
from cells.rules.lists import interleaved
from cells.rules.sums import joined
from domain.errors import ConflictError, NotFoundError
from services.bank import balances, decisions, listing, reconciling, sharing

route(interleaved(lambda row: row["booked_on"], "after"), listing.list_lines)
route(one_stream(at_home), listing.list_statements, listing.list_rules)
route(one(at_home), balances.bank_reconciliation)


@rule_for(reconciling.read_incoming)
async def _read_incoming(call: Call) -> Any:
    """Whichever cell reads the folder imports for all that are up."""
    cell, *_ = await call.cells.available(call.cells.named.values())
    with cell.named_in_outages():
        return await read_incoming(cell.runtime)


async def _decide(call: Call, plan: dict[Cell, dict[str, Any]]) -> Any:
    async with lines_in_step(call.cells.named.values()) as in_step:
        try:
            return (await call.in_turn(plan))[0]
        finally:
            await share_out(in_step)


@rule_for(decisions.add_rule, decisions.remove_rule)
async def _change_rules(call: Call) -> Any:
    return await _decide(call, {call.cells.home: {}})


@rule_for(decisions.mark_unrelated, decisions.book_lines, decisions.reopen)
async def _mark(call: Call) -> Any:
    grouped = await by_cell(call.cells, call["line_ids"])
    return await _decide(call, {cell: {"line_ids": ids} for cell, ids in grouped.items()})


@rule_for(decisions.unmatch)
async def _unmatch(call: Call) -> Any:
    return await _decide(call, {await by_id("line_id")(call): {}})


async def _copies(call: Call) -> dict[Cell, int]:
    """The line's id in its own cell and, while it is open, in each of the others."""
    own = await by_id("line_id")(call)
    await call.cells.required(call.cells.named.values())
    if await sharing.is_copy(own.runtime, call["line_id"]):
        raise ConflictError(f"line {call['line_id']} now counts in another cell, by another id")
    copies = {own: call["line_id"]}
    if key := await sharing.key_if_open(own.runtime, call["line_id"]):
        for cell in call.cells.named.values():
            if cell is not own and (line_id := await sharing.line_with_key(cell.runtime, key)):
                copies[cell] = line_id
    return copies


@rule_for(decisions.candidates)
async def _candidates(call: Call) -> Any:
    found = [await call.in_one(cell, line_id=n) for cell, n in (await _copies(call)).items()]
    payouts = sorted(joined(each[1] for each in found), key=lambda each: abs(each["delta"] or 0))
    refusals = sorted((e[2] for e in found if e[2]), key=lambda e: isinstance(e, NotFoundError))
    refusal = refusals[0] if refusals and not payouts else None
    return found[0][0], payouts[: decisions.MOST_CANDIDATES], refusal


@rule_for(decisions.match_by_hand)
async def _match(call: Call) -> Any:
    async with lines_in_step(call.cells.named.values()) as in_step:
        copies = await _copies(call)
        for cell, line_id in copies.items():
            if made := await unless_absent(call.in_one(cell, line_id=line_id)):
                await share_out(in_step)
                return made
        return await call.in_one(next(iter(copies)))  # which says what was not found
