"""Payouts, and the requests that take two operators' keys."""

import datetime as dt
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel, Field

from activities import payout_approvals as approvals
from api.endpoints import Call, Endpoint, Input, PageQuery, page
from db import payout as payout_db
from db import payout_approvals
from domain.access import OPERATORS
from domain.bank import BankAccount
from domain.payout import PayoutState
from settings.settlement import AccountDetails


class PayoutQuery(PageQuery):
    state: PayoutState | None = None


class Justification(Input):
    reason: str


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
    action: approvals.Action
    merchant: str
    detail: dict[str, Any]
    requested_by: str
    requested_at: dt.datetime
    approved_by: str | None


class ApprovalPage(BaseModel):
    data: list[Approval]
    next_after: int | None


async def list_payouts(call: Call) -> PayoutPage:
    """Payouts, newest first. A merchant's key sees only its own."""
    query = call.query(PayoutQuery)
    async with call.runtime.pool.acquire() as db:
        rows = payout_db.listing(
            db,
            merchant=call.holder.merchant,
            state=query.state,
            before=query.after,
            limit=query.limit + 1,
        )
        return PayoutPage(**await page(rows, query.limit))


async def ask_for_bank_account(call: Call) -> Approval:
    """Ask to change where a merchant is paid. It takes effect once another key approves."""
    merchant, account = call.path("merchant"), BankAccount(**call.json(AccountDetails).model_dump())
    asked = (merchant, account, call.actor)
    async with call.runtime.pool.acquire() as db, db.transaction():
        return Approval(**await approvals.ask_for_account(db, call.runtime.keyring, *asked))


async def ask_for_release(call: Call) -> Approval:
    """Ask to pay a batch again, or to resend a payout of unknown outcome. The gate must agree."""
    asked = (call.path_id("settlement"), call.json(Justification).reason, call.actor)
    async with call.runtime.pool.acquire() as db, db.transaction():
        return Approval(**await approvals.ask_for_release(db, call.runtime.settings, *asked))


async def ask_for_failure(call: Call) -> Approval:
    """Ask to mark a payout failed, on the bank's word that it will not pay it."""
    asked = (call.path_id("payout"), call.json(Justification).reason, call.actor)
    async with call.runtime.pool.acquire() as db, db.transaction():
        return Approval(**await approvals.ask_for_failure(db, call.runtime.settings, *asked))


async def list_approvals(call: Call) -> ApprovalPage:
    """Requests that wait for a second operator, oldest first."""
    query = call.query(PageQuery)
    async with call.runtime.pool.acquire() as db:
        rows = payout_approvals.waiting(db, call.runtime.keyring, query.after, query.limit + 1)
        return ApprovalPage(**await page(rows, query.limit))


async def approve(call: Call) -> Approval:
    """Carry out a request that another key made."""
    runtime, asked = call.runtime, (call.path_id("approval"), call.actor)
    async with runtime.pool.acquire() as db, db.transaction():
        return Approval(**await approvals.approve(db, runtime.keyring, runtime.settings, *asked))


ENDPOINTS = [
    Endpoint("GET", "/v1/payouts", list_payouts, PayoutPage, query=PayoutQuery),
    *(
        Endpoint("POST", path, ask, Approval, OPERATORS, body=body, status=HTTPStatus.ACCEPTED)
        for path, ask, body in (
            ("/v1/merchants/{merchant}/bank-account", ask_for_bank_account, AccountDetails),
            ("/v1/settlements/{settlement}/release", ask_for_release, Justification),
            ("/v1/payouts/{payout}/fail", ask_for_failure, Justification),
        )
    ),
    Endpoint("GET", "/v1/approvals", list_approvals, ApprovalPage, OPERATORS, query=PageQuery),
    Endpoint("POST", "/v1/approvals/{approval}/approve", approve, Approval, OPERATORS),
]
