"""The one gate check, and the filing of overrides."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from db import audit, gate, payment
from db.pool import Db
from domain.errors import BadInputError
from domain.gate import EXPLANATIONS, Override, Refusal, read_override
from settings.model import Policy

_LONGEST_RECORDED_REQUEST = 4000


@dataclass(frozen=True)
class Answer:
    provider_ref: str | None
    merchant: str | None
    refusal: Refusal | None

    def document(self) -> dict[str, object]:
        return {
            "provider_ref": self.provider_ref,
            "allowed": self.refusal is None,
            "reason": self.refusal,
            "detail": EXPLANATIONS[self.refusal] if self.refusal else None,
        }


async def check_payout(db: Db, policy: Policy, name: str, connection: str | None = None) -> Answer:
    """Call it in the transaction that commits the money: it locks the payment's merchant."""
    payments = await payment.find(db, name, connection)
    if not payments:
        held = await gate.holding_connections(db, name.replace("\0", ""))
        return Answer(name, None, Refusal.HELD) if held else Answer(None, None, Refusal.UNKNOWN)
    for found in payments:  # where two connections use the name, both must pass
        ref = found["provider_ref"]
        refusal = await gate.refusal(
            db, found["connection"], ref, policy.proof_valid_for, policy.stop_payouts_above
        )
        if refusal:
            break
    if refusal is None and found["provider_pays"]:
        refusal = Refusal.PAID_BY_PROVIDER
    return Answer(ref, found["merchant"], refusal)


async def vet_override(
    db: Db, policy: Policy, request: object, own_payment: str, now: datetime
) -> tuple[Override, list[tuple[str, str]]]:
    """The override and the holds that it names, as connection and payment."""
    override = read_override(request, own_payment, now, policy.longest_override)
    held = set()
    for name in override.payments:
        refs = {found["provider_ref"] for found in await payment.find(db, name)} or {name}
        holds = {(c, ref) for ref in refs for c in await gate.holding_connections(db, ref)}
        if not holds:
            raise BadInputError(f"nothing holds the payment {name}")
        held |= holds
    return override, sorted(held)


async def refuse_override(db: Db, request_id: str, request: object, why: str) -> None:
    approver = request.get("approver") if isinstance(request, Mapping) else None
    # A refused request may hold anything, even what is not text.
    said = {"why": _storable(why), "request": ascii(request)[:_LONGEST_RECORDED_REQUEST]}
    actor = _storable(approver)[:200].strip() if isinstance(approver, str) else ""
    await audit.write(db, actor or "unnamed", "override_refused", said, once=request_id)


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "")


async def file_override(
    db: Db, policy: Policy, request_id: str, request: object, own_payment: str
) -> None:
    """Accept or refuse it, once, and write which to the audit trail. Needs a transaction."""
    if await audit.find(db, request_id):
        return
    now = datetime.now(UTC)
    try:
        override, held = await vet_override(db, policy, request, own_payment, now)
    except BadInputError as error:
        await refuse_override(db, request_id, request, str(error))
        return
    override_id = await gate.file_override(db, request_id, override, held, _filed_at(request, now))
    said: dict[str, Any] = {
        "override": override_id,
        "reason": override.reason,
        "payments": [ref for _, ref in held],
        "expires_at": override.expires_at,
    }
    await audit.write(db, override.approver, "override_filed", said, once=request_id)


def _filed_at(request: Any, now: datetime) -> datetime:
    """A signal may wait for a worker. What was found meanwhile, its approver has not seen."""
    try:
        return min(now, datetime.fromisoformat(request["filed_at"]).astimezone(UTC))
    except (KeyError, TypeError, ValueError, OverflowError):
        return now
