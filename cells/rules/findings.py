"""Findings and the gate. A decision on several cells goes first to any that would refuse it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from operator import itemgetter
from typing import Any

from cells.cell import Cell
from cells.rules.base import (
    Call,
    by_cell,
    by_id,
    cell_of_id,
    one,
    route,
    rule_for,
    summed,
)
from cells.rules.lists import in_order, interleaved, time_of
from cells.rules.sums import added, first, joined
from domain.errors import BadInputError
from domain.findings.kinds import Severity
from domain.findings.selection import Selection
from domain.gate import Refusal
from services.findings import correcting, reading, resolving
from services.gate import check, holds, overrides

_GRAVEST_FIRST = [Severity.CRITICAL, Severity.BREAK, Severity.WARN, Severity.INFO]


def by_gravity(row: dict[str, Any]) -> int:
    return _GRAVEST_FIRST.index(row["severity"])


def _by_size(row: dict[str, Any]) -> tuple[str, int]:
    return row["currency"] or "ZZZZ", -abs((row["theirs"] or 0) - (row["ours"] or 0))


@rule_for(reading.list_findings)
def _list(call: Call) -> Any:
    """By age they go cell after cell, since a program may resolve one page before it asks on."""
    if key := {"gravest": by_gravity, "largest": _by_size}.get(call["order"]):
        return interleaved(key, "after")(call)
    return in_order(reverse=call["order"] == "newest")(call)


def added_totals(parts: list[Any]) -> Any:
    return added(parts, ages=lambda ages: list(map(sum, zip(*ages, strict=True))))


route(summed(added_totals), reading.totals)
route(summed(sum), reading.count_held)
route(summed(max), reading.last_id)
route(
    one(by_id("finding_id")),
    reading.finding,
    reading.decisions,
    correcting.currency_of,
    correcting.sides,
)
route(
    one(lambda call: cell_of_id(call.cells, call["request"].finding)),
    correcting.preview,
    correcting.correct,
)


async def _shares(call: Call) -> dict[Cell, dict[str, Any]]:
    """The cells that a selection is in, each with the findings that it was named by."""
    if not (versions := call["versions"]):
        return {cell: {"versions": {}} for cell in await call.cells.available(call.among)}
    grouped = await by_cell(call.cells, versions)
    await call.cells.required(grouped)
    return {cell: {"versions": {n: versions[n] for n in ids}} for cell, ids in grouped.items()}


def _added_selections(parts: list[Selection]) -> Selection:
    counted = [each for each in parts if each.count] or parts
    whole: Selection = added(counted, repeated=all)
    return replace(whole, sums=dict(sorted(whole.sums.items())))


@rule_for(resolving.preview)
async def _preview(call: Call) -> Selection:
    """Its token has a part for each cell."""
    found = {cell: await call.in_one(cell, **own) for cell, own in (await _shares(call)).items()}
    token = ".".join(f"{cell.name}:{each.token}" for cell, each in found.items())
    return replace(_added_selections(list(found.values())), token=token)


@rule_for(resolving.resolve)
async def _resolve(call: Call) -> Selection:
    shares, doubtful = await _shares(call), set()
    if (token := call["token"]) is not None:
        tokens = dict(each.partition(":")[::2] for each in token.split("."))
        if not tokens.keys() <= call.cells.named.keys():
            raise BadInputError("that is not the token of a preview")
        await call.cells.required(call.cells.named[name] for name in tokens)
        shown = {c: own for c, own in shares.items() if c.name in tokens or own["versions"]}
        shares = {cell: own | {"token": tokens.get(cell.name, "")} for cell, own in shown.items()}
    for cell, own in shares.items():
        last = own.get("token", "").partition("-")[0]
        through = int(last) if last.isascii() and last.isdecimal() and len(last) < 19 else None
        now = await resolving.preview(cell.runtime, call["which"], own["versions"], through)
        if own.get("token", now.token) != now.token or now.count < len(own["versions"]):
            doubtful.add(cell)
    in_order = sorted(shares, key=lambda cell: cell not in doubtful)
    done = await call.in_turn({cell: shares[cell] for cell in in_order})
    return _added_selections(done or [Selection(0, {}, "")])


@rule_for(resolving.reopen)
async def _reopen(call: Call) -> Selection:
    shares = await _shares(call)
    for cell, own in shares.items():
        if own["versions"]:  # this refuses an id that is unknown, or a version that is old
            await resolving.preview(cell.runtime, call["which"], own["versions"])
    return _added_selections(await call.in_turn(shares))


@rule_for(resolving.only_one)
async def _only_one(call: Call) -> Any:
    shares = await _shares(call)
    await call.cells.required(shares if call["versions"] else call.among)
    found = [each for cell, own in shares.items() if (each := await call.in_one(cell, **own))]
    if len(found) > 1:
        raise BadInputError("a correction goes with one finding, but several match")
    return found[0] if found else None


route(in_order(itemgetter("provider_ref")), holds.list_holds)
route(summed(any), holds.are_all_payouts_stopped, holds.is_held)
route(interleaved(time_of("filed_at"), "before", reverse=True), overrides.list_overrides)


@rule_for(check.ask)
async def _ask(call: Call) -> check.Answer:
    """Where two cells know the name, both must pass."""

    async def if_known(cell: Cell) -> check.Answer | None:
        answer: check.Answer = await call.on(cell)
        return None if answer.refusal is Refusal.UNKNOWN else answer

    answers = filter(None, (await call.cells.find(call.among, if_known)).values())
    unknown = check.Answer(None, None, Refusal.UNKNOWN)
    return min(answers, key=lambda each: each.refusal is None, default=unknown)


async def _holds_on(cell: Cell, name: str) -> list[dict[str, Any]]:
    return [hold async for hold in holds.list_holds(cell.runtime, name.replace("\0", ""))]


async def _where(
    call: Call, look: Callable[[Cell, str], Awaitable[Any]]
) -> dict[Cell, dict[str, Any]] | None:
    """What each cell has of the request's payments, by name. None if one is in no cell."""
    places: dict[Cell, dict[str, Any]] = {}
    for name in call["request"]["payments"]:
        found = await call.cells.find(call.among, lambda cell: look(cell, name))  # noqa: B023
        if not found:
            await _decide(call, {call.among[0]: [name]})  # which refuses it, and audits that
            return None
        for cell, each in found.items():
            places.setdefault(cell, {})[name] = each
    return places


async def _decide(call: Call, names: dict[Cell, Iterable[str]]) -> Any:
    asked = {
        cell: {"request": call["request"] | {"payments": list(of)}} for cell, of in names.items()
    }
    return added(await call.in_turn(asked), override=first)


@rule_for(overrides.override)
async def _override(call: Call) -> Any:
    if not (places := await _where(call, _holds_on)):
        return await call.in_one(call.among[0])
    shown = call["request"].get("versions")

    def is_as_shown(cell: Cell) -> bool:
        return not shown or all(hold["version"] in shown for hold in joined(places[cell].values()))

    return await _decide(call, {cell: places[cell] for cell in sorted(places, key=is_as_shown)})


@rule_for(overrides.revoke)
async def _revoke(call: Call) -> Any:
    places = await _where(call, lambda cell, name: overrides.was_overridden(cell.runtime, name))
    return await _decide(call, dict(places)) if places else await call.in_one(call.among[0])
