"""The gate check of one payment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from db import merchant
from db.delivery import connections
from db.gate import holds
from db.ledger import payments as payments_db
from db.postgres.pool import Db
from domain.gate import EXPLANATIONS, Payable, Refusal, amount_refusal, payout_refusal
from providers.base import adapter_class
from services.archive.retired import about_payment
from services.database import Database
from services.gate.across_cells import recount_breaks
from settings.reconciliation import Policy


@dataclass(frozen=True)
class Answer:
    provider_ref: str | None
    merchant: str | None
    refusal: Refusal | None
    amount: int = 0  # the most that may leave
    currency: str | None = None
    destinations: Sequence[str] = ()  # the merchant's connected accounts

    def document(self) -> dict[str, object]:
        detail = EXPLANATIONS[self.refusal] if self.refusal else None
        if self.refusal is Refusal.NOT_PROVEN and self.merchant is None:
            detail = "The ledger lacks this payment, so it has no money to send until it is healed."
        return {
            "provider_ref": self.provider_ref,
            "allowed": self.refusal is None,
            "reason": self.refusal,
            "detail": detail,
            "amount": self.amount,
            "currency": self.currency,
            "destinations": list(self.destinations),
        }


async def check_payout(
    db: Db, policy: Policy, name: str, connection: str | None = None, amount: int | None = None
) -> Answer:
    """Call it in the transaction that commits the money: it locks the payment's merchant."""
    payments = await payments_db.find(db, name, connection)
    if not payments:
        held = [hold["blocked"] async for hold in holds.holds(db, name.replace("\0", ""))]
        if not held:
            return Answer(None, None, Refusal.UNKNOWN)
        return Answer(name, None, Refusal.HELD if any(held) else Refusal.NOT_PROVEN)
    for found in payments:  # where two connections use the name, both must pass
        standing = await holds.standing(db, found["connection"], found["provider_ref"])
        is_all_stopped = await holds.all_stopped(db, policy.stop_payouts_above)
        refusal = payout_refusal(standing, policy.proof_valid_for, is_all_stopped=is_all_stopped)
        payable, accounts = await _payable(db, found)
        if refusal := refusal or amount_refusal(payable, amount):
            break
    most = payable.amount if refusal in (None, Refusal.MORE_THAN_DUE) else 0
    currency = found["currency"] or None
    return Answer(found["provider_ref"], found["merchant"], refusal, most, currency, accounts)


async def _payable(db: Db, payment: dict[str, Any]) -> tuple[Payable, list[str]]:
    """Returns its merchant's connected accounts too."""
    name, merchant_id, by_provider = (
        payment[k] for k in ("connection", "merchant", "provider_pays")
    )
    owed, short, is_in_batch = await holds.left_to_send(db, name, payment["provider_ref"])
    prefix = adapter_class((await connections.state(db, name))["provider"]).seller_prefix
    sellers = await merchant.sellers_among(db, [merchant_id], prefix) if prefix else {}
    accounts, is_paid_by_us = sellers.get(merchant_id, ([], False))
    payable = Payable(
        max(0, owed if short is None else short),
        is_divided_by_provider=by_provider and not prefix,
        is_transferred=by_provider or short is not None,
        is_batched=bool(accounts) and not by_provider and (is_paid_by_us or is_in_batch),
    )
    return payable, accounts


async def ask(
    database: Database, name: str, connection: str | None, amount: int | None = None
) -> Answer:
    """Check the gate in a transaction of its own, for a caller who moves the money itself."""
    await recount_breaks(database)
    async with about_payment(database, name, connection) as db:
        return await check_payout(db, database.settings.policy, name, connection, amount)
