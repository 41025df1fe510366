"""Payment: find one by any reference, and tell its story in order."""

from collections.abc import AsyncIterator, Iterator, Mapping
from datetime import datetime, time, tzinfo
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from aiohttp import web

from api.console.rendering import url
from api.console.visit import PAGE_ROWS, Page, Routes, Visit, redirect
from cells.routing import routed
from domain.ledger.booking import ID_PREFIX
from domain.payment.requests import RequestState
from services.ledger import positions
from services.ledger.story import explain
from services.orders.story import order_id_of
from services.search import LISTED_STATES, find

routes = Routes()
_PAGES = {
    "finding": "/findings",
    "line": "/money/bank/lines",
    "batch": "/money/settlements",
    "payout": "/money/settlements",
    "journal": "/money/ledger",
}
# What has only a row in a list: the list, its cursor, and the step that makes that row the first.
_LISTS = {
    "manual journal": ("/money/journals", "after", 1),
    "override": ("/gate", "before", 1),
    "rule": ("/money/bank/rules", "after", -1),
    "run": ("/money/runs", "after", 1),
}
# Each part of the story that is something that happened, and the field that dates it.
# Those of one second are told in this order.
_DATED_BY = {
    "orders": "created_at",
    "requests": "created_at",
    "disputes": "opened_at",
    "events": "at",
    "splits": "at",
    "provider_payouts": "at",
    "findings": "first_seen",
    "holds": "since",
    "batches": "cut_at",
    "payouts": "created_at",
}


class TimelineEntry(NamedTuple):
    at: datetime
    part: str
    what: Any


@routes.view("/payments")
async def search(visit: Visit) -> web.Response:
    name, after = visit.query.optional("q"), visit.query.id("after")
    if name is None:
        page = await visit.page(lambda limit: _numbered(visit, after, limit), "number")
        return visit.show("payments", page=page, name=None, others=[])
    if order_id := await routed(order_id_of)(visit.runtime, name):
        return redirect(url("/order", id=order_id))
    found = await routed(find)(visit.runtime, name, PAGE_ROWS)
    others = [dict(each, address=_address_of(each)) for each in found.others]
    addresses = [
        url("/payment", connection=each["connection"], ref=each["provider_ref"])
        for each in found.positions
    ] + [each["address"] for each in others]
    if len(addresses) == 1 and addresses[0]:
        return redirect(addresses[0])
    page = Page(found.positions, None, None)
    return visit.show("payments", page=page, name=name, others=others, most=PAGE_ROWS)


def _address_of(match: Mapping[str, Any]) -> str | None:
    noun, key = match["noun"], match["key"]
    if noun == "payment":
        return url("/payment", connection=match["connection"], ref=key)
    if key is None:  # a request that waits is under Approvals, and one that has ended has no page
        return url("/money/approvals") if match["about"].endswith(", waiting") else None
    if noun == "delivery" and key in LISTED_STATES:
        return url("/deliveries", queue=key, after=int(match["name"]) + 1, cell=match.get("cell"))
    if noun == "delivery":
        return url("/payments", q=key)
    if noun in _LISTS:
        path, cursor, step = _LISTS[noun]
        anchor = f"#journal-{key}" if noun == "manual journal" else ""
        return url(path, **{cursor: int(key) + step}, cell=match.get("cell")) + anchor
    if noun == "request":
        is_unknown = match["about"].endswith((RequestState.UNKNOWN, RequestState.REVERSAL_PENDING))
        return url("/deliveries/unknown", only=key) if is_unknown else None
    return url("/money/merchant", id=key) if noun == "merchant" else url(f"{_PAGES[noun]}/{key}")


async def _numbered(visit: Visit, after: int | None, limit: int) -> AsyncIterator[dict[str, Any]]:
    async for row in routed(positions.list_positions)(visit.runtime, None, None, after, limit):
        yield row | {"number": row["id"].removeprefix(ID_PREFIX)}


@routes.view("/payment")
async def show(visit: Visit) -> web.Response:
    name, connection = visit.query.text("ref"), visit.query.optional("connection")
    story = await routed(explain)(visit.runtime, name, connection, with_batches=True)
    return visit.show(
        "payment",
        story=story,
        named=story["payment"] or story["findings"][0],
        timeline=sorted(_timeline(story, visit.zone), key=lambda entry: int(entry.at.timestamp())),
        journals=[
            list(entries) for _, entries in groupby(story["journals"], itemgetter("journal"))
        ],
    )


def _timeline(story: dict[str, Any], zone: tzinfo) -> Iterator[TimelineEntry]:
    for part, field in _DATED_BY.items():
        yield from (TimelineEntry(each[field], part, each) for each in story[part] if each[field])
    for line in story["bank_lines"]:  # a line has only a day, and follows all else of that day
        yield TimelineEntry(datetime.combine(line["booked_on"], time.max, zone), "bank_lines", line)
