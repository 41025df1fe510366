"""The fee audit."""

from aiohttp import web

from api.console.visit import PAGE_ROWS, Routes, Visit
from api.exports import spooled_csv
from cells.routing import routed
from services import fees

routes = Routes()
_EXPORTED = "connection provider_ref at method paid_in currency gross fee agreed overcharged"


async def _period(visit: Visit) -> fees.Period:
    if visit.query.optional("from") or visit.query.optional("to"):
        return visit.query.day("from"), visit.query.day("to")
    return await routed(fees.recent_period)(visit.runtime)


@routes.view("/money/fees")
async def audit(visit: Visit) -> web.Response:
    """An audit reads every capture of its period, so it is made only when asked for."""
    days, report, largest = await _period(visit), None, []
    if visit.query.optional("from"):
        report = await routed(fees.audit)(visit.runtime, days)
        if any(total["overcharges"] for total in report["totals"]):
            largest = [
                row async for row in routed(fees.overcharges)(visit.runtime, days, None, PAGE_ROWS)
            ]
    return visit.show("fees", days=days, report=report, overcharges=largest)


@routes.view("/money/fees/overcharges.csv")
async def download(visit: Visit) -> web.Response:
    rows = routed(fees.overcharges)(visit.runtime, await _period(visit))
    amounts = ("gross", "fee", "agreed", "overcharged")
    return await spooled_csv(_EXPORTED.split(), rows, "overcharges.csv", amounts)
