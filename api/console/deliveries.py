"""Deliveries: what did not get in, what did not get out, and calls of unknown outcome."""

from collections.abc import Awaitable
from functools import partial

from aiohttp import web

from api.console.rendering import counted
from api.console.visit import Routes, Visit, asking_provider
from cells.routing import routed
from domain.delivery.inbox import Reason, State
from domain.errors import BadInputError, ConflictError, UnreachableError
from domain.outgoing import MessageState
from domain.payment.requests import Request
from services.delivery import queues
from services.evidence import healing
from services.outgoing.endpoints import Webhooks, count_undelivered
from services.payment import reading, requests

routes = Routes()
_REDRIVABLE = (State.DEAD, State.IGNORED)


@routes.view("/deliveries")
async def incoming(visit: Visit) -> web.Response:
    query = visit.query
    queue = query.choice("queue", queues.QUEUES) or "dead"
    which = (query.optional("connection"), query.optional("reason"), query.id("after"))
    return visit.show(
        "deliveries",
        queue=queue,
        groups=await routed(queues.count_queue)(visit.runtime, queue),
        page=await visit.page(
            lambda n: routed(queues.list_deliveries)(visit.runtime, queue, *which, n)
        ),
        most_counted=queues.COUNTED,
        is_redrivable=queue in _REDRIVABLE,
    )


@routes.action("/deliveries/redrive")
async def redrive(visit: Visit) -> web.Response:
    form = visit.form
    state, ids = State(form.choice("queue", _REDRIVABLE) or State.DEAD), form.ids("id")
    connection, reason = form.optional("connection"), form.choice("reason", list(Reason))
    if not ids and form.text("scope") != "matching":
        raise BadInputError("tick at least one delivery")
    try:
        count = await routed(queues.redrive)(
            visit.runtime, visit.person.name, state, ids, connection, reason
        )
    except UnreachableError as error:
        raise BadInputError(f"nothing was redriven: {error}") from None
    return await visit.done(f"Redrove {counted(count, 'delivery', 'deliveries')}.")


@routes.view("/deliveries/outgoing")
async def outgoing(visit: Visit) -> web.Response:
    groups = await routed(count_undelivered)(visit.runtime, queues.COUNTED)
    return visit.show("outgoing", groups=groups, most_counted=queues.COUNTED)


@routes.action("/deliveries/outgoing/replay")
async def replay(visit: Visit) -> web.Response:
    state = MessageState(visit.form.choice("state", ("dead", "pending")) or "dead")
    webhooks = routed(Webhooks)(visit.runtime, visit.person.name)
    count = await webhooks.replay(visit.form.text("endpoint"), [], state, None)
    return await visit.done(f"{counted(count, 'message')} will be sent again.")


@routes.view("/deliveries/unknown")
async def unknown(visit: Visit) -> web.Response:
    after = visit.query.optional("after")
    page = await visit.page(lambda n: routed(reading.list_unresolved)(visit.runtime, after, n))
    return visit.show("unknown", page=page)


@routes.confirmed("/deliveries/unknown/resolve")
async def resolve_unknown(visit: Visit) -> web.Response:
    form = visit.form
    found = form.optional("found")
    if bool(found) == bool(form.optional("never_happened")):
        raise BadInputError("either give the provider's id for it, or say that it does not have it")
    if not (request_id := form.optional("request")):
        raise BadInputError("choose a request")
    person = visit.person.name
    resolve = partial(
        routed(requests.resolve), visit.runtime, request_id, person, form.text("note"), found
    )
    request = await _unless_unbooked(resolve())
    if request is None and found:  # its webhook was lost
        async with asking_provider():
            await routed(healing.heal_for_request)(visit.runtime, request_id, found, person)
        request = await _unless_unbooked(resolve())
    if request is None:
        raise BadInputError(
            f"no record that we have of the provider's shows an outcome of {found}. "
            "Check the id, or import the report that has it under Money, Files"
        )
    return await visit.done(f"{request.id} is now {request.state}.")


async def _unless_unbooked(resolving: Awaitable[Request]) -> Request | None:
    try:
        return await resolving
    except ConflictError as error:
        if error.code != "not_booked":
            raise
        return None
