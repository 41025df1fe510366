"""Operators: an admin says who may sign in, and as what."""

from aiohttp import web

from api.console.visit import ADMINS, Routes, Visit
from cells.routing import routed
from domain.access.operators import ROLES, checked_name
from domain.errors import BadInputError
from services.access import operators, totp

routes = Routes()


@routes.view("/operators", ADMINS)
async def list_operators(visit: Visit) -> web.Response:
    after = visit.query.id("after")
    page = await visit.page(lambda n: operators.list_operators(visit.runtime, after, n))
    return visit.show("operators", page=page, roles=ROLES)


@routes.confirmed("/operators", ADMINS)
async def add(visit: Visit) -> web.Response:
    name, role = visit.form.text("name"), visit.form.text("role")
    path = await operators.add(visit.runtime, visit.person.name, name, role, visit.person)
    # Shown in this answer and not as a notice, which would store it.
    return visit.show("operator_link", name=name, path=path)


@routes.confirmed("/operators/change", ADMINS)
async def change(visit: Visit) -> web.Response:
    actor, name, to = visit.person.name, visit.form.text("operator"), visit.form.text("change")
    if to == "link":
        path = await operators.link(visit.runtime, actor, name, visit.person)
        return visit.show("operator_link", name=name, path=path)
    if checked_name(name).lower() == actor.lower():
        raise BadInputError("another admin must change your role or second factor, or disable you")
    if to == "reset_totp":
        await totp.reset(visit.runtime, actor, name)
        return await visit.done(f"Removed the second factor of {name}.")
    if to == "enable":
        await operators.enable(visit.runtime, actor, name)
        return await visit.done(f"Enabled {name}.")
    if to == "disable":
        await routed(operators.disable)(visit.runtime, actor, name)
        return await visit.done(f"Disabled {name}.")
    await routed(operators.set_role)(visit.runtime, actor, name, to)
    return await visit.done(f"{name} now has the role {to}.")
