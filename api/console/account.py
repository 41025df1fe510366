"""An operator's own account: their second factor, and moving to the identity provider."""

import re

from aiohttp import web

from api.console.oidc import to_provider
from api.console.visit import Routes, Visit
from domain.access.roles import STAFF
from domain.access.totp import enrolment_uri
from services.access import totp
from services.access.oidc import Purpose

routes = Routes()


@routes.view("/account")
async def account(visit: Visit) -> web.Response:
    import segno

    if visit.person.issuer or visit.signed_in.has_totp:
        return visit.show("account", secret=None)
    secret = await totp.offered_secret(visit.runtime, visit.person, visit.token)
    host = re.sub(r":[0-9]+$|[^\w.-]", "", visit.request.host)[:80]  # tells installations apart
    qr = segno.make_qr(enrolment_uri(secret, f"{visit.person.name} at {host}"))
    drawn = qr.svg_inline(scale=4, light="#fff", title="QR code", svgclass=None, lineclass=None)
    return visit.show("account", secret=secret, qr=drawn)


@routes.confirmed("/account/totp", STAFF)
async def enrol(visit: Visit) -> web.Response:
    await totp.enrol(visit.runtime, visit.person, visit.token, visit.form.text("code_from_app"))
    return await visit.done("Your second factor is set up. Signing in now takes its code too.")


@routes.confirmed("/account/totp/remove", STAFF)
async def remove(visit: Visit) -> web.Response:
    await totp.reset(visit.runtime, visit.person.name, visit.person.name, visit.token)
    return await visit.done("Your second factor is removed.")


@routes.confirmed("/account/provider", STAFF)
async def move_to_provider(visit: Visit) -> web.Response:
    return await to_provider(visit, Purpose.ATTACH)
