"""The checks on every console request: the session, the role, the CSRF token and the step-up."""

import re
import secrets
from http import HTTPStatus
from urllib.parse import parse_qs, urlencode

from aiohttp import web

from api.console.oidc import to_provider
from api.console.rendering import ROOT
from api.console.submissions import once
from api.console.visit import COOKIE, TOKEN, Fields, Route, Visit, redirect, set_cookie
from api.console.wording import sentence
from cells.statistics import refresh_statistics
from domain.cells import CellDownError
from domain.errors import BadInputError, NotFoundError
from services.access import sessions
from services.access.oidc import Purpose
from services.database import OUTAGE_ERRORS
from services.runtime import Runtime

_MAX_FORM_BYTES = 256_000
_MAX_FIELDS = 2000
_OPEN_BEFORE_ENROLMENT = ("/account", "/account/totp", "/sign-out")
_PROTECTIONS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


async def add_protections(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_PROTECTIONS)
    response.headers.setdefault("Cache-Control", "no-store")


def guarded(runtime: Runtime, route: Route) -> web.RouteDef:
    async def handle(request: web.Request) -> web.StreamResponse:
        cookie = TOKEN.fullmatch(request.cookies.get(COOKIE, ""))
        visit = Visit(runtime, request, cookie[0] if cookie else secrets.token_urlsafe(32))
        try:
            response = await _answer(route, visit, has_cookie=bool(cookie))
        except web.HTTPClientError as error:
            return _error_page(visit, error.status, error.text or "")
        except BadInputError as error:
            status = 404 if isinstance(error, NotFoundError) else 400
            return _error_page(visit, status, sentence(error))
        except CellDownError as error:
            return _error_page(visit, 503, f"{error} Try again in a moment.")
        except OUTAGE_ERRORS:
            return _error_page(visit, 503, "The database cannot be reached. Try again in a moment.")
        if not cookie and route.roles is None:
            set_cookie(response, visit.token)
        return response

    return web.route(route.method, route.path, handle)


def _error_page(visit: Visit, status: int, message: str) -> web.Response:
    return visit.show("trouble", status, title=HTTPStatus(status).phrase, message=message)


async def _answer(route: Route, visit: Visit, *, has_cookie: bool) -> web.StreamResponse:
    request = visit.request
    visit.query = _fields(request.rel_url.raw_query_string)
    if route.roles is not None:
        if has_cookie:
            visit.session = await sessions.resume(
                visit.runtime, visit.token, takes_notice=request.method == "GET"
            )
        if visit.session is None:
            return await _to_sign_in(route, request)
        if visit.session.must_enrol and route.path not in _OPEN_BEFORE_ENROLMENT:
            return redirect(f"{ROOT}/account")
        if visit.session.needs_role_check and route.method == "GET":
            return await to_provider(visit, Purpose.CHECK_ROLE)
        if visit.person.role not in route.roles:
            raise web.HTTPForbidden(text=f"The role {visit.person.role} may not do that.")
    if route.method == "GET":
        if visit.session:
            await refresh_statistics(visit.runtime)
        return await route.handler(visit)
    return await _submit(route, visit)


async def _submit(route: Route, visit: Visit) -> web.StreamResponse:
    request = visit.request
    if request.headers.get("Sec-Fetch-Site", "same-origin") not in ("same-origin", "none"):
        raise web.HTTPForbidden(text="That form was sent from another site.")
    if route.streams_body:
        return await _act(route, visit)
    visit.form = _fields(await _read_form(request))
    if route.roles is None:
        return await once(visit, lambda: route.handler(visit))
    needs_step_up = route.asks_password and visit.signed_in.needs_fresh_sign_in
    if needs_step_up or (visit.signed_in.needs_role_check and route.path != "/sign-out"):
        visit.check_csrf(visit.form.raw("csrf"))
        purpose = Purpose.STEP_UP if needs_step_up else Purpose.CHECK_ROLE
        return await to_provider(visit, purpose, holds_form=True)
    return await once(visit, lambda: _act(route, visit))


async def _to_sign_in(route: Route, request: web.Request) -> web.Response:
    fields = {"back": request.raw_path if route.method == "GET" else ROOT}
    if route.method != "GET" and route.path != "/sign-out":
        form = Fields() if route.streams_body else _fields(await _read_form(request))
        fields = {"back": form.text("back")[:2000] or ROOT, "unsent": "form"}
    return redirect(f"{ROOT}/sign-in?{urlencode(fields)}")


async def _act(route: Route, visit: Visit) -> web.StreamResponse:
    try:
        if route.asks_password:
            await visit.step_up()
        return await route.handler(visit)
    except BadInputError as error:
        return await visit.refuse(error)


async def _read_form(request: web.Request) -> str:
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            text = f"A form may have {_MAX_FORM_BYTES:,} bytes at most."
            raise web.HTTPRequestEntityTooLarge(_MAX_FORM_BYTES, len(body), text=text)
    return body.decode(errors="replace")


def _fields(encoded: str) -> Fields:
    """NUL characters, which Postgres cannot store as text, are replaced."""
    storable = re.sub("%00|\0", "%EF%BF%BD", encoded.encode(errors="replace").decode())
    try:
        return Fields(parse_qs(storable, max_num_fields=_MAX_FIELDS))
    except ValueError:
        raise BadInputError(f"a form may have {_MAX_FIELDS:,} fields at most") from None
