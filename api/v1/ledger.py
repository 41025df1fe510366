"""/v1/ledger and /v1/proof-of-cash: balances, entries, and whether the cash ties out."""

import datetime as dt
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from api.v1.endpoints import Call, ConnectionName, Day, Input, Limited, Name, Routes, page
from cells.routing import routed
from domain.access.roles import STAFF
from domain.errors import BadInputError, NotFoundError
from domain.ledger.journals import Account
from services.accounting import export, proof_of_cash
from services.ledger import entries
from services.ledger.calendar import check_zone
from services.merchant.profiles import merchant_exists

routes = Routes()


class BalanceQuery(Limited):
    after: Name | None = Field(default=None, description="`next_after` of the page before.")
    merchant: Name | None = None
    by_merchant: bool = Field(default=False, description="Each merchant's share of each account.")
    as_of: Day | None = Field(default=None, description="At the end of this day.")


class Balance(BaseModel):
    account: str
    currency: str
    merchant: str | None = None
    balance: int = Field(description="A debit is positive.")


class BalancePage(BaseModel):
    data: list[Balance]
    next_after: str | None


class EntryQuery(Limited):
    after: str | None = Field(
        default=None,
        pattern=r"^[0-9]{1,9}-[0-9]{1,18}$",
        description="`next_after` of the page before.",
    )
    first: Day | None = Field(default=None, alias="from")
    last: Day | None = Field(default=None, alias="to")
    merchant: Name | None = None
    account: Account | None = Field(default=None, description="As the balances name it.")
    payment: Name | None = Field(default=None, description="Our id or the provider's.")
    connection: ConnectionName | None = Field(default=None, description="Of that payment.")


class Entry(BaseModel):
    id: str
    date: dt.date
    journal: int
    merchant: str
    account: str
    scope: str
    line: str
    currency: str
    amount: int = Field(description="A debit is positive.")
    provider_ref: str | None
    merchant_reference: str | None
    memo: str


class EntryPage(BaseModel):
    data: list[Entry]
    next_after: str | None


class ProofQuery(Input):
    first: Day = Field(alias="from")
    last: Day = Field(alias="to")


class ProvedFigures(BaseModel):
    """Further integers say what moved, by kind. What the provider owes us is positive."""

    model_config = ConfigDict(extra="allow")

    opening: int
    closing: int = Field(description="The ledger's.")
    provider_closing: int
    in_transit: int
    unexplained: int


class ProvedDay(ProvedFigures):
    day: dt.date


class ReconcilingItem(BaseModel):
    amount: int = Field(description="The ledger less the provider.")
    since: dt.date
    until: dt.date | None
    reason: str
    detail: str
    movement: str
    provider_ref: str | None
    rows: list[str]


class ProvedAccount(ProvedFigures):
    connection: str
    account: str
    currency: str
    reported_until: dt.date | None
    days: list[ProvedDay]
    in_transit_items: list[ReconcilingItem]
    unexplained_items: list[ReconcilingItem]


class ProofOfCash(BaseModel):
    ties_out: bool = Field(description="Nothing is unexplained, unclassified or unreported.")
    accounts: list[ProvedAccount]
    total: dict[str, Any] | None = Field(description="In the reporting currency, if one is set.")
    unclassified: list[dict[str, Any]]
    not_covered: list[dict[str, Any]]


async def _check_merchant(call: Call, merchant: str | None) -> None:
    """Empty books would look like those of a merchant that is owed nothing."""
    if merchant is not None and not await routed(merchant_exists)(call.runtime, merchant):
        raise NotFoundError("no merchant has that id")


@routes.get("/v1/ledger/balances", STAFF, query=BalanceQuery)
async def list_balances(call: Call) -> BalancePage:
    """The trial balance. Over all pages, each currency adds up to zero."""
    query = call.query(BalanceQuery)
    await _check_merchant(call, query.merchant)
    if query.as_of:
        await routed(check_zone)(call.runtime)
    rows = routed(export.trial_balance)(
        call.runtime, query.merchant, query.as_of, by_merchant=query.by_merchant
    )
    balances = [Balance(**{"merchant": query.merchant} | row) async for row in rows]
    keys = [f"{each.currency}/{each.merchant or ''}/{each.account}" for each in balances]
    if query.after is not None and query.after not in keys:
        raise BadInputError("`after` is no cursor of this list", field="after")
    start = keys.index(query.after) + 1 if query.after else 0
    end = start + query.limit
    return BalancePage(data=balances[start:end], next_after=keys[end - 1] if keys[end:] else None)


@routes.get("/v1/ledger/entries", STAFF, query=EntryQuery)
async def list_entries(call: Call) -> EntryPage:
    """Entries, account by account, each account's in the order of posting."""
    query, runtime = call.query(EntryQuery), call.runtime
    days = (query.first or dt.date.min, query.last or dt.date.max)
    if days[0] > days[1]:
        raise BadInputError("`from` is after `to`", field="from")
    if query.connection and query.payment is None:
        raise BadInputError("`connection` goes with `payment`", field="connection")
    await _check_merchant(call, query.merchant)
    await routed(check_zone)(runtime)
    which = entries.EntryFilter(*days, query.merchant, query.account)
    rows = routed(entries.list_entries)(
        runtime, which, query.payment, query.connection, query.after, query.limit + 1
    )
    return EntryPage(**await page(rows, query.limit))


@routes.get("/v1/proof-of-cash", STAFF, query=ProofQuery)
async def prove_cash(call: Call) -> ProofOfCash:
    """What the ledger says each provider account owes, against the provider's own rows."""
    query = call.query(ProofQuery)
    await routed(check_zone)(call.runtime)
    async with call.turn("proof"):
        return ProofOfCash(
            **await routed(proof_of_cash.prove)(call.runtime, query.first, query.last)
        )
