"""/v1/orders: the user's own orders, and each one's way to the bank."""

from datetime import date, datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, model_validator

from api.v1.endpoints import MINOR_UNITS, Call, Input, Routes, refusal
from api.v1.findings import Finding
from api.v1.payment_models import Currency, Moment, Reference
from cells.routing import routed
from domain.access.roles import OPERATORS, STAFF
from domain.money import MAX_AMOUNT
from domain.orders.matching import Basis
from domain.orders.records import MAX_PAYMENT_IDS, OrderStatus
from domain.text.visible import is_visible
from services.orders import receiving, story

routes = Routes()
_MOST_IN_A_BATCH = 1000
_BATCH_BYTES = 1_000_000
_Amount = Annotated[int, Field(ge=0, le=MAX_AMOUNT), MINOR_UNITS]
_PaymentId = Annotated[str, Field(pattern=r"^[!-~]{1,255}$")]


def _shown(text: str) -> str:
    if not is_visible(text):
        raise refusal("has a character that does not show")
    return text


_Name = Annotated[Reference, AfterValidator(_shown)]
_ID = TypeAdapter(Reference)


class OrderStatement(Input):
    amount: _Amount
    currency: Currency
    status: OrderStatus
    created_at: Moment
    updated_at: Moment | None = Field(
        default=None, description="A statement that is older than the stored one is dropped."
    )
    refunded: _Amount | None = Field(default=None, description="How much of it was refunded.")
    reference: _Name | None = Field(
        default=None, description="What its payments carry, where that is not its id."
    )
    payment_ids: list[_PaymentId] = Field(default=[], max_length=MAX_PAYMENT_IDS)

    @model_validator(mode="after")
    def _refunds_no_more_than_it_is_for(self) -> Self:
        if (self.refunded or 0) > self.amount:
            raise refusal("refunded is more than amount")
        return self

    def stated(self, order_id: str) -> receiving.StatedOrder:
        fields = {name: getattr(self, name) for name in OrderStatement.model_fields}
        return receiving.StatedOrder(order_id, **fields)


class OrderInBatch(OrderStatement):
    order_id: _Name


class OrderBatch(Input):
    orders: list[OrderInBatch] = Field(min_length=1, max_length=_MOST_IN_A_BATCH)


class StoredOrders(BaseModel):
    new: int
    restated: int


class OrderSummary(BaseModel):
    order_id: str
    amount: int
    currency: str
    status: OrderStatus
    refunded: int | None
    reference: str | None
    credited: int = Field(description="What its invoices got out of band, or from credit.")
    created_at: datetime


class OrderPayment(BaseModel):
    id: str
    provider_ref: str
    connection: str
    currency: str
    authorized: int
    captured: int
    refunded: int
    disputed: int
    status: str
    began_at: datetime
    matched_on: Basis
    matched_by: str | None


class OrderSettlementRow(BaseModel):
    at: datetime
    kind: str
    payment_ref: str | None
    net_currency: str | None
    gross: int | None
    fee: int | None
    net: int | None
    payout_ref: str | None


class OrderPayout(BaseModel):
    connection: str
    payout: str
    at: datetime
    currency: str
    amount: int


class OrderBankLine(BaseModel):
    id: int
    account: str
    booked_on: date
    currency: str
    amount: int
    payout: str


class OrderStory(OrderSummary):
    other_orders: list[OrderSummary] = Field(description="Those that share its payments.")
    payments: list[OrderPayment]
    settlement_rows: list[OrderSettlementRow]
    provider_payouts: list[OrderPayout]
    bank_lines: list[OrderBankLine]
    findings: list[Finding]


@routes.add("PUT", "/v1/orders/{id}", OPERATORS, body=OrderStatement)
async def put_order(call: Call) -> StoredOrders:
    """State an order. This replaces any earlier statement of it."""
    order = call.json(OrderStatement).stated(_ID.validate_python(call.path("id")))
    return StoredOrders(**(await routed(receiving.put)(call.runtime, [order]))._asdict())


@routes.add("PUT", "/v1/orders", OPERATORS, body=OrderBatch, max_body_bytes=_BATCH_BYTES)
async def put_orders(call: Call) -> StoredOrders:
    """State up to 1,000 orders: all of them, or none."""
    orders = [each.stated(each.order_id) for each in call.json(OrderBatch).orders]
    return StoredOrders(**(await routed(receiving.put)(call.runtime, orders))._asdict())


@routes.get("/v1/orders/{id}", STAFF)
async def read_order(call: Call) -> OrderStory:
    """An order, with its payments, their payouts, the bank's lines and its findings."""
    return OrderStory.model_validate(await routed(story.tell)(call.runtime, call.path("id")))
