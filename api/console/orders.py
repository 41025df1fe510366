"""Orders: how far their money has come, one order's story, and confirming its payment."""

from contextlib import suppress
from datetime import date

from aiohttp import web

from api.console.visit import Fields, Routes, Visit
from api.console.wording import sentence
from cells.routing import routed
from domain.errors import BadInputError
from services.orders import decisions, story
from services.orders.stages import latest_stages, stages_of

routes = Routes()
_YEARS = range(1990, 2200)


def _days(query: Fields) -> tuple[date, date] | None:
    if not query.text("from") and not query.text("to"):
        return None
    with suppress(ValueError):
        first, last = (date.fromisoformat(query.text(name)) for name in ("from", "to"))
        if first <= last and first.year in _YEARS and last.year in _YEARS:
            return first, last
    raise BadInputError("give both the first and the last day, the earlier first")


@routes.view("/orders")
async def overview(visit: Visit) -> web.Response:
    after, days = visit.query.optional("after"), _days(visit.query)
    page = await visit.page(
        lambda n: routed(decisions.list_unpaid)(visit.runtime, after, n), "order_id"
    )
    stages = await (
        routed(stages_of)(visit.runtime, days) if days else routed(latest_stages)(visit.runtime)
    )
    return visit.show("orders", page=page, stages=stages)


@routes.view("/order")
async def show(visit: Visit) -> web.Response:
    order = await routed(story.tell)(visit.runtime, visit.query.text("id"))
    wanted = visit.query.optional("payment")
    candidates, refusal = order["candidates"], None
    if wanted:
        try:
            candidates = [await routed(decisions.compare)(visit.runtime, order["order_id"], wanted)]
        except BadInputError as error:
            candidates, refusal = [], sentence(error)
    return visit.show("order", o=order, candidates=candidates, wanted=wanted, refusal=refusal)


def _chosen(form: Fields) -> list[str]:
    """The version that was shown, a connection and a payment, with spaces between them."""
    if len(parts := form.text("chosen").split(" ", 2)) < 3:
        raise BadInputError("choose a payment")
    return parts


@routes.confirmed("/order/match")
async def match(visit: Visit) -> web.Response:
    (shown, connection, ref), order_id = _chosen(visit.form), visit.form.text("order")
    await routed(decisions.match_by_hand)(
        visit.runtime, order_id, ref, connection, visit.person.name, visit.form.text("note"), shown
    )
    return await visit.done(f"Matched {ref} to order {order_id}. Findings follow at the next run.")


@routes.confirmed("/order/unmatch")
async def unmatch(visit: Visit) -> web.Response:
    form = visit.form
    order_id, ref = form.text("order"), form.text("payment")
    await routed(decisions.unmatch)(
        visit.runtime,
        order_id,
        ref,
        form.optional("connection"),
        visit.person.name,
        form.text("note"),
    )
    return await visit.done(f"Unmatched {ref}. Findings follow at the next run.")
