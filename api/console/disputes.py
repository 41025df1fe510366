"""Disputes and inquiries, and their rate by month."""

from aiohttp import web

from api.console.visit import Routes, Visit
from cells.routing import routed
from domain.disputes import AWAITING_US
from services.disputes import reading

routes = Routes()


@routes.view("/disputes")
async def disputes(visit: Visit) -> web.Response:
    state, after = visit.query.choice("state", reading.STATES) or "open", visit.query.id("after")
    page = await visit.page(
        lambda n: routed(reading.list_disputes)(visit.runtime, state, None, after, n)
    )
    warning = visit.runtime.settings.alerts.dispute_warning
    return visit.show("disputes", page=page, state=state, awaiting_us=AWAITING_US, warning=warning)


@routes.view("/disputes/rate")
async def rate(visit: Visit) -> web.Response:
    """It counts a year's payments, so it is a page of its own."""
    return visit.show("dispute_rate", months=await routed(reading.rates_by_month)(visit.runtime))
