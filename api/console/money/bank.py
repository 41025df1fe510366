"""The bank's lines, and what they were matched to."""

from aiohttp import web

from api.console.rendering import counted
from api.console.visit import Routes, Visit
from api.console.wording import sentence
from cells.routing import routed
from domain.accounting.chart import BANK
from domain.accounting.manual_journals import open_accounts
from domain.errors import BadInputError
from services.bank import balances, decisions, listing
from services.ledger import calendar

routes = Routes()


@routes.view("/money/bank")
async def list_lines(visit: Visit) -> web.Response:
    state, after = visit.query.choice("state", listing.LINE_STATES), visit.query.id("after")
    text = visit.query.optional("q")
    page = await visit.page(
        lambda n: routed(listing.list_lines)(visit.runtime, state, after, n, text)
    )
    accounts = _accounts(visit)
    return visit.show("bank", page=page, state=state, states=listing.LINE_STATES, accounts=accounts)


def _accounts(visit: Visit) -> list[tuple[str, str]]:
    return [each for each in open_accounts(visit.runtime.settings.chart) if each[0] != BANK]


@routes.view("/money/bank/rules")
async def list_rules(visit: Visit) -> web.Response:
    page = await visit.page(
        lambda n: routed(listing.list_rules)(visit.runtime, visit.query.id("after"), n)
    )
    return visit.show("bank_rules", page=page, accounts=_accounts(visit))


@routes.confirmed("/money/bank/rules")
async def add_rule(visit: Visit) -> web.Response:
    form = visit.form
    conditions = {name: form.optional(name) for name in ("code", "party", "text")}
    conditions["direction"] = form.choice("direction", ("credit", "debit"))
    rule_id = await routed(decisions.add_rule)(
        visit.runtime, conditions, visit.person.name, form.text("note"), form.optional("account")
    )
    return await visit.done(f"Added rule {rule_id}. Findings follow at the next run.")


@routes.confirmed("/money/bank/rules/remove")
async def remove_rule(visit: Visit) -> web.Response:
    if (rule_id := visit.form.id("rule")) is None:
        raise BadInputError("choose a rule")
    await routed(decisions.remove_rule)(visit.runtime, rule_id, visit.person.name)
    return await visit.done(f"Removed rule {rule_id}. Findings follow at the next run.")


@routes.view("/money/bank/reconciliation")
async def reconciliation(visit: Visit) -> web.Response:
    day = (
        visit.query.day("day")
        if visit.query.text("day")
        else await routed(calendar.today)(visit.runtime)
    )
    found = await routed(balances.bank_reconciliation)(visit.runtime, day)
    return visit.show("bank_reconciliation", day=day, currencies=found)


@routes.confirmed("/money/bank/decide")
async def decide(visit: Visit) -> web.Response:
    form, person = visit.form, visit.person.name
    ids, decision, note = form.ids("id"), form.text("decision"), form.text("note")
    if form.optional("payout") or decision not in ("unrelated", "book", "reopen"):
        raise BadInputError("to match a line to a payout, follow Match beside that line")
    if not ids:
        raise BadInputError("tick at least one line")
    if (decision == "book") != bool(account := form.text("account")):
        raise BadInputError("to book lines, choose both that they are booked and the account")
    if account:
        await routed(decisions.book_lines)(visit.runtime, ids, account, person, note)
    elif decision == "unrelated":
        await routed(decisions.mark_unrelated)(visit.runtime, ids, person, note)
    else:
        await routed(decisions.reopen)(visit.runtime, ids, person)
    return await visit.done(f"Saved {counted(len(ids), 'line')}. Findings follow at the next run.")


@routes.view("/money/bank/lines/{id}")
async def show_line(visit: Visit) -> web.Response:
    wanted = visit.query.optional("payout")
    line, payouts, error = await routed(decisions.candidates)(visit.runtime, visit.path_id, wanted)
    refusal = sentence(error) if error else None
    return visit.show("bank_line", line=line, payouts=payouts, wanted=wanted, refusal=refusal)


@routes.confirmed("/money/bank/lines/{id}/match")
async def match(visit: Visit) -> web.Response:
    form, person = visit.form, visit.person.name
    if not (payout := form.optional("chosen")):
        raise BadInputError("choose a payout")
    shown = form.given.get("version", [])
    made = await routed(decisions.match_by_hand)(
        visit.runtime, visit.path_id, payout, person, form.text("note"), shown
    )
    more = "" if made["delta"] == 0 else " The difference is a finding until it is resolved."
    return await visit.done(f"Matched line {made['line']} to {made['payout']}.{more}")


@routes.confirmed("/money/bank/lines/{id}/unmatch")
async def unmatch(visit: Visit) -> web.Response:
    form, line_id = visit.form, visit.path_id
    await routed(decisions.unmatch)(
        visit.runtime, line_id, form.text("matched"), visit.person.name, form.text("note")
    )
    return await visit.done(f"Unmatched line {line_id}. Findings follow at the next run.")
