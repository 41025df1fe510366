"""/v1/disputes: disputes and inquiries, and their rate."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from api.v1.endpoints import Call, ConnectionName, PageQuery, Routes, page
from cells.routing import routed
from domain.access.roles import STAFF
from domain.disputes import Status
from services.disputes import reading

routes = Routes()


class DisputeQuery(PageQuery):
    state: Literal["open", "closed", "any"] = "open"
    connection: ConnectionName | None = None


class Dispute(BaseModel):
    id: int
    dispute_ref: str = Field(description="The provider's id for the dispute.")
    provider_ref: str = Field(description="The provider's id for the payment.")
    connection: str
    merchant: str | None
    merchant_reference: str | None
    status: Status
    inquiry: bool
    reason: str | None
    amount: int
    currency: str
    opened_at: datetime
    due_by: datetime | None
    outcome: Literal["won", "lost", "prevented", "closed"] | None


class DisputePage(BaseModel):
    data: list[Dispute]
    next_after: int | None


class DisputeRate(BaseModel):
    month: str
    connection: str
    payments: int
    disputes: int
    inquiries: int
    won: int
    lost: int
    rate_percent: float | None


class DisputeRates(BaseModel):
    data: list[DisputeRate]


@routes.get("/v1/disputes", STAFF, query=DisputeQuery)
async def list_disputes(call: Call) -> DisputePage:
    """Open disputes and inquiries, the nearest deadline first. Others are listed newest first."""
    query = call.query(DisputeQuery)
    rows = routed(reading.list_disputes)(
        call.runtime, query.state, query.connection, query.after, query.limit + 1
    )
    return DisputePage(**await page(rows, query.limit))


@routes.get("/v1/disputes/rates", STAFF)
async def dispute_rates(call: Call) -> DisputeRates:
    """Each month's new disputes as a percentage of its payments, for the past year."""
    return DisputeRates.model_validate({"data": await routed(reading.rates_by_month)(call.runtime)})
