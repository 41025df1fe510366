"""Merchants' batches line by line, and what takes two operators."""

from functools import partial

from aiohttp import web

from api.console.visit import Routes, Visit
from api.exports import send_csv
from cells.routing import routed
from domain.access.roles import OPERATORS
from domain.bank.messages import BankAccount
from domain.settlement.approvals import ApprovalState, Caller
from domain.settlement.batches import TOTAL_OF_LINE, TOTALS, Adjustment
from domain.settlement.payouts import UNDER_WAY
from services.settlement import approval_ending, approvals, reading

routes = Routes()
_EXPORTED = "item settlement kind payment provider_ref merchant_reference currency amount reason"
_KIND_OF_TOTAL = {total: line for line, total in TOTAL_OF_LINE.items()} | {
    each.value: each.value for each in Adjustment
}
_WAITS = "It now waits for a second operator, under Approvals."


@routes.view("/money/settlements")
async def list_batches(visit: Visit) -> web.Response:
    only, before = visit.query.optional("merchant"), visit.query.id("after")
    page = await visit.page(
        lambda limit: routed(reading.list_batches)(
            visit.runtime, merchant=only, before=before, limit=limit
        )
    )
    states = await routed(reading.payout_states)(
        visit.runtime, [batch["id"] for batch in page.rows]
    )
    totals = [name for name in TOTALS if name == "gross" or any(b[name] for b in page.rows)]
    return visit.show("settlements", page=page, only=only, totals=totals, payout_states=states)


@routes.view("/money/settlements/{id}")
async def show(visit: Visit) -> web.Response:
    settlement_id, after = visit.path_id, visit.query.id("after")
    kind = visit.query.choice("kind", list(_KIND_OF_TOTAL.values()))
    async with routed(reading.batch_detail)(visit.runtime, settlement_id, kind) as (batch, items):
        page = await visit.page(partial(items, after), "item")
    return visit.show(
        "settlement",
        batch=batch,
        page=page,
        totals=TOTALS,
        kind=kind,
        kinds=_KIND_OF_TOTAL,
        payout_states=await routed(reading.payout_states)(visit.runtime, [settlement_id]),
        under_way=UNDER_WAY,
    )


@routes.view("/money/settlements/{id}/items.csv")
async def export(visit: Visit) -> web.StreamResponse:
    async with routed(reading.batch_detail)(visit.runtime, visit.path_id) as (batch, _):
        items = partial(routed(reading.list_items), visit.runtime, batch["id"])
    filename = f"settlement-{batch['id']}.csv"
    return await send_csv(
        visit.request, _EXPORTED.split(), items, key="item", filename=filename, in_major=["amount"]
    )


@routes.confirmed("/money/settlements/{id}/release")
async def ask_for_release(visit: Visit) -> web.Response:
    reason, caller, amount = visit.form.text("reason"), _caller(visit), visit.form.id("amount")
    await routed(approvals.ask_for_release)(visit.runtime, visit.path_id, reason, caller, amount)
    return await visit.done(f"Asked for the release. {_WAITS}")


@routes.confirmed("/money/payouts/{id}/fail")
async def ask_for_failure(visit: Visit) -> web.Response:
    reason = visit.form.text("reason")
    await routed(approvals.ask_for_failure)(visit.runtime, visit.path_id, reason, _caller(visit))
    return await visit.done(f"Asked to mark the payout failed. {_WAITS}")


@routes.confirmed("/money/merchants/bank-account")
async def ask_for_account(visit: Visit) -> web.Response:
    form = visit.form
    given = {name: text for name in BankAccount.__struct_fields__ if (text := form.text(name))}
    account = BankAccount(**{"holder": "", **given})
    await routed(approvals.ask_for_account)(
        visit.runtime, form.text("merchant"), account, _caller(visit)
    )
    return await visit.done(f"Asked to change the bank account. {_WAITS}")


@routes.view("/money/approvals", OPERATORS)  # it shows whole account numbers
async def list_approvals(visit: Visit) -> web.Response:
    waiting = partial(routed(approval_ending.list_waiting), visit.runtime, visit.query.id("after"))
    return visit.show("approvals", page=await visit.page(waiting))


@routes.confirmed("/money/approvals/{id}/approve")
async def approve(visit: Visit) -> web.Response:
    version = visit.form.optional("version")
    request = await routed(approvals.approve)(visit.runtime, visit.path_id, _caller(visit), version)
    waits = f" {_WAITS}" if request["state"] == ApprovalState.WAITING else ""
    return await visit.done(f"Approved request {visit.path_id}.{waits}")


@routes.action("/money/approvals/{id}/reject")
async def reject(visit: Visit) -> web.Response:
    reason = visit.form.text("reason")
    await routed(approval_ending.reject)(visit.runtime, visit.path_id, reason, _caller(visit))
    return await visit.done(f"Rejected request {visit.path_id}.")


@routes.action("/money/approvals/{id}/withdraw")
async def withdraw(visit: Visit) -> web.Response:
    await routed(approval_ending.withdraw)(visit.runtime, visit.path_id, _caller(visit))
    return await visit.done(f"Withdrew request {visit.path_id}.")


def _caller(visit: Visit) -> Caller:
    return Caller.of(visit.person)
