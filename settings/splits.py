"""The settings for marketplace splits."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from domain.money import MAX_AMOUNT
from settings.section import Currency, Duration, Section

_Balance = Annotated[int, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]


class Splits(Section):
    awaiting_after: Duration = timedelta(minutes=15)  # short of legs for longer, a split is listed
    overdue_after: Duration = timedelta(hours=24)  # and then it is a break
    requests_per_second: float = Field(default=10, gt=0)
    # What a balance account held before the first transfer that we have, by currency.
    opening_balances: dict[str, dict[Currency, _Balance]] = {}
