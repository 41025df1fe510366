"""Gate: the held payments, and break-glass."""

from aiohttp import web

from api.console.rendering import counted
from api.console.visit import PAGE_ROWS, Routes, Visit
from cells.routing import routed
from domain.errors import BadInputError
from services.findings import reading as findings
from services.gate import check, holds, overrides

routes = Routes()


@routes.view("/gate")
async def show(visit: Visit) -> web.Response:
    query, runtime = visit.query, visit.runtime
    ref, after, before = query.optional("payment"), query.optional("after"), query.id("before")
    held = await visit.page(
        lambda n: routed(holds.list_holds)(runtime, ref, after, n), "provider_ref"
    )
    filed = await visit.page(
        lambda n: routed(overrides.list_overrides)(runtime, before, n), cursor="before"
    )
    return visit.show(
        "gate",
        holds=held,
        held=await routed(findings.count_held)(runtime),
        only=ref,
        overrides=filed,
        is_all_stopped=await routed(holds.are_all_payouts_stopped)(runtime),
        longest=runtime.settings.policy.longest_override.total_seconds(),
    )


def _ticked(visit: Visit, name: str) -> list[str]:
    if not (payments := visit.form.given.get(name)):
        raise BadInputError("tick at least one payment")
    return payments


@routes.confirmed("/gate/override")
async def override(visit: Visit) -> web.Response:
    form = visit.form
    request = {
        "approver": visit.person.name,
        "reason": form.text("reason"),
        "for": form.text("for"),
        "payments": _ticked(visit, "payment"),
        "versions": form.given.get("version", ["none"]),
    }
    filed = await routed(overrides.override)(visit.runtime, request)
    text, closed = f"Lifted the holds on {counted(len(filed['payments']), 'payment')}.", ""
    for ref in filed["payments"][:PAGE_ROWS]:
        if (gate := await routed(check.ask)(visit.runtime, ref, None)).refusal:
            closed += f" The gate stays closed for {ref}. {gate.document()['detail']}"
    return await visit.done(text + closed, "warn" if closed else "good")


@routes.action("/gate/revoke")
async def end_override(visit: Visit) -> web.Response:
    request = {
        "by": visit.person.name,
        "reason": visit.form.text("why"),
        "payments": _ticked(visit, "overridden"),
    }
    payments = counted(
        len((await routed(overrides.revoke)(visit.runtime, request))["payments"]), "payment"
    )
    return await visit.done(f"The overrides of {payments} have ended.")
