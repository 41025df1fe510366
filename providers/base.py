"""What a provider's folder must offer. Its `adapter` module holds one subclass of `Adapter`."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from datetime import datetime
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from domain.delivery.inbox import ParsedEvent, ParsingRules, Received
from domain.disputes import Notice
from domain.errors import BadInputError, RefusedError
from domain.evidence.reports import Row, Source

if TYPE_CHECKING:
    from providers.calls import Calls

Translator = Callable[[bytes], ParsedEvent]


class Page(NamedTuple):
    objects: list[Received]
    cursor: str  # resumes after this page
    done: float  # the share of the whole, from 0 to 1


class Lists(Protocol):
    """A provider whose payments can be looked up. `account` is empty, or a connected account."""

    async def missing_permissions(self) -> list[str]: ...

    def rows(
        self, source: Source, account: str, start: datetime, end: datetime
    ) -> AsyncGenerator[list[Row], None]: ...

    def sellers(self) -> AsyncGenerator[dict[str, str], None]:
        """Pages of connected accounts, newest first, each with its business name if it has one."""

    async def newest_row(self, account: str) -> Row | None:
        """The last movement of its balance, in one call."""

    async def payment_rows(self, ref: str, account: str) -> list[Row]:
        """One payment's rows in the provider's list of payments, however old it is."""

    async def keys_paid_by(self, payout: str) -> list[str] | None:
        """The keys of the settlement rows that a payout paid. None until the provider knows."""

    async def payment_objects(self, ref: str, account: str) -> list[Received]:
        """The provider's own record of one payment, as deliveries."""

    async def balance(self, account: str) -> dict[str, int] | None:
        """What the provider owes us now, or None where the key may not see it."""

    async def one_object(self, target: str, account: str) -> Received: ...

    def events(self, account: str, since: datetime) -> AsyncIterator[list[Received]]: ...

    def invoice_events(self, account: str, since: datetime) -> AsyncIterator[list[Received]]:
        """Only those about invoices and checkouts, and none where the key may not see them."""

    def disputes(self, since: datetime, now: datetime) -> AsyncIterator[list[Notice]]:
        """Those opened since then, as they stand now, and none where the key may not see them."""

    def history(
        self, account: str, start: datetime, end: datetime, cursor: str | None
    ) -> AsyncIterator[Page]: ...


class BalancePlatform(Protocol):
    """The accounts into which a provider books the legs of split payments."""

    def transfers(
        self, account: str, start: datetime, end: datetime
    ) -> AsyncIterator[list[Received]]: ...

    async def balances(self, account: str) -> dict[str, int]: ...

    async def aclose(self) -> None: ...


class Adapter(ABC):
    receives_webhooks: bool
    has_credentials: bool = False  # for fetching anything from the provider
    lists: Lists | None = None
    calls: "Calls | None" = None
    polls_events: bool = False
    splits_payments: ClassVar[bool] = False  # between a marketplace and its sellers
    # Whether each `account` but the empty one is somebody else's, and pays out to their bank.
    has_connected_accounts: ClassVar[bool] = False
    seller_prefix: ClassVar[str] = ""  # how the ids of those accounts begin
    # The labels of our own rows for transfers to them and application fees from them.
    seller_labels: ClassVar[tuple[str, ...]] = ()
    collection_label: ClassVar[str] = ""  # of those, the one for which no event comes
    debit_label: ClassVar[str] = ""  # and that of a debit of a seller's account
    copy_prefixes: ClassVar[tuple[str, ...]] = ()  # how the ids of their copies of transfers begin
    # The source whose rows say when a movement was made. Most settlement reports come days later.
    dated_by: ClassVar[Source] = Source.PAYMENTS
    reports_state_balances: ClassVar[bool] = False  # so that importing sets the opening balance

    @abstractmethod
    def __init__(self, options: Mapping[str, Any], *, livemode: bool) -> None:
        """Validate the connection's provider-specific settings. May raise ValidationError."""

    @abstractmethod
    def authenticate(self, headers: Mapping[str, str], body: bytes, now: float) -> list[Received]:
        """The deliveries in a signed request. Their content is no ground for refusing it."""

    @abstractmethod
    def translation_options(self) -> dict[str, object]:
        """The settings that `translator` needs. They are stored, so hold no secret."""

    @staticmethod
    @abstractmethod
    def translator(rules: ParsingRules) -> Translator:
        """A pure function of a delivery's bytes. It may raise DeliveryError."""

    @staticmethod
    def fact_key(row: Row) -> str:
        """The key that this row's movement has when it comes by webhook."""
        return row.movement_ref or row.key

    @staticmethod
    def stated_money(body: bytes) -> tuple[str, int] | None:
        """The currency and amount in a dead letter. It may raise DeliveryError or MoneyError."""
        return None

    def follows(self, route: str) -> bool:
        """Whether a route that a report's row gives counts under this connection's settings."""
        return True

    def owns(self, account: str) -> bool:
        """Whether a report's rows of this provider account are this connection's money."""
        return True

    def balance_platform(self, requests_per_second: float) -> BalancePlatform | None:
        """A new client, which the caller closes. None where the settings have no key for it."""
        return None

    async def download_report(self, address: str, into: Path) -> None:
        raise RefusedError("this provider has no reports to download")

    async def close(self) -> None:
        if self.calls:
            await self.calls.close()


@cache
def adapter_class(provider: str) -> type[Adapter]:
    known = sorted(path.parent.name for path in Path(__file__).parent.glob("*/adapter.py"))
    if provider not in known:
        raise BadInputError(f"unknown provider {provider!r}: use one of {', '.join(known)}")
    found: type[Adapter] = import_module(f"providers.{provider}.adapter").ADAPTER
    return found
