"""/v1/splits: one payment's verdicts, and the legs that were agreed for it."""

from typing import Annotated

from pydantic import Field

from api.v1.endpoints import MINOR_UNITS, Call, Input, Routes
from api.v1.gate import GateQuery
from api.v1.reconciliation import SplitPage
from cells.routing import routed
from domain.access.roles import OPERATORS
from domain.errors import NotFoundError
from domain.money import MAX_AMOUNT
from domain.splits.legs import MAX_PARTS, Bucket, Part, StatedSplit
from services.splits.expectations import expect
from services.splits.reading import splits_of

routes = Routes()


class AgreedLeg(Input):
    bucket: Bucket
    account: str = Field(min_length=1, max_length=255)
    amount: Annotated[int, Field(ge=0, le=MAX_AMOUNT), MINOR_UNITS]


class AgreedLegs(GateQuery):
    movement: str = Field(default="", max_length=255)
    currency: str = Field(pattern=r"^[A-Za-z]{3}$")
    legs: list[AgreedLeg] = Field(min_length=1, max_length=MAX_PARTS)


@routes.get("/v1/splits/{payment}", query=GateQuery)
async def payment_splits(call: Call) -> SplitPage:
    """The verdict on each capture, refund and chargeback of a payment, with both of its sides."""
    name, connection = call.path("payment"), call.query(GateQuery).connection
    rows = await routed(splits_of)(call.runtime, name, connection)
    if not (visible := [row for row in rows if call.holder.may_see(row["merchant"])]):
        raise NotFoundError("no payment with a split has that id")
    return SplitPage.model_validate({"data": visible})


@routes.post("/v1/splits/{payment}/expectations", OPERATORS, body=AgreedLegs, status=201)
async def expect_legs(call: Call) -> SplitPage:
    """Record the legs agreed for a payment, or for the one `movement` of it, and judge it again.

    A payment that has not yet been seen is named by the provider's id, and has no verdicts yet.
    """
    given = call.json(AgreedLegs)
    parts = [Part(leg.bucket, leg.account, leg.amount) for leg in given.legs]
    stated = StatedSplit(call.path("payment"), given.movement, given.currency, parts)
    rows = await routed(expect)(call.runtime, given.connection, call.actor, stated)
    return SplitPage.model_validate({"data": rows})
