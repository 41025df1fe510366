"""File and revoke break-glass overrides, for the command, the console and signals alike.

Each outcome is audited, a refusal too. A request that repeats a `request_id` does nothing more.
`own_payment` is the payment meant by a signal that lists none.
"""

import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from msgspec import to_builtins

from db.access import audit
from db.gate import overrides
from db.operations import alerts
from db.postgres.pool import Db
from domain import gate
from domain.alerts import Alert, amounts
from domain.errors import BadInputError
from domain.gate import Hold, Override, RefusedOverrideError
from services.database import Database, streaming, transactional
from services.ledger.positions import refs_of

Outcome = dict[str, Any]
_LONGEST_RECORDED_REQUEST = 4000
_REFUSAL_ACTIONS = {"override": "override_refused", "revocation": "override_not_revoked"}

list_overrides = streaming(overrides.listing)


async def override(
    database: Database, request: object, request_id: str | None = None, own_payment: str = ""
) -> Outcome:
    """The holds are lifted when this returns. The dispatcher then signals their workflows."""

    async def file(db: Db, once: str) -> Outcome:
        now, asked_at = database.now(), gate.filed_at_in(request)
        longest = database.settings.policy.longest_override
        asked = gate.read_override(request, own_payment, now, longest)
        held = await _holds_named_by(db, asked)
        for hold in held:
            gate.check_unchanged(hold, asked, asked_at)
        filed_at = min(now, asked_at or now)
        for earlier in await overrides.alike(db, asked):
            if gate.repeats(asked, held, filed_at, *earlier[1:]):
                action, override_id, expires_at = "override_repeated", earlier[0], earlier[2]
                break
        else:
            override_id = await overrides.add(db, once, asked, held, filed_at)
            action, expires_at = "override_filed", asked.expires_at
        detail = {
            "override": override_id,
            "reason": asked.reason,
            "payments": [hold.ref for hold in held],
            "findings": [detail for hold in held for detail in hold.details],
            "expires_at": to_builtins(expires_at),
        }
        await audit.write(db, asked.approver, action, detail, once)
        if action == "override_filed":
            await _alert_of(db, asked, held, detail)
        return {"approver": asked.approver, **detail}

    return await _decide_once(database, "override", request_id, request, file)


async def _alert_of(db: Db, asked: Override, held: list[Hold], detail: Outcome) -> None:
    captured = await alerts.captured_of(db, [(hold.connection, hold.ref) for hold in held])
    differing = await alerts.differences_of(db, [id_ for hold in held for id_, _ in hold.findings])
    money = [f"Their findings differ by {amounts(differing)}."] if differing else []
    money.append(f"Captured on those payments: {amounts(captured) or 'nothing that is booked'}.")
    summary = f"lifted the hold on {len(held)} payment(s) until {asked.expires_at:%F %R} UTC"
    alert = Alert(
        type="audit.override_filed",
        title=f"break-glass override: {asked.approver} {summary}",
        data={"actor": asked.approver, "summary": summary, **detail}
        | {"captured": captured, "differing": differing},
        money=" ".join(money),
        command="gate list",
        page="/gate",
        lines=[f"Reason: {asked.reason}", *(f"{h.ref}: {'; '.join(h.details)}" for h in held)],
    )
    await alerts.add_unrouted(db, alert)


async def revoke(
    database: Database, request: object, request_id: str | None = None, own_payment: str = ""
) -> Outcome:
    """End every override of these payments. It is no error if they have ended already."""

    async def end(db: Db, once: str) -> Outcome:
        revocation = gate.read_revocation(request, own_payment)
        refs = await _overridden(db, revocation.payments)
        ended = await overrides.revoke(db, revocation, refs)
        detail = {
            "overrides": sorted({row["override_id"] for row in ended}),
            "reason": revocation.reason,
            "payments": refs,
        }
        if ended:
            await audit.write(db, revocation.by, "override_revoked", detail, once)
        return detail

    return await _decide_once(database, "revocation", request_id, request, end)


async def _decide_once(
    database: Database,
    what: str,
    request_id: str | None,
    request: object,
    decide: Callable[[Db, str], Awaitable[Outcome]],
) -> Outcome:
    """A refusal is raised only after the commit that puts it in the audit trail."""
    once, code = f"{what} {request_id or uuid.uuid4().hex}", None
    async with database.transaction() as db:
        await overrides.lock(db)
        try:
            earlier = await audit.find(db, once)
            outcome: Outcome = earlier["detail"] if earlier else await decide(db, once)
        except BadInputError as error:
            # A refused request may hold anything, even what is not text.
            recorded, code = ascii(request)[:_LONGEST_RECORDED_REQUEST], error.code
            outcome = {"why": _storable(str(error)), "request": recorded}
            await audit.write(db, _signer_of(request), _REFUSAL_ACTIONS[what], outcome, once)
    if "why" in outcome:
        raise RefusedOverrideError(f"{what} refused: {outcome['why']}", code=code)
    return outcome


async def _holds_named_by(db: Db, asked: Override) -> list[Hold]:
    held: dict[tuple[str, str], Hold] = {}
    for name in asked.payments:
        holds = [h for ref in await refs_of(db, name) for h in await overrides.holds_on(db, ref)]
        if not holds:
            raise BadInputError(f"nothing holds the payment {name}")
        held |= {(hold.connection, hold.ref): hold for hold in holds}
    return [hold for _, hold in sorted(held.items())]


async def _overridden(db: Db, names: list[str]) -> list[str]:
    named = {name: await refs_of(db, name) for name in names}
    known = await overrides.ever_overridden(db, [ref for refs in named.values() for ref in refs])
    for name, refs in named.items():
        if known.isdisjoint(refs):
            raise BadInputError(f"the payment {name} has had no override")
    return sorted(known)


@transactional
async def was_overridden(db: Db, name: str) -> bool:
    return bool(await overrides.ever_overridden(db, await refs_of(db, _storable(name))))


def _signer_of(request: object) -> str:
    person = request.get("approver") or request.get("by") if isinstance(request, Mapping) else None
    return (_storable(person)[:200].strip() if isinstance(person, str) else "") or "unnamed"


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "")
