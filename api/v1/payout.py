"""Payouts, and the requests that take two operators."""

import datetime as dt
from typing import Annotated, Any

from pydantic import BaseModel, Field

from api.v1.endpoints import MINOR_UNITS, Call, Input, PageQuery, Routes, page
from cells.routing import routed
from domain.access.roles import OPERATORS
from domain.bank.messages import BankAccount
from domain.settlement.approvals import Action, ApprovalState
from domain.settlement.payouts import PayoutState
from services.settlement import approval_ending, approvals, reading
from settings.paying import AccountDetails

routes = Routes()


class PayoutQuery(PageQuery):
    state: PayoutState | None = None


class Justification(Input):
    reason: str


class Release(Justification):
    amount: Annotated[int | None, MINOR_UNITS] = Field(
        default=None, description="The net that you saw. 409 if it differs."
    )


class Decision(Input):
    version: str | None = Field(default=None, description="Of the request that you saw.")


class PayoutModel(BaseModel):
    id: int
    end_to_end_id: str
    settlement: int
    merchant: str
    date: dt.date
    amount: int
    currency: str
    owed: int = Field(description="The batch's net, before any conversion.")
    owed_currency: str
    rate: str | None
    state: PayoutState
    reason: str | None
    sent_at: dt.datetime | None
    paid_on: dt.date | None
    returned_on: dt.date | None


class PayoutPage(BaseModel):
    data: list[PayoutModel]
    next_after: int | None


class Approval(BaseModel):
    id: int
    version: str
    state: ApprovalState
    action: Action
    merchant: str
    detail: dict[str, Any]
    replaces: dict[str, Any] | None = Field(description="The account that a new one would replace.")
    pays: dict[str, Any] | None = Field(description="The account that the batch is paid to.")
    requested_by: str
    requested_at: dt.datetime
    first_operator: str | None = Field(description="Who asked or, if no operator, first approved.")
    approved_by: str | None


class ApprovalPage(BaseModel):
    data: list[Approval]
    next_after: int | None


@routes.get("/v1/payouts", query=PayoutQuery)
async def list_payouts(call: Call) -> PayoutPage:
    """Payouts, newest first. A merchant's key sees only its own."""
    query, merchant = call.query(PayoutQuery), call.holder.merchant
    rows = routed(reading.list_payouts)(
        call.runtime,
        merchant=merchant,
        state=query.state,
        before=query.after,
        limit=query.limit + 1,
    )
    return PayoutPage(**await page(rows, query.limit))


@routes.post("/v1/merchants/{merchant}/bank-account", OPERATORS, body=AccountDetails, status=202)
async def ask_for_bank_account(call: Call) -> Approval:
    """Ask to change where a merchant is paid. It takes effect once two operators agree."""
    merchant, account = call.path("merchant"), BankAccount(**call.json(AccountDetails).model_dump())
    return Approval(
        **await routed(approvals.ask_for_account)(call.runtime, merchant, account, call.caller)
    )


@routes.post("/v1/settlements/{settlement}/release", OPERATORS, body=Release, status=202)
async def ask_for_release(call: Call) -> Approval:
    """Ask to pay a batch again, or to resend a payout of unknown outcome. The gate must agree."""
    body = call.json(Release)
    asked = (call.path_id("settlement"), body.reason, call.caller, body.amount)
    return Approval(**await routed(approvals.ask_for_release)(call.runtime, *asked))


@routes.post("/v1/payouts/{payout}/fail", OPERATORS, body=Justification, status=202)
async def ask_for_failure(call: Call) -> Approval:
    """Ask to mark a payout failed, on the bank's word that it will not pay it."""
    reason, payout_id = call.json(Justification).reason, call.path_id("payout")
    return Approval(
        **await routed(approvals.ask_for_failure)(call.runtime, payout_id, reason, call.caller)
    )


@routes.get("/v1/approvals", OPERATORS, query=PageQuery)
async def list_approvals(call: Call) -> ApprovalPage:
    """Requests that wait for a second operator, oldest first."""
    query = call.query(PageQuery)
    rows = routed(approval_ending.list_waiting)(call.runtime, query.after, query.limit + 1)
    return ApprovalPage(**await page(rows, query.limit))


@routes.post("/v1/approvals/{approval}/approve", OPERATORS, body=Decision)
async def approve(call: Call) -> Approval:
    """Approve a request, with an operator's key. The second operator to agree carries it out."""
    version, approval_id = call.json(Decision).version, call.path_id("approval")
    return Approval(
        **await routed(approvals.approve)(call.runtime, approval_id, call.caller, version)
    )


@routes.post("/v1/approvals/{approval}/reject", OPERATORS, body=Justification)
async def reject(call: Call) -> Approval:
    """Refuse a request."""
    approval_id, reason = call.path_id("approval"), call.json(Justification).reason
    await routed(approval_ending.reject)(call.runtime, approval_id, reason, call.caller)
    return Approval(**await routed(approvals.show)(call.runtime, approval_id))


@routes.post("/v1/approvals/{approval}/withdraw", OPERATORS)
async def withdraw(call: Call) -> Approval:
    """Take back a request of your own."""
    approval_id = call.path_id("approval")
    await routed(approval_ending.withdraw)(call.runtime, approval_id, call.caller)
    return Approval(**await routed(approvals.show)(call.runtime, approval_id))
