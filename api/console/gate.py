"""Gate: the held payments, and break-glass."""

import uuid

from aiohttp import web

from activities.gate import file_override
from api.console.rendering import counted
from api.console.visit import Visit, confirmed, view
from db import audit, delivery, gate, overview
from domain.errors import BadInputError


async def show(visit: Visit) -> web.Response:
    query, policy = visit.query, visit.runtime.settings.policy
    ref, after, before = query.optional("payment"), query.optional("after"), query.id("before")
    async with visit.transaction() as db:
        totals = await overview.findings_totals(db)
        holds = await visit.page(lambda n: gate.holds(db, ref, after, n), "provider_ref")
        overrides = await visit.page(lambda n: overview.overrides(db, before, n), cursor="before")
        is_all_stopped = await gate.all_stopped(db, policy.stop_payouts_above)
    return visit.show(
        "gate",
        holds=holds,
        held=totals["held"],
        only=ref,
        overrides=overrides,
        is_all_stopped=is_all_stopped,
        longest=policy.longest_override.total_seconds(),
    )


async def override(visit: Visit) -> web.Response:
    form, request_id = visit.form, f"override {uuid.uuid4().hex}"
    if not (payments := form.given.get("payment")):
        raise BadInputError("tick at least one payment")
    request = {
        "approver": visit.person.name,
        "reason": form.text("reason"),
        "for": form.text("for"),
        "payments": payments,
    }
    async with visit.transaction() as db:
        await file_override(db, visit.runtime.settings.policy, request_id, request, "")
        await delivery.wake_workers(db)
        entry = await audit.find(db, request_id)
    # Only after the commit, since a refusal belongs on the record too.
    said = entry["detail"] if entry else {}
    if "payments" not in said:
        raise BadInputError(f"override refused: {said.get('why')}")
    return await visit.done(f"Lifted the holds on {counted(len(said['payments']), 'payment')}.")


ROUTES = [view("/gate", show), confirmed("/gate/override", override)]
