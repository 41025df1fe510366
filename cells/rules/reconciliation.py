"""Each cell has runs of its own, and their one verdict is worked out as a run's is."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from operator import itemgetter
from typing import Any

from cells.cell import Cell
from cells.group import Cells
from cells.rules.base import Call, by_id, rule_for
from cells.rules.findings import by_gravity
from cells.rules.lists import BY_ID, Pages, listing_cells, rows_of, time_of
from cells.rules.sums import added, first, grouped_by
from cells.scope import current_scope
from domain.cells import CellDownError
from domain.errors import UnreachableError
from domain.evidence.reports import CONNECTION_SOURCES
from domain.findings.kinds import SourceCheck, SourceStatus, Verdict, verdict
from services.reconciliation import report, runs

_NO_COPY = "the cell {} had no copy to check: import the latest file again"


def _unchecked(cell: Cell, why: str) -> list[dict[str, Any]]:
    names = list(cell.runtime.settings.connections) or [f"(cell {cell.name})"]
    return [
        vars(SourceCheck(name, source, SourceStatus.UNREACHABLE, f"the cell {cell.name} {why}"))
        for name in names
        for source in CONNECTION_SOURCES
    ]


def _sources(lists: Iterable[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """Every cell checks the bank and the orders. Each is listed once, as it fared worst."""
    own: list[dict[str, Any]] = []
    shared: dict[str, dict[str, Any]] = {}
    mild: list[str] = [SourceStatus.OK, SourceStatus.NOT_CHECKED]
    for each in (each for sources in lists for each in sources):
        if each["source"] in CONNECTION_SOURCES:
            own.append(each)
        elif (
            shared.setdefault(each["source"], each)["status"] in mild and each["status"] not in mild
        ):
            shared[each["source"]] = each
    return [*sorted(own, key=itemgetter("connection")), *shared.values()]


def _lacking_copies(runs: Mapping[Cell, Any]) -> list[dict[str, Any]]:
    """A cell that was added has none of the bank's files or the orders that came before it."""
    checked = {
        cell: {e["source"]: e for e in run["sources"] if e["status"] != SourceStatus.NOT_CHECKED}
        for cell, run in runs.items()
        if run
    }
    return [
        each | {"status": SourceStatus.UNREACHABLE, "detail": _NO_COPY.format(cell.name)}
        for cell, own in checked.items()
        for other in checked.values()
        for source, each in other.items()
        if source not in {*own, *CONNECTION_SOURCES}
        and each["status"] == SourceStatus.OK
        and cell.runtime.settings.connections
    ]


def _sweeps(parts: list[Any]) -> Any:
    return added(parts, reserve=grouped_by("currency", "mode"))


def as_one_run(cells: Cells, found: Mapping[Cell, Any], **how: Any) -> Any:
    """Their runs, or reports of runs, as one. It is DEGRADED while any cell's is lacking."""
    given = [dict(each) for each in found.values() if each]
    if not given:
        return None
    lacking = [
        _unchecked(cell, "has had no run")
        for cell, each in found.items()
        if not each and cell.runtime.settings.connections
    ]
    lacking.append(_lacking_copies(found))
    missing = current_scope().missing
    lacking += [_unchecked(cells.named[name], f"is down: {why}") for name, why in missing.items()]
    run = added(given, id=first, started_at=min, finished_at=min, sweeps=_sweeps, **how)
    run["sources"] = _sources([*(each["sources"] for each in given), *lacking])
    breaks = sum(each["verdict"] == Verdict.MISMATCH for each in given)
    return run | {"verdict": verdict({each["status"] for each in run["sources"]}, breaks).value}


@rule_for(runs.latest_run)
async def _latest(call: Call) -> Any:
    return as_one_run(call.cells, await call.gather())


@rule_for(runs.list_runs)
async def _list(call: Call) -> AsyncIterator[dict[str, Any]]:
    async def read(cell: Cell, before: int | None, limit: int | None) -> AsyncIterator[Any]:
        async for run in call.on(cell, before=before, limit=limit):
            yield run | {"cell": cell.name}

    among = await listing_cells(call)
    name = repr((call.cells.url, "runs", [each.name for each in call.among]))
    pages = Pages(name, among, read, time_of("started_at"), BY_ID, reverse=True)
    async for run in pages.after(call["before"], call["limit"]):
        yield run


@rule_for(runs.request_run)
async def _request(call: Call) -> Any:
    return first(list((await call.gather()).values()))


@rule_for(runs.run_of_request)
async def _run_of_request(call: Call) -> Any:
    run_id = await call.in_one(await by_id("request_id")(call))
    waiting = await call.cells.gather(call.among, lambda cell: runs.is_any_requested(cell.runtime))
    return None if any(waiting.values()) else run_id


@rule_for(runs.run_now)
async def _run_now(call: Call) -> Any:
    async def run(cell: Cell) -> Any:
        try:
            return await call.on(cell)
        except UnreachableError as error:
            raise CellDownError({cell.name: str(error)}) from None

    return first(list((await call.cells.gather(call.among, run)).values()))


@rule_for(report.exception_report)
@asynccontextmanager
async def _report(call: Call) -> AsyncIterator[dict[str, Any]]:
    among = (each for each in call.among if each.name not in current_scope().missing)
    latest = await call.cells.gather(among, lambda cell: runs.latest_run(cell.runtime))
    async with AsyncExitStack() as held:
        found = {
            cell: await held.enter_async_context(call.on(cell, run_id=run["id"]))
            for cell, run in latest.items()
            if run
        }

        def listed(part: str, key: Any, limit: int | None = None) -> AsyncIterator[Any]:
            return rows_of({cell: aiter(each[part]) for cell, each in found.items()}, key, limit)

        def period(parts: list[Any]) -> Any:
            return added(parts, totals=grouped_by("currency", "movement"))

        yield as_one_run(call.cells, found, run=first, period=period) | {
            "findings": listed("findings", by_gravity, call["limit"]),
            "blocked": listed("blocked", str),
            "overrides": listed("overrides", time_of("filed_at")),
            "lapsing": listed("lapsing", time_of("lapses_at")),
        }
