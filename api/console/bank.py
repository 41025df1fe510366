"""Money: the bank's lines, and what they were matched to."""

from aiohttp import web

from activities import bank_decisions
from api.console.rendering import counted
from api.console.visit import Visit, confirmed, view
from db import bank_lines
from domain.errors import BadInputError


async def list_lines(visit: Visit) -> web.Response:
    state, after = visit.query.choice("state", bank_lines.STATES), visit.query.id("after")
    async with visit.transaction() as db:
        page = await visit.page(lambda n: bank_lines.listing(db, state, after, n))
    return visit.show("bank", page=page, state=state, states=bank_lines.STATES)


async def decide(visit: Visit) -> web.Response:
    form, person = visit.form, visit.person.name
    ids, decision, note = form.ids("id"), form.text("decision"), form.text("note")
    if not ids:
        raise BadInputError("tick at least one line")
    async with visit.transaction() as db:
        if decision == "unrelated":
            await bank_decisions.mark_unrelated(db, ids, person, note)
        elif decision == "reopen":
            await bank_decisions.reopen(db, ids, person)
        elif decision == "match" and len(ids) == 1:
            await bank_decisions.match_by_hand(db, ids[0], form.text("payout"), person, note)
        else:
            raise BadInputError("a payout is matched to exactly one line")
    return await visit.done(f"Saved {counted(len(ids), 'line')}. Findings follow at the next run.")


ROUTES = [view("/money/bank", list_lines), confirmed("/money/bank/decide", decide)]
