"""Findings: the journal that a correction would post, and posting it."""

from aiohttp import web

from api.console.rendering import url
from api.console.visit import Fields, Routes, Visit
from api.console.wording import sentence
from cells.routing import routed
from domain.access.roles import OPERATORS
from domain.errors import BadInputError, NotFoundError
from services.findings import correcting

routes = Routes()


async def _request(visit: Visit, fields: Fields) -> correcting.Request:
    currency = await routed(correcting.currency_of)(visit.runtime, visit.path_id)
    if (version := fields.id("version")) is None:
        raise BadInputError("begin on the finding's page")
    typed = {name: text for name in correcting.CORRECTABLE if (text := fields.text(name))}
    return correcting.Request(visit.path_id, version, correcting.read_figures(typed, currency))


@routes.view("/findings/{id}/correction", OPERATORS)
async def preview(visit: Visit) -> web.Response:
    try:
        request = await _request(visit, visit.query)
        correction = await routed(correcting.preview)(visit.runtime, request)
    except NotFoundError:
        raise
    except BadInputError as error:
        visit.form = Fields({"back": [url(f"/findings/{visit.path_id}")]})
        refusal = {"tone": "bad", "text": sentence(error), "typed": visit.query.given}
        return await visit.go_back(refusal)
    typed = {name: visit.query.text(name) for name in request.figures}
    return visit.show("correction", correction=correction, figures=typed)


@routes.confirmed("/findings/{id}/correction")
async def post(visit: Visit) -> web.Response:
    form, request = visit.form, await _request(visit, visit.form)
    decision = (visit.person.name, form.text("note"), form.text("token"))
    posted = await routed(correcting.correct)(visit.runtime, request, *decision)
    visit.form = Fields({"back": [url(f"/findings/{visit.path_id}")]})
    return await visit.done(
        "Posted the correction, and closed the finding."
        if posted.closes
        else "Posted the correction. The finding opens again if a run still sees a difference."
    )
