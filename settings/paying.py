"""Moving money: requests to a provider, and payouts through the bank."""

from datetime import timedelta
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)
from pydantic_settings import NoDecode

from domain.bank.messages import BankAccount
from domain.errors import BadInputError
from domain.evidence.files import checked_encoding
from domain.payment.requests import Timers
from domain.text.lists import as_list
from settings.fields import Count, Currency, Duration, Folder, Section


def _encoding(name: str) -> str:
    try:
        return checked_encoding(name)
    except BadInputError as error:
        raise ValueError(str(error)) from None


_INQUIRIES = [timedelta(seconds=seconds) for seconds in (30, 120, 600, 3600)]


class Requests(Section):
    timeout: Duration = timedelta(seconds=8)
    inquire_after: Annotated[
        list[Duration], NoDecode, BeforeValidator(as_list), Field(min_length=1)
    ] = _INQUIRIES
    reverse_after: Duration = timedelta(hours=6)
    quiet_period: Duration = timedelta(hours=1)
    default_expiry: Duration = timedelta(hours=24)
    key_lifetime: Duration | None = None  # only ever shortens the provider's own
    calls_per_second: float = Field(default=20, gt=0)  # for each connection, over all workers
    calls_at_once: int = Field(default=32, gt=0, le=64)
    breaker_window: Duration = timedelta(seconds=30)
    breaker_failure_share: float = Field(default=0.2, gt=0, le=1)
    breaker_least_calls: int = Field(default=5, gt=0)
    breaker_pause: Duration = timedelta(seconds=10)
    stuck_after: Duration = timedelta(days=3)
    negative_for: Duration = timedelta(days=1)

    @property
    def timers(self) -> Timers:
        return Timers(sorted(self.inquire_after), self.reverse_after, self.quiet_period)


class Settlement(Section):
    # Minor units by currency. A merchant who owes us more than this is reported.
    alert_above_debt: dict[Currency, Count] = {}
    alert_after_waiting: Duration = timedelta(days=1)


class AccountDetails(Section):
    holder: str
    iban: str | None = None
    number: str | None = None
    clearing_system: str | None = None
    clearing_code: str | None = None
    bic: str | None = None
    town: str | None = None
    country: str | None = None

    @model_validator(mode="after")
    def _is_one_that_banks_accept(self) -> "AccountDetails":
        from domain.bank.accounts import checked_account  # its registries are slow to load

        try:
            checked_account(BankAccount(**self.model_dump()))
        except BadInputError as error:
            raise ValueError(str(error)) from None
        return self


class Bank(Section):
    outgoing: Folder
    incoming: Folder
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None  # of the incoming files
    accounts: dict[Currency, AccountDetails] = {}  # that payouts in each currency are made from

    def debtor(self, currency: str) -> BankAccount | None:
        own = self.accounts.get(currency)
        return BankAccount(**own.model_dump()) if own else None
