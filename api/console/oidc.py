"""Sending a browser to the OpenID Connect provider, and taking it back."""

from aiohttp import web

from api.console.access import start_session
from api.console.rendering import ROOT
from api.console.visit import Fields, Routes, Visit, redirect
from api.console.wording import sentence
from domain.access.oidc import refusal
from domain.errors import BadInputError
from services.access import oidc, sessions
from services.access.oidc import Flow, HeldForm, Purpose

routes = Routes()
_CALLBACK = "/oidc/callback"
_NOT_HELD = ("csrf", "password", "code_from_app")


async def _begin(visit: Visit, purpose: Purpose, back: str, form: HeldForm | None = None) -> str:
    given = visit.runtime.settings.sign_in.oidc
    redirect_uri = (given and given.redirect_uri) or f"{visit.origin}{ROOT}{_CALLBACK}"
    flow = oidc.new_flow(purpose, back, form, redirect_uri)
    return await oidc.begin(visit.runtime, visit.token, flow, visit.client_address)


async def to_provider(visit: Visit, purpose: Purpose, *, holds_form: bool = False) -> web.Response:
    """A page that moves on by itself. The content policy lets no form redirect to another site."""
    back = visit.request.raw_path if visit.request.method == "GET" else visit.form.text("back")
    fields = {name: v for name, v in visit.form.given.items() if name not in _NOT_HELD}
    form = HeldForm(visit.request.rel_url.raw_path, fields) if holds_form else None
    try:
        address = await _begin(visit, purpose, back, form)
    except BadInputError as error:
        return await _failed(visit, error, back, form)
    return visit.show("to_provider", address=address)


@routes.view("/oidc/start", None)
async def start(visit: Visit) -> web.Response:
    back = visit.query.text("back")[:2000]
    try:
        address = await _begin(visit, Purpose.SIGN_IN, back)
    except BadInputError as error:
        return await _failed(visit, error, back)
    return web.Response(status=303, headers={"Location": address})


@routes.view(_CALLBACK, None)
async def callback(visit: Visit) -> web.Response:
    query, runtime = visit.query, visit.runtime
    try:
        flow = await oidc.take_flow(runtime, visit.token, query.text("state"))
    except BadInputError as error:
        return await _failed(visit, error, ROOT)
    try:
        if not (code := query.text("code")):
            raise refusal(query.text("error"), query.text("error_description"))
        token = await oidc.finish(runtime, visit.token, flow, code, visit.client_address)
    except BadInputError as error:
        return await _failed(visit, error, flow.back, flow.form)
    if flow.purpose is Purpose.SIGN_IN:
        return await start_session(visit, token, flow.back)
    return await _carry_on(visit, flow)


async def _carry_on(visit: Visit, flow: Flow) -> web.Response:
    """A held form is offered again, so that only a POST from the console ever acts."""
    if flow.form:
        # It keeps its id, so that a form that was already done is not done again.
        visit.form_id = flow.form.fields.pop("form_id", [visit.form_id])[0]
        visit.session = await sessions.resume(visit.runtime, visit.token, takes_notice=False)
        return visit.show("held_form", held=flow.form, back=redirect(flow.back).headers["Location"])
    if flow.purpose is Purpose.CHECK_ROLE:
        return redirect(flow.back)
    visit.form = Fields({"back": [flow.back]})
    if flow.purpose is Purpose.ATTACH:
        return await visit.done("From now on you sign in at the provider. Your password is void.")
    return await visit.done("You have signed in again. Choose the file once more.", "warn")


async def _failed(
    visit: Visit, error: BadInputError, back: str, form: HeldForm | None = None
) -> web.Response:
    session = await sessions.resume(visit.runtime, visit.token, takes_notice=False)
    if session and not session.needs_role_check:
        visit.form = Fields({**(form.fields if form else {}), "back": [back]})
        return await visit.refuse(error)
    # Any other page would send them straight back to the provider.
    visit.session = None
    return visit.show("sign_in", 403, back=back, error=sentence(error))
