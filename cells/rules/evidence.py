"""A report goes to its connection's cell. The bank's files and the orders go to every cell."""

import asyncio
from operator import itemgetter
from typing import Any

from cells.bank import lines_in_step, match_lines
from cells.cell import Cell
from cells.rules.base import Call, anywhere, by_connection, one, route, rule_for, summed
from cells.rules.lists import in_order
from cells.rules.sums import added, grouped_by, joined
from domain.errors import BadInputError
from domain.evidence.files import Imported
from services import fees
from services.evidence import backfill, classifying, connecting, digests, files, healing, mappings

route(one(anywhere), mappings.saved, fees.recent_period)
route(one(by_connection(lambda call: call["connection"].name)), backfill.backfill, healing.heal)
route(one(by_connection(lambda c: c["name"])), connecting.arrivals, connecting.wait_for_webhook)
route(
    summed(lambda found: max(filter(None, found), key=itemgetter("at"), default=None)),
    digests.last_import,
)


@rule_for(classifying.classify)
async def _classify(call: Call) -> Any:
    found = await call.cells.find(
        call.among, lambda cell: classifying.connections_with(cell.runtime, call["label"])
    )
    if len(found) > 1:
        names = " and ".join(joined(found.values()))
        raise BadInputError(f"{names} have such rows: name one with --connection")
    return await call.in_one(next(iter(found), call.among[0]))


@rule_for(healing.heal_on_request)
async def _heal(call: Call) -> tuple[int, int, dict[str, str]]:
    def own(cell: Cell) -> list[Any]:
        return [each for each in call["connections"] if each.name in cell.runtime.connections]

    among = filter(own, call.among)
    found = await call.cells.gather(among, lambda cell: call.on(cell, connections=own(cell)))
    healed, young, left = ([each[part] for each in found.values()] for part in range(3))
    # A cell that has never heard of a payment leaves it alone too, and has less to say of it.
    unhealed = {
        ref: max((each[ref] for each in left), key=len)
        for ref in call["refs"]
        if left and all(ref in each for each in left)
    }
    return sum(healed), sum(young), unhealed


@rule_for(files.import_any)
async def _import(call: Call) -> list[Imported]:
    cells, paths = call.cells, call["paths"]
    how = call["options"], call["mapping"], await mappings.saved((await anywhere(call)).runtime)
    names = [await files.connection_for(cells, p, *how, call["connection_name"]) for p in paths]
    owners = [cells.of_connection(name) for name in names]  # None for a file of every cell's
    among = await (cells.whole() if None in owners else cells.required(set(filter(None, owners))))
    if len(among) > 1 and len(paths) > 1:  # so that an unreadable file leaves nothing behind
        for path in paths:
            await asyncio.to_thread(files.inspect_file, path, *how)
    plan = {
        cell: {"paths": [p for p, own in zip(paths, owners, strict=True) if own in (None, cell)]}
        for cell in among
    }
    if None not in owners:
        return joined(await call.in_turn(plan))
    async with lines_in_step(cells.named.values()) as in_step:
        at_home, *elsewhere = await call.in_turn(plan)
        await match_lines(in_step)
    return [*(each for each in joined(elsewhere) if each.connection in names), *at_home]


@rule_for(fees.audit)
async def _audit(call: Call) -> Any:
    found = list((await call.gather()).values())
    return added(found, totals=grouped_by("connection", "currency"))


@rule_for(fees.overcharges)
def _overcharges(call: Call) -> Any:
    """The limit is for each connection."""
    return in_order(lambda row: row["connection"], is_limited=False)(call)
