"""/v1/merchants: merchants, their routes and their terms."""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import convert, to_builtins
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from api.v1.endpoints import (
    MINOR_UNITS,
    WHOLE,
    Call,
    Day,
    Input,
    Limited,
    Name,
    Routes,
    page,
    refusal,
)
from cells.routing import routed
from domain.access.roles import OPERATORS
from domain.errors import NotFoundError
from domain.merchant.fields import FIELDS
from domain.merchant.terms import MerchantTerms
from domain.money import MAX_AMOUNT
from services.merchant import profiles

routes = Routes()


def _one_word(text: str) -> str:
    if text.split() != [text]:
        raise refusal("is one word, with no space in it")
    return text


_Word = Annotated[str, AfterValidator(_one_word)]
_Whole = Annotated[int, WHOLE]
_ByCurrency = dict[_Word, Annotated[int, Field(ge=0, le=MAX_AMOUNT), MINOR_UNITS]]


def _describe(schema: dict[str, Any]) -> None:
    for name, (_, description) in FIELDS.items():
        schema["properties"][name]["description"] = description.partition(", as '")[0]


class MerchantChange(Input, json_schema_extra=_describe):
    """What is left out, or null, stays as it is."""

    name: Name | None = None
    paid_by: Literal["provider", "us"] | None = None
    paid_from: Day | None = None
    timezone: Name | None = None
    cutoff: Name | None = None
    payout_currency: Name | None = None
    priority: _Whole | None = None
    negative_limit: _ByCurrency | None = None
    account: list[_Word] | None = None
    store: list[_Word] | None = None
    balance_account: list[_Word] | None = None
    metadata: list[_Word] | None = None
    terms_from: Day | None = None
    fee_basis_points: _Whole | None = None
    fee_fixed: _ByCurrency | None = None
    reserve_basis_points: _Whole | None = None
    reserve_days: _Whole | None = None
    seller_account: Name | None = None
    liable_account: Name | None = None
    parent_account: Name | None = None
    parent_basis_points: _Whole | None = None
    parent_fixed: _ByCurrency | None = None
    fees_borne_by: Name | None = None
    refunds_borne_by: Name | None = None
    chargebacks_borne_by: Name | None = None

    def typed(self) -> dict[str, str]:
        """As they would be typed for `merchants update`, so that the same rules read them."""
        given = self.model_dump(exclude_none=True, exclude={"id"})
        return {name: _as_text(value) for name, value in given.items()}


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{currency}={amount}" for currency, amount in value.items()]
    return " ".join(value) if isinstance(value, list) else str(value)


class NewMerchant(MerchantChange):
    id: Name


class MerchantQuery(Limited):
    after: Name | None = Field(default=None, description="`next_after` of the page before.")


class Rate(BaseModel, from_attributes=True):
    basis_points: int
    fixed: dict[str, int]


class SplitProfile(BaseModel, from_attributes=True):
    seller_account: str
    liable_account: str
    parent_account: str | None
    parent_commission: Rate
    fees_borne_by: str
    refunds_borne_by: str
    chargebacks_borne_by: str


class Terms(BaseModel, from_attributes=True):
    fee: Rate
    reserve_basis_points: int
    reserve_days: int
    split: SplitProfile | None


class Merchant(BaseModel):
    id: str
    name: str
    paid_by: str
    paid_from: date | None
    timezone: str
    cutoff: Annotated[str, BeforeValidator(str)] = Field(description="On its own clock.")
    payout_currency: str | None
    priority: int
    negative_limit: dict[str, int]
    routes: list[str]
    terms: Annotated[Terms, BeforeValidator(lambda stored: convert(stored or {}, MerchantTerms))]


class MerchantPage(BaseModel):
    data: list[Merchant]
    next_after: str | None


@routes.get("/v1/merchants", query=MerchantQuery)
async def list_merchants(call: Call) -> MerchantPage:
    """Merchants, by id. A merchant's key sees only its own."""
    query = call.query(MerchantQuery)
    rows = routed(profiles.list_merchants)(
        call.runtime, query.after, query.limit + 1, call.holder.merchant
    )
    return MerchantPage(**await page(rows, query.limit))


@routes.get("/v1/merchants/{merchant}")
async def read_merchant(call: Call) -> Merchant:
    """A merchant, with the terms that are in force."""
    merchant_id = call.path("merchant")
    found = [
        row async for row in routed(profiles.list_merchants)(call.runtime, None, 1, merchant_id)
    ]
    if not (found and call.holder.may_see(merchant_id)):
        raise NotFoundError("no merchant has that id")
    return Merchant(**found[0])


@routes.post("/v1/merchants", OPERATORS, body=NewMerchant, status=201)
async def add_merchant(call: Call) -> Merchant:
    """Add a merchant. If the id is taken, the answer is 409."""
    body = call.json(NewMerchant)
    saved = await routed(profiles.save)(
        call.runtime, call.caller, body.id, body.typed(), exists=False
    )
    return Merchant(**to_builtins(saved))


@routes.add("PATCH", "/v1/merchants/{merchant}", OPERATORS, body=MerchantChange)
async def change_merchant(call: Call) -> Merchant:
    """Change what is given. A kind of route is replaced whole, and `[]` empties it."""
    merchant_id, typed = call.path("merchant"), call.json(MerchantChange).typed()
    saved = await routed(profiles.save)(call.runtime, call.caller, merchant_id, typed, exists=True)
    return Merchant(**to_builtins(saved))
