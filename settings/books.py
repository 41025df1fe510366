"""The books' time zone, currency and chart of accounts."""

from datetime import date
from typing import Annotated

from pydantic import (
    BeforeValidator,
    ConfigDict,
    StringConstraints,
)
from pydantic_settings import NoDecode

from domain.accounting.chart import AccountType, ChartAccount, default_account
from domain.text.lists import as_list
from settings.fields import Currency, Section, Zone

# A length inside a pattern with \w takes 15 ms to compile, at every command's start.
_AccountKey = Annotated[str, StringConstraints(pattern=r"^[\w-]+$", max_length=60)]


class AccountNames(Section):
    code: Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=40)] | None = None
    # Two spaces would end a name in hledger, and a leading sign makes a spreadsheet's formula.
    name: Annotated[str, StringConstraints(pattern=r"^\w\S*( \S+)*$", max_length=150)] | None = None
    type: AccountType | None = None

    model_config = ConfigDict(coerce_numbers_to_str=True)

    def account(self, key: str) -> ChartAccount:
        given = self.model_dump(exclude_none=True)
        if default := default_account(key):
            return default._replace(**given)
        if len(given) < len(AccountNames.model_fields):
            raise ValueError(
                f"books.accounts.{key} is not in the default chart, so it needs a code, "
                "a name and a type"
            )
        return ChartAccount(key, **given)


class Books(Section):
    timezone: Zone = "UTC"
    timezone_from: date | None = None  # needed to change the zone of books that have begun
    currency: Currency | None = None
    accounts: dict[_AccountKey, AccountNames] = {}
    # Merchants that are the business itself, as the house is: what they take is sales.
    own_merchants: Annotated[list[str], NoDecode, BeforeValidator(as_list)] = []
