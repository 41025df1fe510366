"""/v1/deliveries: the inbox and its dead letters."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from api.v1.endpoints import Call, ConnectionName, Input, PageQuery, Routes, RowId, page
from cells.routing import routed
from domain.access.roles import OPERATORS, STAFF
from domain.delivery.inbox import Origin, Reason, State
from services.delivery import queues

routes = Routes()


class DeliveryQuery(PageQuery):
    state: State | None = None
    connection: ConnectionName | None = None
    reason: Reason | None = None


class Delivery(BaseModel):
    id: int
    state: State
    reason: str | None
    detail: str | None
    connection: str
    origin: Origin
    event_type: str | None
    provider_ref: str | None
    attempts: int
    received_at: datetime
    decided_at: datetime | None


class DeliveryPage(BaseModel):
    data: list[Delivery]
    next_after: int | None


class Redrive(Input):
    ids: list[RowId] = Field(
        default=[], min_length=1, max_length=1000, description="Left out, all that match."
    )
    state: Literal["dead", "ignored"] = "dead"
    connection: ConnectionName | None = None
    reason: Reason | None = None


class Redriven(BaseModel):
    redriven: int


@routes.get("/v1/deliveries", STAFF, query=DeliveryQuery)
async def list_deliveries(call: Call) -> DeliveryPage:
    """Deliveries, newest first."""
    query = call.query(DeliveryQuery)
    which = (query.state, query.connection, query.reason)
    rows = routed(queues.list_deliveries)(call.runtime, *which, query.after, query.limit + 1)
    return DeliveryPage(**await page(rows, query.limit))


@routes.post("/v1/deliveries/redrive", OPERATORS, body=Redrive)
async def redrive_deliveries(call: Call) -> Redriven:
    """Try dead letters again: all of those named, or none. It cannot book anything twice."""
    body = call.json(Redrive)
    which = (State(body.state), body.ids, body.connection, body.reason)
    return Redriven(redriven=await routed(queues.redrive)(call.runtime, call.actor, *which))
