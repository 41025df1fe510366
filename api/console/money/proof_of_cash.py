"""The proof of cash, and saying what rows of an unknown type are."""

from aiohttp import web

from api.console.visit import Routes, Visit
from cells.routing import routed
from services.accounting import proof_of_cash
from services.evidence import classifying
from services.ledger import calendar

routes = Routes()


@routes.view("/money/cash")
async def proof(visit: Visit) -> web.Response:
    """A proof reads every entry, so it is made only when asked for."""
    today = await routed(calendar.today)(visit.runtime)
    first, last = visit.query.optional("from"), visit.query.optional("to")
    made = None
    if first and last:
        made = await routed(proof_of_cash.prove)(
            visit.runtime, *map(visit.query.day, ("from", "to"))
        )
    days = (first or today.replace(day=1), last or today)
    return visit.show("proof_of_cash", proof=made, classes=classifying.CLASSES, days=days)


@routes.confirmed("/money/cash/classify")
async def classify(visit: Visit) -> web.Response:
    connection, label, kind, note = map(visit.form.text, ("connection", "label", "kind", "note"))
    await routed(classifying.classify)(
        visit.runtime, connection, label, kind, visit.person.name, note
    )
    return await visit.done(f"Rows of the type {label} are booked as {kind}.")
