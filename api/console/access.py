"""Signing in and out, and choosing a password at a one-time link."""

from aiohttp import web

from api.console.rendering import ROOT
from api.console.visit import Route, Routes, Visit, redirect, set_cookie
from api.console.wording import sentence
from domain.access.operators import SHORTEST_PASSWORD, TooManyAttemptsError
from domain.access.roles import STAFF
from domain.errors import BadInputError, NotFoundError
from services.access import sessions

routes = Routes()
_UNSENT = "Your session had ended, so nothing was done. Sign in, and fill in the form again."


async def start_session(visit: Visit, session: str, then: str) -> web.Response:
    await sessions.end_session(visit.runtime, visit.token)
    response = redirect(then)
    set_cookie(response, session)
    return response


@routes.view("/sign-in", None)
async def sign_in_form(visit: Visit) -> web.Response:
    error = _UNSENT if visit.query.optional("unsent") else None
    return visit.show("sign_in", back=visit.query.text("back"), error=error)


@routes.action("/sign-in", None)
async def sign_in(visit: Visit) -> web.Response:
    form = visit.form
    typed = form.text("name"), form.raw("password"), form.text("code_from_app")
    try:
        session = await sessions.sign_in(visit.runtime, *typed, visit.client_address)
    except BadInputError as error:
        status = 429 if isinstance(error, TooManyAttemptsError) else 403
        return visit.show("sign_in", status, back=form.text("back"), error=sentence(error))
    return await start_session(visit, session, form.text("back"))


@routes.action("/sign-out", STAFF)
async def sign_out(visit: Visit) -> web.Response:
    await sessions.end_session(visit.runtime, visit.token)
    return redirect(f"{ROOT}/sign-in")


@routes.view("/link/{token}", None)
async def link_form(visit: Visit, error: str | None = None) -> web.Response:
    link = await sessions.read_link(visit.runtime, visit.request.match_info["token"])
    return visit.show(
        "link", 400 if error else 200, link=link, shortest=SHORTEST_PASSWORD, error=error
    )


@routes.action("/link/{token}", None)
async def use_link(visit: Visit) -> web.Response:
    form, token = visit.form, visit.request.match_info["token"]
    if form.raw("password") != form.raw("again"):
        return await link_form(visit, "The two passwords differ.")
    try:
        session = await sessions.use_link(
            visit.runtime,
            token,
            form.text("name"),
            form.raw("password"),
            form.text("code_from_app"),
        )
    except BadInputError as error:
        return await link_form(visit, sentence(error))
    return await start_session(visit, session, ROOT)


async def _no_such_page(visit: Visit) -> web.Response:
    raise NotFoundError("the console has no such page")


ELSEWHERE = Route("GET", r"/{path:[\s\S]*}", _no_such_page, STAFF)
