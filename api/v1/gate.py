"""The gate, for a user's own payout code to ask before it pays, with its holds and overrides."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from api.v1.endpoints import (
    MINOR_UNITS,
    Call,
    ConnectionName,
    Input,
    Limited,
    Name,
    PageQuery,
    Routes,
    page,
)
from cells.routing import routed
from domain.access.roles import OPERATORS, STAFF
from domain.gate import MAX_OVERRIDE_PAYMENTS, HoldMode, Refusal
from domain.money import MAX_AMOUNT
from services.gate import holds, overrides
from services.gate.check import Answer, ask

routes = Routes()
_Names = Annotated[list[Name], Field(min_length=1, max_length=MAX_OVERRIDE_PAYMENTS)]


class GateQuery(Input):
    connection: ConnectionName | None = None


class AmountQuery(GateQuery):
    amount: Annotated[int, Field(gt=0, le=MAX_AMOUNT), MINOR_UNITS] | None = None


class GateAnswer(BaseModel):
    provider_ref: str | None
    allowed: bool
    reason: Refusal | None
    detail: str | None
    amount: int
    currency: str | None
    destinations: list[str]


class HoldQuery(Limited):
    after: Name | None = Field(default=None, description="`next_after` of the page before.")
    payment: Name | None = Field(default=None, description="Any of its ids.")


class Hold(BaseModel):
    provider_ref: str
    connection: str
    merchant: str | None
    blocked: bool = Field(description="False while an override is in force.")
    mode: HoldMode
    findings: list[str]
    details: list[str]
    since: datetime
    overridden_until: datetime | None
    version: str


class HoldPage(BaseModel):
    data: list[Hold]
    next_after: str | None


class Override(BaseModel):
    id: int
    approver: str
    reason: str
    payments: list[str]
    filed_at: datetime
    expires_at: datetime
    live: bool
    revoked: list[str] = Field(description="The payments for which it was ended early.")


class OverridePage(BaseModel):
    data: list[Override]
    next_after: int | None


class Revocation(Input):
    payments: _Names
    reason: str


class OverrideOrder(Revocation):
    versions: _Names = Field(description="Of their holds, as listed.")
    lasting: Name = Field(alias="for", description="Such as 2h.")


class OverrideFiled(BaseModel):
    override: int
    approver: str
    reason: str
    payments: list[str]
    findings: list[str]
    expires_at: datetime


class OverridesEnded(BaseModel):
    overrides: list[int] = Field(description="Empty if all had ended already.")
    payments: list[str]


@routes.get("/v1/gate/{payment}", query=AmountQuery)
async def ask_gate(call: Call) -> GateAnswer:
    """May this payment's money be paid out? One that is unknown, held or not yet proven may not.

    `amount` is the most that may go: the merchant's share, less what it has been sent.
    """
    asked = call.query(AmountQuery)
    answer = await routed(ask)(call.runtime, call.path("payment"), asked.connection, asked.amount)
    if not call.holder.may_see(answer.merchant):
        answer = Answer(None, None, Refusal.UNKNOWN)
    return GateAnswer.model_validate(answer.document())


@routes.get("/v1/holds", STAFF, query=HoldQuery)
async def list_holds(call: Call) -> HoldPage:
    """Held payments, by the provider's id, each with its `version`."""
    query = call.query(HoldQuery)
    rows = routed(holds.list_holds)(call.runtime, query.payment, query.after, query.limit + 1)
    found = await page(rows, query.limit, "provider_ref")
    if last := found["next_after"]:  # two connections may share an id, and the cursor passes both
        found["data"] = [each for each in found["data"] if each["provider_ref"] != last]
        found["data"] += [each async for each in routed(holds.list_holds)(call.runtime, last)]
    return HoldPage(**found)


@routes.get("/v1/overrides", STAFF, query=PageQuery)
async def list_overrides(call: Call) -> OverridePage:
    """Overrides, newest first, whether in force or not."""
    query = call.query(PageQuery)
    rows = routed(overrides.list_overrides)(call.runtime, query.after, query.limit + 1)
    return OverridePage(**await page(rows, query.limit))


@routes.post("/v1/overrides", OPERATORS, body=OverrideOrder)
async def override_holds(call: Call) -> OverrideFiled:
    """Lift the holds on payments for a while. If a hold has changed, none is lifted.

    The key's operator answers for it. Sent again within ten minutes, it is the same override.
    """
    asked = call.json(OverrideOrder).model_dump(by_alias=True) | {"approver": call.actor}
    return OverrideFiled(**await routed(overrides.override)(call.runtime, asked))


@routes.post("/v1/overrides/revoke", OPERATORS, body=Revocation)
async def revoke_overrides(call: Call) -> OverridesEnded:
    """End the overrides of these payments now."""
    asked = call.json(Revocation).model_dump() | {"by": call.actor}
    return OverridesEnded(**await routed(overrides.revoke)(call.runtime, asked))
