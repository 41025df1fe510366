"""Adyen's balance platform: it divides an account's payments, and keeps each balance account."""

import hmac
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import ROUND_HALF_EVEN, Decimal
from typing import NamedTuple

import msgspec
from aiohttp import web
from msgspec import Struct

from simulator import money
from simulator.adyen.account import AdyenAccount
from simulator.adyen.notifications import _EXPONENTS, Notification, basic_auth
from simulator.adyen.objects import Line, Profile
from simulator.clock import DAY
from simulator.webhooks import Json, Request, Webhook

LIABLE = "BA00000000000000000LIABLE"
SELLER = "BA00000000000000000SELLER"
PARENT = "BA00000000000000000PARENT"
# By the settlement report's word for a movement: its transfers' type, and their last status.
_KINDS = {
    "Settled": ("capture", "captured"),
    "CaptureFailed": ("captureReversal", "captureReversed"),
    "Refunded": ("refund", "refunded"),
    "RefundFailed": ("refundReversal", "refundReversed"),
    "RefundedReversed": ("refundReversal", "refundReversed"),
    "Chargeback": ("chargeback", "chargeback"),
    "ChargebackReversed": ("chargebackReversal", "chargebackReversed"),
    "SecondChargeback": ("secondChargeback", "secondChargeback"),
}
_REGISTERS = ("received", "reserved", "balance")  # Each stage moves the money on to the next.
_LONGEST_WINDOW = 184 * DAY


class Leg(NamedTuple):
    label: str | None
    account: str
    amount: int  # Positive where it goes the same way as its movement.


class Deal(NamedTuple):
    """A store's split configuration."""

    store: str = "ST-bakery"
    seller: str = SELLER
    basis_points: int = 100
    fixed: int = 100
    parent_basis_points: int = 200

    def legs(self, amount: int) -> list[Leg]:
        def percent(points: int) -> int:
            return int((Decimal(amount) * points / 10_000).to_integral_value(ROUND_HALF_EVEN))

        commission = min(amount, percent(self.basis_points) + self.fixed)
        parents = min(amount - commission, percent(self.parent_basis_points))
        legs = (
            Leg("BalanceAccount", self.seller, amount - commission - parents),
            Leg("Commission", LIABLE, commission),
            Leg("BalanceAccount", PARENT, parents),
        )
        return [leg for leg in legs if leg.amount]

    def merchant_fields(self, currency: str) -> dict[str, str]:
        """The same deal, as an operator would type it for a merchant."""
        return {
            "store": self.store,
            "fee_basis_points": str(self.basis_points),
            "fee_fixed": f"{currency}={self.fixed}",
            "seller_account": self.seller,
            "liable_account": LIABLE,
            "parent_account": PARENT,
            "parent_basis_points": str(self.parent_basis_points),
        }


class Transfer(Struct, gc=False):
    id: str
    at: int
    account: str
    amount: int  # Signed, as it moves the balance.
    currency: str
    type: str
    last_status: str
    about: Json

    def data(self, sequence: int) -> Json:
        value = money.rescale(self.amount, self.currency, _EXPONENTS)
        date = datetime.fromtimestamp(self.at, UTC).isoformat()
        events = []
        for stage, status in enumerate(("received", "authorised", self.last_status)[:sequence]):
            mutation = {"currency": self.currency, _REGISTERS[stage]: value}
            if stage:
                mutation[_REGISTERS[stage - 1]] = -value
            event = {"bookingDate": date, "id": f"EV{self.id}{stage}", "mutations": [mutation]}
            events.append(event | {"status": status, "type": "accounting"})
        return {
            "accountHolder": {"id": self.account.replace("BA", "AH", 1)},
            "amount": {"currency": self.currency, "value": abs(value)},
            "balanceAccount": {"id": self.account},
            "balancePlatform": "SimulatedPlatform",
            "balances": [{"currency": self.currency, _REGISTERS[sequence - 1]: value}],
            "category": self.about["type"],
            "categoryData": self.about,
            "creationDate": date,
            "direction": "incoming" if value > 0 else "outgoing",
            "events": events,
            "id": self.id,
            "reason": "approved",
            "sequenceNumber": sequence,
            "status": events[-1]["status"],
            "type": self.type,
        }


class TransferWebhook(Webhook):
    profile: Profile
    transfer: Transfer
    sequence: int

    def render(self, now: int) -> Request:
        environment = "live" if self.profile.livemode else "test"
        data = self.transfer.data(self.sequence)
        body = msgspec.json.encode({"data": data, "environment": environment, "type": self.type})
        digest = hmac.digest(bytes.fromhex(self.profile.hmac_key), body, "sha256")
        headers = {"Content-Type": "application/json", "Protocol": "HmacSHA256"}
        headers["HmacSignature"] = b64encode(digest).decode()
        if self.profile.webhook_login:
            headers["Authorization"] = basic_auth(self.profile.webhook_login)
        return Request(body, headers)


class Platform:
    """Its webhooks join the account's own. A leg in `book` is in the settlement currency."""

    def __init__(self, account: AdyenAccount, api_key: str = "platform_simulated") -> None:
        self.account = account
        self.api_key = api_key
        self.transfers: list[Transfer] = []
        self.balances: dict[str, Counter[str]] = defaultdict(Counter)

    def authorize(self, deal: Deal, amount: int, currency: str, *, at: int, order: str = "") -> str:
        """In the deal's store. No legs are booked yet."""
        ref = self.account.authorize(amount, currency, at=at, order=order)
        authorisation = self.account.webhooks[-1]
        if isinstance(authorisation, Notification):
            authorisation.additional_data = {"store": deal.store}
        return ref

    def sell(
        self, deal: Deal, amount: int, currency: str, *, at: int, legs: list[Leg] | None = None
    ) -> str:
        """A captured payment, divided by the deal or else as `legs` say, and its fee."""
        ref = self.authorize(deal, amount, currency, at=at)
        if self.account.capture_mode == "manual":
            self.account.capture(ref, at=at)
        line = self._last_line()
        if legs is None:
            legs = [
                leg._replace(amount=money.convert(leg.amount, currency, line.currency, at))
                for leg in deal.legs(amount)
            ]
            left_over = line.net + line.total_fees - sum(leg.amount for leg in legs)
            legs.append(Leg("Remainder", LIABLE, left_over))
        self.book([*legs, Leg("PaymentFee", LIABLE, -line.total_fees)])
        return ref

    def play_mismatch(self, deal: Deal, currency: str, *, at: int) -> str:
        """A sale whose legs add up, but with 5.00 of the seller's share left with the platform."""
        seller, *others = deal.legs(10_000)
        short = seller._replace(amount=seller.amount - 500)
        legs = [short, *others, Leg("Remainder", LIABLE, 500)]
        return self.sell(deal, 10_000, currency, at=at, legs=legs)

    def book(self, legs: Iterable[Leg]) -> None:
        """Divide the account's latest capture, refund or chargeback, or undoing of one."""
        line = self._last_line()
        if line.payment is None:
            raise ValueError("the latest movement is of no payment")
        about = {
            "type": "platformPayment",
            "pspPaymentReference": line.payment.psp_reference,
            "modificationPspReference": line.reference,
            "paymentMerchantReference": line.payment.merchant_reference,
        }
        for label, account, amount in legs:
            if signed := amount if line.gross > 0 else -amount:
                labelled = about | {"platformPaymentType": label} if label else about
                self._move(line.at, account, signed, line.currency, _KINDS[line.type], labelled)

    def pay_out(self, account: str, currency: str, *, at: int) -> None:
        amount, kind = -self.balances[account][currency], ("bankTransfer", "booked")
        self._move(at, account, amount, currency, kind, {"type": "bank"})

    def _last_line(self) -> Line:
        return next(entry.line for entry in reversed(self.account.entries) if entry.line)

    def _move(
        self, at: int, account: str, amount: int, currency: str, kind: tuple[str, str], about: Json
    ) -> None:
        id_ = self.account.random.randbytes(8).hex().upper()
        transfer = Transfer(id_, at, account, amount, currency, *kind, about)
        self.transfers.append(transfer)
        self.balances[account][currency] += amount
        ref, profile = about.get("pspPaymentReference"), self.account.profile
        for sequence, event in enumerate(("created", "updated", "updated"), 1):
            name = f"balancePlatform.transfer.{event}"
            self.account.webhooks.append(
                TransferWebhook(name, at, ref, profile, transfer, sequence)
            )


class PlatformServer:
    """`async with PlatformServer(platform) as base_url`, on a free loopback port."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        app = web.Application()
        app.router.add_get("/btl/v4/transfers", self._list_transfers)
        app.router.add_get("/bcl/v2/balanceAccounts/{id}", self._get_account)
        self._runner = web.AppRunner(app, access_log=None)

    async def __aenter__(self) -> str:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def _admit(self, request: web.Request, account: str) -> None:
        if request.headers.get("X-API-Key") != self._platform.api_key:
            raise web.HTTPUnauthorized
        if account not in self._platform.balances:
            raise web.HTTPUnprocessableEntity

    async def _list_transfers(self, request: web.Request) -> web.Response:
        query = request.query
        self._admit(request, account := query.get("balanceAccountId", ""))
        try:
            since, until = (
                datetime.fromisoformat(query[name]).timestamp()
                for name in ("createdSince", "createdUntil")
            )
            first, limit = int(query.get("cursor", 0)), int(query.get("limit", 10))
        except (KeyError, ValueError):
            raise web.HTTPUnprocessableEntity from None
        if limit > 100 or until - since > _LONGEST_WINDOW:
            raise web.HTTPUnprocessableEntity
        found = [
            t for t in self._platform.transfers if t.account == account and since <= t.at <= until
        ]
        page: Json = {"data": [each.data(len(_REGISTERS)) for each in found[first : first + limit]]}
        if first + limit < len(found):
            page["_links"] = {"next": {"href": str(request.url.update_query(cursor=first + limit))}}
        return web.json_response(page)

    async def _get_account(self, request: web.Request) -> web.Response:
        self._admit(request, account := request.match_info["id"])
        balances = []
        for currency, amount in self._platform.balances[account].items():
            value = money.rescale(amount, currency, _EXPONENTS)
            figures = {"available": value, "balance": value, "pending": 0, "reserved": 0}
            balances.append({"currency": currency, **figures})
        return web.json_response({"id": account, "balances": balances})
