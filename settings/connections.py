"""A connection to a provider, and the fees that its contract allows."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)
from pydantic_settings import NoDecode

from domain.fees import Price, by_precedence
from domain.ledger.journals import HOUSE
from domain.money import MAX_AMOUNT
from domain.text.lists import as_list
from settings.fields import Balance, Currency, Duration, Networks, Prefix, Section, currency_code

Fee = Annotated[int, Field(ge=0, le=MAX_AMOUNT)]


class FeeLimit(Section):
    fixed: Fee = 0
    basis_points: Decimal = Field(default=Decimal(0), ge=0, le=10_000, decimal_places=4)


class FeeLine(FeeLimit):
    method: Annotated[str, StringConstraints(to_lower=True, pattern=r"^[\w .-]+$")] | None = None
    currency: Currency | None = None
    paid_in: Currency | None = None
    valid_from: date | None = Field(default=None, alias="from")
    minimum: Fee = 0
    maximum: Fee | None = None

    @model_validator(mode="after")
    def _has_room_between_its_bounds(self) -> "FeeLine":
        if self.maximum is not None and self.maximum < self.minimum:
            raise ValueError("maximum is below minimum")
        return self


class Connection(Section):
    """Keys beyond these belong to the provider, whose adapter checks them."""

    model_config = ConfigDict(extra="allow")

    provider: str
    livemode: bool
    cell: str | None = None
    default_merchant: str = HOUSE
    books_from: date | None = None
    # Minor units by currency, or by "account/currency" where the provider has several accounts.
    opening_balance: dict[str, Balance] = {}
    ignore_events: Annotated[list[Prefix], NoDecode, BeforeValidator(as_list)] = []
    allow_from: Networks = Field(default=[], min_length=1)  # so that [] is not taken for "nobody"
    heal: bool = False
    fee_schedule: list[FeeLine] = Field(default=[], max_length=1000)
    max_fee: FeeLimit | None = None  # for the captures that no line of the schedule fits
    reports_overdue_after: Duration = timedelta(days=4)
    lookback: Duration = timedelta(days=7)
    quiet_sellers_per_run: int = Field(default=20, ge=0)
    poll_every: Duration = timedelta(minutes=1)

    @property
    def opening_balances(self) -> dict[tuple[str, str], int]:
        named = ((key.rpartition("/"), amount) for key, amount in self.opening_balance.items())
        return {(account, currency_code(code)): amount for (account, _, code), amount in named}

    @property
    def prices(self) -> tuple[Price, ...]:
        lines = [*self.fee_schedule, *([FeeLine(**dict(self.max_fee))] if self.max_fee else [])]
        return by_precedence(Price(**dict(line)) for line in lines)

    @field_validator("fee_schedule")
    @classmethod
    def _has_one_price_for_each_case(cls, lines: list[FeeLine]) -> list[FeeLine]:
        if len({(e.method, e.currency, e.paid_in, e.valid_from) for e in lines}) < len(lines):
            raise ValueError("two lines have the same method, currency, paid_in and from")
        return lines

    @model_validator(mode="after")
    def _opens_on_a_day(self) -> "Connection":
        if self.opening_balances and self.books_from is None:
            raise ValueError("opening_balance needs books_from")
        return self
