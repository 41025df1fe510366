"""/metrics, for Prometheus to scrape."""

from types import SimpleNamespace

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from api.v1.endpoints import Call, Routes
from cells.routing import routed
from domain.access.roles import STAFF
from services.operations.metrics import read_metrics

routes = Routes()


@routes.get("/metrics", STAFF, text_type="text/plain")
async def scrape_metrics(call: Call) -> web.Response:
    """The state of the inbox, the findings, the gate and the payouts, in Prometheus's format."""
    metrics = await routed(read_metrics)(call.runtime)
    text = generate_latest(SimpleNamespace(collect=lambda: metrics))
    return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
