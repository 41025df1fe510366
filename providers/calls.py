"""Calls that move money: what a provider must offer for them, and what can come of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import msgspec

from domain.delivery.inbox import Received
from domain.errors import BadInputError
from domain.money import MoneyError, to_provider
from domain.payment.requests import Request
from domain.payment.sellers import NO_SELLER, SellerCall
from domain.splits.legs import Part
from providers.http import read_at_most

if TYPE_CHECKING:
    import aiohttp

_MAX_REPLY_BYTES = 2**20
_MAX_REPLY_DEPTH = 50


class CallOutcome(StrEnum):
    ANSWERED = "answered"  # the provider has it, and the result says how it stands
    REFUSED = "refused"  # definitively: a retry would be refused too
    NOT_EXECUTED = "not_executed"  # this call did nothing, and a later one may work
    UNKNOWN = "unknown"


@dataclass
class Result:
    outcome: CallOutcome
    code: str | None = None
    objects: list[Received] = field(default_factory=list)  # to book, as webhooks are
    payment_ref: str | None = None
    provider_ref: str | None = None
    action: dict[str, object] | None = None
    replayable: bool = True
    of_payment: "Result | None" = None  # what an answer to details says of their payment


class Calls(Protocol):
    key_lifetime: timedelta  # a little short of how long the provider honours a key

    def account_for(self, request: Request, capture: str | None) -> str:
        """The provider account for a new payment. Raises BadInputError if it cannot be made."""

    def prepare(
        self, request: Request, splits: Sequence[Part] | None, seller: SellerCall = NO_SELLER
    ) -> list[str] | None:
        """The path and body. None for a reversal where there is nothing to call."""

    def prepare_details(self, payment: Request, details: Mapping[str, str]) -> list[str]:
        """The path and body that finish its action. Raises BadInputError if there is none."""

    async def send(self, request: Request, *, is_replay: bool) -> Result:
        """Make the prepared call, with the request's id as its key. It never raises."""

    async def look_up(self, request: Request) -> Result | None:
        """Find its outcome without moving money. None does not prove that it never happened."""

    async def close(self) -> None: ...


def check_amount(request: Request, scales: Mapping[str, int]) -> None:
    try:
        to_provider(request.amount, request.currency, scales)
    except MoneyError:
        message = f"the provider takes no fractions of {request.currency}"
        raise BadInputError(message, field="amount") from None


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    fields: dict[str, Any]


def fields_of(body: bytes) -> dict[str, Any] | None:
    """A reply's JSON object, in a form that Postgres can store. None if it is unreadable."""
    try:
        fields: dict[str, Any] = _storable(msgspec.json.decode(body, type=dict), _MAX_REPLY_DEPTH)
    except (ValueError, RecursionError):
        return None
    return fields


def _storable(value: Any, levels: int) -> Any:
    if not levels:
        raise RecursionError
    if isinstance(value, dict):
        return {_storable(key, 1): _storable(each, levels - 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each, levels - 1) for each in value]
    return value.replace("\0", "") if isinstance(value, str) else value


class Poster:
    """Posts exactly once: a retry by the HTTP library could charge twice."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._headers = headers
        self._session: aiohttp.ClientSession | None = None

    async def post(self, url: str, body: str, headers: Mapping[str, str]) -> Reply | Result:
        import aiohttp  # it is slow to load, and most commands call no provider

        if self._session is None:
            self._session = aiohttp.ClientSession(headers=self._headers)
        try:
            async with self._session.post(
                url, data=body.encode(), headers=headers, allow_redirects=False
            ) as response:
                content = await read_at_most(response, _MAX_REPLY_BYTES)
        except aiohttp.ClientConnectorError:
            return Result(CallOutcome.NOT_EXECUTED, "unreachable")
        except (aiohttp.ClientError, OSError):
            return Result(CallOutcome.UNKNOWN, "connection_lost")
        if content is None or (fields := fields_of(content)) is None:
            return Result(CallOutcome.UNKNOWN, f"http_{response.status}")
        return Reply(response.status, response.headers, content, fields)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None
