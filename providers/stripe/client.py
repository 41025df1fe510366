"""Stripe's lists and objects. Replies are kept as bytes, to be stored as deliveries."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from urllib.parse import quote

from msgspec import Raw, Struct, json

from domain.delivery.inbox import Received, identity_of
from domain.disputes import Notice
from domain.errors import RefusedError, UnreachableError
from domain.evidence.reports import Row, Source
from domain.payment.requests import METADATA_KEY
from domain.text.visible import replace_hidden
from providers.base import Page
from providers.http import BadKeyError, MissingError, Query, Reader
from providers.stripe import invoices
from providers.stripe.categories import REFUND_IDS
from providers.stripe.disputes import notice_of
from providers.stripe.events import CONNECT_PATHS, FETCHED, PATHS
from providers.stripe.objects import (
    ACCOUNT_ID,
    BalanceTransaction,
    Charge,
    IntentState,
    Listed,
    Named,
    Refund,
    id_of,
    minor,
)
from providers.stripe.rows import balance_row, charge_rows, refund_rows, void_row
from providers.wire import Id, Seconds, T

_API_VERSION = "2025-03-31.basil"
# Filtered here, since Stripe's own filter takes at most twenty types and we need more.
_EVENT_FAMILIES = tuple(
    f"{name}." for name in ("charge", "payment_intent", "refund", "payout", *CONNECT_PATHS)
)
# A refund's balance transaction tells a released hold from a real refund; a charge's has its fee.
# They also have the dates, as a charge's refunds have those that its refunded total lacks.
_TRANSACTIONS = ("balance_transaction", "failure_balance_transaction")
_EXPANDED = {
    "charge": (*_TRANSACTIONS, "refunds", *(f"refunds.data.{name}" for name in _TRANSACTIONS)),
    "refund": _TRANSACTIONS,
    "payout": ("failure_balance_transaction",),
    "invoice": ("payments",),
}
_WITH_SOURCE = ("expand[]", "data.source")  # a restricted key needs a permission just for this
_WITH_INTENT = ("expand[]", "data.payment_intent")
_PAGES_TO_SCAN = 10
_LONGEST_NAME = 255
_PATHS = PATHS | invoices.PATHS | CONNECT_PATHS
# A restricted key need not be allowed these.
_OPTIONAL = ("invoice", "checkout.session", *CONNECT_PATHS)
_HISTORY = ("charge", "refund", "dispute", "payout", *_OPTIONAL)
_PAID_WITHIN = {"invoice": timedelta(days=180), "checkout.session": timedelta(days=1)}


class _Head(Struct):
    id: Id
    created: Seconds = 0
    type: str = ""
    metadata: dict[str, object] | None = None


class _Business(Struct):
    name: str | None = None


class _Seller(Struct):
    id: Id
    business_profile: _Business | None = None

    @property
    def name(self) -> str:
        name = self.business_profile.name if self.business_profile else None
        return replace_hidden((name or "")[:_LONGEST_NAME], lambda _: "")


class _Itemized(Struct):
    reconciliation_status: str | None = None


class _WithIntent(Struct):
    id: Id
    payment_intent: Raw = Raw(b"null")


class _Funds(Struct):
    amount: int
    currency: str


class _Balance(Struct):
    available: list[_Funds] = []
    pending: list[_Funds] = []
    issuing: "_Balance | None" = None
    refund_and_dispute_prefunding: "_Balance | None" = None


def _parse(body: bytes | Raw, shape: type[T]) -> T:
    try:
        return json.decode(body, type=shape)
    except (ValueError, RecursionError) as error:
        raise UnreachableError(f"Stripe's answer cannot be read: {error}") from None


def _between(start: datetime, end: datetime) -> Query:
    first, last = int(start.timestamp()), int(end.timestamp())
    return [("created[gte]", str(first)), ("created[lte]", str(last))]


def _expand(subject: str, prefix: str = "") -> Query:
    return [("expand[]", prefix + field) for field in _EXPANDED.get(subject, ())]


def as_delivery(subject: str, item: bytes | Raw, account: str) -> Received:
    envelope = {
        "type": FETCHED + subject,
        "account": account or None,
        "data": {"object": Raw(item)},
    }
    body = json.encode(envelope)
    name = f"{_parse(item, Named).id}:{sha256(body).hexdigest()[:16]}"
    return Received(identity_of(name, body), body)


class StripeClient:
    def __init__(self, api_key: str, api_base: str, per_second: float) -> None:
        self.headers = {"Authorization": f"Bearer {api_key}", "Stripe-Version": _API_VERSION}
        self._reader = Reader("Stripe", self.headers, per_second)
        self._base = api_base.rstrip("/")

    async def close(self) -> None:
        await self._reader.close()

    def url(self, path: str) -> str:
        return f"{self._base}/v1/{path}"

    async def get(self, path: str, account: str, query: Query = ()) -> bytes:
        headers = {"Stripe-Account": account} if account else None
        return await self._reader.read(self.url(path), query, headers)

    async def _pages(
        self, path: str, account: str, query: Query, after: str | None = None
    ) -> AsyncIterator[list[Raw]]:
        while True:
            paging = [("limit", "100"), *([("starting_after", after)] if after else [])]
            page = _parse(await self.get(path, account, [*query, *paging]), Listed[Raw])
            if not page.data:
                return
            yield page.data
            last = _parse(page.data[-1], _Head).id
            if not page.has_more:
                return
            if last == after:
                raise UnreachableError(f"Stripe's list of {path} does not advance")
            after = last

    async def tagged(
        self, path: str, account: str, query: Query, request_id: str, most_pages: int | None = None
    ) -> bytes | None:
        """The object in a list whose metadata has our id."""
        pages_read = 0
        async for page in self._pages(path, account, query):
            for item in page:
                if (_parse(item, _Head).metadata or {}).get(METADATA_KEY) == request_id:
                    return bytes(item)
            if (pages_read := pages_read + 1) == most_pages:
                break
        return None

    async def intent_tagged(self, request_id: str, account: str, since: datetime) -> bytes | None:
        """Search lags, and some countries lack it. The list is exact, but can be long."""
        with suppress(RefusedError):
            query = [("query", f"metadata['{METADATA_KEY}']:'{request_id}'")]
            if found := await self.tagged("payment_intents/search", account, query, request_id, 1):
                return found
        recent = [("created[gte]", str(int(since.timestamp())))]
        return await self.tagged("payment_intents", account, recent, request_id, _PAGES_TO_SCAN)

    async def missing_permissions(self) -> list[str]:
        one = [("limit", "1")]
        probes = {path: (path, one) for path in (*PATHS.values(), "events")}
        probes["balance"] = ("balance", [])
        probes["balance transaction sources"] = ("balance_transactions", [*one, _WITH_SOURCE])
        missing = []
        for name, (path, query) in probes.items():
            try:
                await self.get(path, "", query)
            except BadKeyError:
                raise BadKeyError("Stripe does not know this key") from None
            except RefusedError:
                missing.append(name)
        return missing

    async def balance(self, account: str) -> dict[str, int] | None:
        try:
            balance = _parse(await self.get("balance", account), _Balance)
        except RefusedError:  # a restricted key may list payments, yet not see the balance
            return None
        owed: dict[str, int] = {}
        # The list of balance transactions has the rows of all three.
        parts = filter(None, (balance, balance.issuing, balance.refund_and_dispute_prefunding))
        for funds in [funds for part in parts for funds in part.available + part.pending]:
            currency = funds.currency.upper()
            owed[currency] = owed.get(currency, 0) + minor(funds.amount, currency)
        return owed

    async def rows(
        self, source: Source, account: str, start: datetime, end: datetime
    ) -> AsyncGenerator[list[Row], None]:
        window = _between(start, end)
        if source is Source.SETTLEMENT:
            query = [*window, _WITH_SOURCE]
            async for page in self._pages("balance_transactions", account, query):
                yield [balance_row(_parse(item, BalanceTransaction), account) for item in page]
            return
        async for page in self._pages("charges", account, window):
            yield await self._charge_rows(page, account)
        async for page in self._pages("refunds", account, window):
            yield [row for item in page for row in refund_rows(_parse(item, Refund), account)]

    async def _charge_rows(self, items: Sequence[bytes | Raw], account: str) -> list[Row]:
        charges = [_parse(item, Charge) for item in items]
        rows = [row for charge in charges for row in charge_rows(charge, account)]
        for charge, intent in await self._cancelled(charges, account):
            rows.append(void_row(charge, account, _parse(intent, IntentState).canceled_at))
        return rows

    async def _cancellations(self, charges: Sequence[Charge], account: str) -> list[Received]:
        cancelled = await self._cancelled(charges, account)
        return [as_delivery("payment_intent", intent, account) for _, intent in cancelled]

    async def _cancelled(
        self, charges: Sequence[Charge], account: str
    ) -> list[tuple[Charge, bytes | Raw]]:
        """The holds whose intents were cancelled, each with its intent. Give it one page's charges.

        Expanding a list slows it, so only a stretch that has holds is read again that way.
        """
        held = {charge.id: charge for charge in charges if charge.seems_held}
        intents: dict[str, bytes | Raw] = {}
        if len(held) > 1:
            times = [datetime.fromtimestamp(charge.created, UTC) for charge in held.values()]
            query = [*_between(min(times), max(times)), _WITH_INTENT]
            async for page in self._pages("charges", account, query):
                listed = (_parse(item, _WithIntent) for item in page)
                intents |= {each.id: each.payment_intent for each in listed if each.id in held}
        for name in held.keys() - intents.keys():
            intent = id_of(held[name].payment_intent) or ""
            intents[name] = await self._object("payment_intent", intent, account)
        return [
            (held[name], intent)
            for name, intent in intents.items()
            if _parse(intent, IntentState).status == "canceled"
        ]

    async def keys_paid_by(self, payout: str) -> list[str] | None:
        """Only an automatic payout pays particular rows, and Stripe lists them some time later."""
        status = _parse(await self._object("payout", payout, ""), _Itemized).reconciliation_status
        if status != "completed":
            return None if status == "in_progress" else []
        pages = self._pages("balance_transactions", "", [("payout", payout)])
        return [_parse(item, Named).id async for page in pages for item in page]

    async def sellers(self) -> AsyncGenerator[dict[str, str], None]:
        async for page in self._pages("accounts", "", []):
            sellers = [_parse(item, _Seller) for item in page]
            if found := {each.id: each.name for each in sellers if ACCOUNT_ID.fullmatch(each.id)}:
                yield found

    async def newest_row(self, account: str) -> Row | None:
        body = await self.get("balance_transactions", account, [("limit", "1")])
        rows = _parse(body, Listed[BalanceTransaction]).data
        return balance_row(rows[0], account) if rows else None

    async def payment_rows(self, ref: str, account: str) -> list[Row]:
        rows = []
        for subject, item in await self._record(ref, account, ("refund",)):
            if subject == "charge":
                rows += await self._charge_rows([item], account)
            else:
                rows += refund_rows(_parse(item, Refund), account)
        return rows

    async def payment_objects(self, ref: str, account: str) -> list[Received]:
        record = await self._record(ref, account, ("refund", "dispute"))
        objects = [as_delivery(subject, item, account) for subject, item in record]
        for charge in (_parse(item, Charge) for subject, item in record if subject == "charge"):
            objects += await self._cancellations([charge], account)
            with suppress(RefusedError):  # the balance's rows then stand in for them
                objects += await self._sellers_objects(charge, account)
        return objects

    async def _sellers_objects(self, charge: Charge, account: str) -> list[Received]:
        """A charge's fee and transfers. They are the platform's, whoever made the charge."""
        named = {"application_fee": charge.application_fee, "transfer": charge.transfer}
        found = [
            await self.one_object(f"{subject}:{name}", "")
            for subject, link in named.items()
            if (name := id_of(link))
        ]
        if charge.transfer_group and not (account or charge.transfer):
            group = [("transfer_group", charge.transfer_group)]
            async for page in self._pages("transfers", "", group):
                found += [as_delivery("transfer", item, "") for item in page]
        return found

    async def _record(
        self, ref: str, account: str, parts: tuple[str, ...]
    ) -> list[tuple[str, bytes | Raw]]:
        """A payment's charges, each with those of its parts that are asked for."""
        record: list[tuple[str, bytes | Raw]] = []
        if ref.startswith(REFUND_IDS):  # a refund that has no payment is a payment of its own
            with suppress(MissingError):
                record.append(("refund", await self._object("refund", ref, account)))
            return record
        for item in await self._charges_of(ref, account):
            charge = _parse(item, Charge)
            record.append(("charge", item))
            for subject in parts if charge.succeeded else ():
                query = [("charge", charge.id), *_expand(subject, "data.")]
                async for page in self._pages(PATHS[subject], account, query):
                    record += [(subject, part) for part in page]
        return record

    async def _charges_of(self, ref: str, account: str) -> list[bytes | Raw]:
        try:
            if not ref.startswith("pi_"):
                return [await self._object("charge", ref, account)]
            query = [("payment_intent", ref), *_expand("charge", "data.")]
            return [
                item
                async for page in self._pages("charges", account, query)
                for item in page
                if id_of(_parse(item, Charge).payment_intent) == ref
            ]
        except MissingError:
            return []

    async def one_object(self, target: str, account: str) -> Received:
        subject, _, name = target.partition(":")
        return as_delivery(subject, await self._object(subject, name, account), account)

    async def _object(self, subject: str, name: str, account: str) -> bytes:
        path = f"{_PATHS[subject]}/{quote(name, safe='')}"
        return await self.get(path, account, _expand(subject))

    def events(self, account: str, since: datetime) -> AsyncIterator[list[Received]]:
        return self._events(account, since, (*_EVENT_FAMILIES, *invoices.EVENTS), [])

    async def invoice_events(self, account: str, since: datetime) -> AsyncIterator[list[Received]]:
        types = [("types[]", name) for name in invoices.EVENTS]
        with suppress(RefusedError):
            async for page in self._events(account, since, tuple(invoices.EVENTS), types):
                yield page

    async def _events(
        self, account: str, since: datetime, prefixes: tuple[str, ...], types: Query
    ) -> AsyncIterator[list[Received]]:
        query = [("created[gte]", str(int(since.timestamp()))), *types]
        async for page in self._pages("events", account, query):
            heads = ((_parse(item, _Head), _owned_by(bytes(item), account)) for item in page)
            yield [
                Received(identity_of(head.id, body), body)
                for head, body in heads
                if head.type.startswith(prefixes)
            ]

    async def disputes(self, since: datetime, now: datetime) -> AsyncIterator[list[Notice]]:
        with suppress(RefusedError):
            async for page in self._pages("disputes", "", _between(since, now)):
                yield [notice for item in page if (notice := notice_of(item, int(now.timestamp())))]

    async def history(
        self, account: str, start: datetime, end: datetime, cursor: str | None
    ) -> AsyncIterator[Page]:
        resumed, _, after = (cursor or _HISTORY[0]).partition(":")
        span = max(1.0, (end - start).total_seconds())
        for stage in range(_HISTORY.index(resumed), len(_HISTORY)):
            subject = _HISTORY[stage]
            if account and subject in CONNECT_PATHS:
                continue
            first = start - _PAID_WITHIN.get(subject, timedelta(0))
            query = [*_between(first, end), *_expand(subject, "data.")]
            with suppress(RefusedError) if subject in _OPTIONAL else nullcontext():
                async for page in self._pages(_PATHS[subject], account, query, after or None):
                    last = _parse(page[-1], _Head)
                    within = min(1.0, (end.timestamp() - last.created) / span)
                    objects = [as_delivery(subject, item, account) for item in page]
                    if subject == "charge":
                        charges = [_parse(item, Charge) for item in page]
                        objects += await self._cancellations(charges, account)
                    yield Page(objects, f"{subject}:{last.id}", (stage + within) / len(_HISTORY))
            after = ""


def _owned_by(event: bytes, account: str) -> bytes:
    """A connected account's own list of events need not say whose they are."""
    if not account:
        return event
    return json.encode({**_parse(event, dict[str, Raw]), "account": account})
