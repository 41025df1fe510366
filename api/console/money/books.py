"""The trial balance, runs and the audit trail."""

from aiohttp import web

from api.console.money.audit_trail import fields_of
from api.console.visit import PAGE_ROWS, Routes, Visit
from cells.routing import routed
from domain.errors import BadInputError
from services.access.audit import list_audit
from services.accounting import books, checklist, export
from services.ledger import calendar
from services.reconciliation.runs import list_runs, request_run

routes = Routes()
_FIRST_YEAR = 1990


@routes.view("/money")
async def balances(visit: Visit) -> web.Response:
    """The chart's accounts are worked out from the entries, so on large books only when asked."""
    runtime, wanted = visit.runtime, visit.query.optional("merchant")
    day = visit.query.day("day") if visit.query.text("day") else None
    if day and day.year < _FIRST_YEAR:
        raise BadInputError(f"give a day in {_FIRST_YEAR} or later")
    found = await routed(export.find_merchants)(runtime, wanted, PAGE_ROWS) if wanted else []
    rows, in_chart = [], None
    if len(found) == 1 or not wanted:
        only = found[0]["id"] if found else None
        rows = [row async for row in routed(export.trial_balance)(runtime, only, day)]
    if rows and not wanted and (day or await routed(checklist.are_books_small)(runtime)):
        today = await routed(calendar.today)(runtime)  # no later day has its rates
        in_chart = await routed(books.trial_balance)(runtime, min(day or today, today))
    return visit.show(
        "balances", rows=rows, in_chart=in_chart, day=day, wanted=wanted, merchants=found
    )


@routes.view("/money/runs")
async def runs(visit: Visit) -> web.Response:
    page = await visit.page(lambda n: routed(list_runs)(visit.runtime, visit.query.id("after"), n))
    return visit.show("runs", page=page)


@routes.action("/money/runs")
async def start_run(visit: Visit) -> web.Response:
    await routed(request_run)(visit.runtime, visit.person.name)
    return await visit.done("A worker will start the run. Reload to see its verdict.")


@routes.view("/money/audit")
async def trail(visit: Visit) -> web.Response:
    page = await visit.page(lambda n: routed(list_audit)(visit.runtime, visit.query.id("after"), n))
    for entry in page.rows:
        entry["fields"] = list(fields_of(visit, entry["action"], entry["detail"]))
    return visit.show("audit", page=page)
