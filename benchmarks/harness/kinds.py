"""Each kind of traffic: two days of sales in January 2024, and all that follows from them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from benchmarks.harness.site import Site
from domain.ledger.journals import HOUSE
from domain.payment.requests import Request, RequestKind
from domain.settlement.approvals import Caller
from services.merchant.profiles import save
from services.payment import requests, sending
from services.payment.reading import FoundPayment
from simulator import ADYEN_TOKENS, DAY, STRIPE_TOKENS, AdyenAccount, Server, StripeAccount, traffic
from simulator.adyen.platform import Deal, Platform
from simulator.clock import stamp
from simulator.shop import Shop
from simulator.stripe import marketplace

CONNECTION = "shop"
START = int(datetime(2024, 1, 2, tzinfo=UTC).timestamp())
DAYS = 85
_SELLING_DAYS = 2
END = START + DAYS * DAY
_ONE_REFUND_IN = 5
_AT_ONCE = 8
_NEVER_ENDING = ("thin", "on_connected_account")  # without a key


@dataclass
class Scene:
    site: Site
    server: Server
    account: Any
    payments: int
    deliver: Callable[[], Awaitable[None]]  # the account's new webhooks
    orders: str = ""  # as a file

    async def receive_at(self, at: int) -> None:
        """Deliveries are stamped by Postgres's clock, and a provider's reply is dated by that."""
        stamping = f"ALTER TABLE deliveries ALTER received_at SET DEFAULT to_timestamp({at})"
        await self.site.pool.execute(stamping)

    def sales(self) -> list[tuple[int, int]]:
        """Amounts and times."""
        chance, span = self.account.random, _SELLING_DAYS * DAY
        times = (START + n * span // self.payments for n in range(self.payments))
        return [(100 * chance.randrange(5, 300), at) for at in times]


async def _every_story(scene: Scene) -> None:
    traffic.generate(
        scene.account,
        scene.payments,
        now=END,
        days=DAYS,
        selling_days=_SELLING_DAYS,
        without=_NEVER_ENDING,
        order_prefix="order-",
    )
    scene.orders = Shop().export([scene.account])


async def _billing(scene: Scene) -> None:
    """In turn a checkout, a checkout that starts a subscription, and a renewal."""
    us, lines = scene.account, ["order_id,amount,currency,status,created_at"]
    for n, (amount, at) in enumerate(scene.sales()):
        order, tax = f"order-{n}", amount // 10
        if mode := ("payment", "subscription", None)[n % 3]:
            us.check_out(amount, "USD", at=at, reference=order, tax=tax, mode=mode)
        else:
            us.pay_invoice(renewal := us.invoice(amount, "USD", at=at, tax=tax), at=at)
            order = renewal.number
        lines.append(f"{order},{amount // 100},USD,paid,{stamp(at)}")
    scene.orders = "\n".join(lines)


async def _connect(scene: Scene) -> None:
    for seller in marketplace.seller_ids(sellers := 1):
        terms = {"fee_basis_points": str(marketplace.COMMISSION_BASIS_POINTS)}
        fields = {"account": seller, "terms_from": "2020-01-01", **terms}
        await save(scene.site.runtime, Caller("benchmark"), seller, fields)
    marketplace.generate(
        scene.account, scene.payments, sellers, now=END, days=DAYS, selling_days=_SELLING_DAYS
    )


async def _splits(scene: Scene) -> None:
    platform, deal = Platform(scene.account), Deal()
    await save(scene.site.runtime, Caller("benchmark"), "bakery", deal.merchant_fields("EUR"))
    for amount, at in scene.sales():
        platform.sell(deal, amount, "EUR", at=at)


async def _requested(scene: Scene) -> None:
    """Through the API's own services. Every fifth payment is refunded in part."""
    runtime, is_stripe = scene.site.runtime, isinstance(scene.account, StripeAccount)
    token, currency = (STRIPE_TOKENS, "USD") if is_stripe else (ADYEN_TOKENS, "EUR")
    intake, turn = requests.PaymentIntake(runtime), asyncio.Semaphore(_AT_ONCE)
    scene.server.calls_at = START + DAY
    await scene.receive_at(START + DAY)

    async def pay(n: int, amount: int) -> None:
        asked = Request("", RequestKind.PAYMENT, HOUSE, CONNECTION, amount, currency)
        asked.payment_method, asked.customer_ref = token["approved"], f"customer-{n}"
        async with turn:
            await intake.accept(asked, f"pay-{n}", {"capture": None, "amount": amount})
            await sending.call_provider(runtime, asked.id, is_replay=False)

    async def refund(row: Any) -> None:
        parent = Request(row["request"], RequestKind.PAYMENT, HOUSE, CONNECTION, 0, "", "approved")
        async with turn:
            found = FoundPayment(parent, dict(row))
            made = await requests.modify(runtime, found, RequestKind.REFUND, 100, parent.id)
            await sending.call_provider(runtime, made.id, is_replay=False)

    await asyncio.gather(*(pay(n, amount) for n, (amount, _) in enumerate(scene.sales())))
    await scene.deliver()
    query = """SELECT r.id AS request, ref AS provider_ref, p.merchant, p.connection, p.currency,
                      p.account FROM requests r JOIN payments p ON ref = payment_ref"""
    await asyncio.gather(*map(refund, (await scene.site.pool.fetch(query))[::_ONE_REFUND_IN]))


@dataclass(frozen=True)
class Kind:
    name: str
    account: Callable[[], StripeAccount | AdyenAccount]
    play: Callable[[Scene], Awaitable[None]]
    has_key: bool = False


KINDS = (
    Kind("Stripe, with orders", StripeAccount, _every_story),
    Kind("Stripe Billing and Checkout, with orders", StripeAccount, _billing),
    Kind("Stripe Connect", StripeAccount, _connect),
    Kind("Adyen, with splits", AdyenAccount, _splits),
    Kind("our API at Stripe, with refunds", StripeAccount, _requested, has_key=True),
    Kind("our API at Adyen, with refunds", AdyenAccount, _requested, has_key=True),
)
