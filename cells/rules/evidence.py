"""A report goes to its connection's cell. The bank's files and the orders go to every cell."""

import asyncio
from operator import itemgetter
from pathlib import Path
from typing import Any

from cells.group import Cell
from cells.rules.base import Call, anywhere, by_connection, one, route, rule_for, summed
from cells.rules.lists import in_order
from cells.rules.sums import added, grouped_by, joined
from domain.errors import BadInputError
from services import fees
from services.bank import sharing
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
    whys = {ref: [each[ref] for each in left if ref in each] for ref in call["refs"]}
    # A cell that has never heard of a payment leaves it alone too, so the rarest reason is its own.
    unhealed = {
        r: min(why, key=why.count) for r, why in whys.items() if why and len(why) == len(left)
    }
    return sum(healed), sum(young), unhealed


@rule_for(files.import_any)
async def _import(call: Call) -> list[Any]:
    cells, paths = call.cells, list(call["paths"])
    saved = await mappings.saved((await anywhere(call)).runtime)
    how = call["options"], call["mapping"], saved
    shares: dict[Cell, list[Path]] = {}
    shared = []
    for path in paths:
        owner = await files.connection_for(cells, path, *how, call["connection_name"])
        if own := cells.of_connection(owner):
            shares.setdefault(own, []).append(path)
        else:
            shared.append(path)
    for cell in await cells.whole() if shared else ():
        shares[cell] = [path for path in paths if path in shared or path in shares.get(cell, ())]
    if len(shares) > 1 and len(paths) > 1:  # so that an unreadable file leaves nothing behind
        for path in paths:
            await asyncio.to_thread(files.inspect_file, path, *how)
    plan = {cell: {"paths": shares[cell]} for cell in await cells.required(shares)}
    if not shared:
        results = joined(await call.in_turn(plan))
    else:
        async with sharing.lines_in_step(cells.home.runtime):
            results = joined(await call.in_turn(plan))
            await sharing.match_in_all(cells.home.runtime)
    once = {(each.file, each.connection): each for each in reversed(results)}
    names = [path.name for path in paths]
    is_copy = {path.name for path in shared}.__contains__
    kept = [e for e in results if not is_copy(e.file) or once[e.file, e.connection] is e]
    return sorted(kept, key=lambda each: names.index(each.file) if each.file in names else 0)


@rule_for(fees.audit)
async def _audit(call: Call) -> Any:
    found = list((await call.gather()).values())
    return added(found, totals=grouped_by("connection", "currency"))


@rule_for(fees.overcharges)
def _overcharges(call: Call) -> Any:
    """The limit is for each connection."""
    return in_order(lambda row: row["connection"], is_limited=False)(call)
