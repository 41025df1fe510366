"""A simulated business that uses every feature. All of it grows with the number of payments."""

import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness.site import Sections
from simulator import DAY, AdyenAccount, Connect, Period, StripeAccount, faults, traffic
from simulator.adyen import reports as adyen_reports
from simulator.adyen.platform import Deal, Platform
from simulator.bank import IBAN, Bank
from simulator.clock import stamp
from simulator.money import major
from simulator.shop import FAULTS as ORDER_FAULTS, Shop
from simulator.stripe import marketplace as connect, reports as stripe_reports

DAYS = 100
_FAULTY_ONE_IN = 50
_BANK_MAPPING = """account = "4711"
currency = "EUR"
[columns]
date = "Day"
text = "Text"
amount = "Sum"
"""


class Marketplace:
    """A Stripe shop with merchants that we pay, a Connect platform, and Adyen with split sales."""

    def __init__(self, payments: int) -> None:
        self.payments, self.now = payments, int(time.time())
        self.period = Period(self.now - DAYS * DAY, self.now)
        self.merchants = [f"merchant-{n}" for n in range(max(4, payments // 300))]
        self.shop = StripeAccount(1)
        self.platform = StripeAccount(2, account_id="acct_platform", api_key="sk_test_platform")
        self.adyen, self.deal, self._orders = AdyenAccount(3), Deal(), Shop()
        self.accounts: dict[str, StripeAccount | AdyenAccount] = {
            "shop": self.shop,
            "platform": self.platform,
            "adyen": self.adyen,
        }
        for _ in range(max(2, payments // 300)):
            self.shop.authorize(1000, "EUR", at=self.now - 6 * DAY)
        self._play_splits(payments // 50)
        self._play_sales(self.shop, payments * 3 // 10, len(self.merchants))
        self._play_sales(self.adyen, payments // 2, 0)
        self._play_platform(payments * 18 // 100)

    def _play_splits(self, count: int) -> None:
        platform, random = Platform(self.adyen), self.adyen.random
        for number in range(count):
            at = random.randrange(self.period.start, self.now - 10 * DAY)
            if number % _FAULTY_ONE_IN:
                platform.sell(self.deal, random.randrange(500, 30_000), "EUR", at=at)
            else:
                platform.play_mismatch(self.deal, "EUR", at=at)

    def _play_sales(self, account: StripeAccount | AdyenAccount, count: int, owners: int) -> None:
        kinds = faults.available(account)
        for name in islice(cycle(ORDER_FAULTS), max(len(ORDER_FAULTS), count // 100)):
            self._orders.inject(account, name, at=self.now - 15 * DAY)
        names = islice(cycle(kinds), max(3 * len(kinds), count // _FAULTY_ONE_IN))
        if isinstance(account, AdyenAccount):
            for label in ("UnheardOf", "NeverSeen"):
                account.book(label, -700, "EUR", at=self.now - 12 * DAY)
        for _ in range(max(2, count // _FAULTY_ONE_IN)):
            faults.unmodelled(account, at=self.now - 2 * DAY)
        traffic.generate(
            account,
            count,
            now=self.now,
            days=DAYS,
            merchants=owners,
            faults=names,
            order_prefix="web-",
        )

    def _play_platform(self, count: int) -> None:
        self._play_transfer_group(count // 5)
        count -= count // 5
        sellers = max(3, count // 100)
        names = islice(cycle(connect.FAULTS), count // _FAULTY_ONE_IN)
        connect.generate(self.platform, count, sellers, now=self.now, days=DAYS, faults=names)

    def _play_transfer_group(self, count: int) -> None:
        """One seller's sales share a group, and each is paid by a transfer that names only it."""
        platform, seller = self.platform, "acct_regular"
        platform.connect(seller, at=self.period.start - DAY)
        for at in self._times(count):
            amount, terms = 100 * platform.random.randrange(5, 300), Connect(group="season")
            platform.pay(amount, "USD", at=at, metadata={"merchant": seller}, terms=terms)
            share = amount - amount * connect.COMMISSION_BASIS_POINTS // 10_000
            platform.transfer(seller, share, "USD", at=at + 60, group="season")

    def settings(self, folder: Path, providers_url: str, receiver_url: str) -> Sections:
        keyed = {"livemode": False, "api_base": providers_url}
        stripe = {"provider": "stripe", "requests_per_second": 10_000, **keyed}
        own_account = {"holder": "Platform", "iban": IBAN, "town": "Köln", "country": "DE"}
        return {
            **{
                f"connections.{name}": stripe
                | {"api_key": each.api_key, "webhook_secrets": [each.profile.webhook_secret]}
                for name, each in (("shop", self.shop), ("platform", self.platform))
            },
            "connections.adyen": {
                "provider": "adyen",
                "capture": "automatic",
                "merchant_accounts": [self.adyen.profile.merchant_account],
                "hmac_keys": [self.adyen.profile.hmac_key],
                "api_key": self.adyen.api_key,
                **keyed,
            },
            "connections.adyen.max_fee": {"fixed": 10, "basis_points": 150},
            "deliveries": {"workflow_per_delivery": "exceptions"},
            "bank": {"outgoing": str(folder / "out"), "incoming": str(folder / "in")},
            "bank.accounts.EUR": own_account,
            "bank.accounts.USD": own_account,
            "archive": {"store": str(folder / "archive")},
            "outgoing": {"allow_networks": ["127.0.0.1"]},
            "alerts": {"slack_url": receiver_url},
        }

    def open_bank(self, folder: Path) -> Bank:
        """With a statement of the providers' payouts, among lines that are about other things."""
        bank, until = Bank(folder / "out", folder / "in"), self.now - DAY
        for account in self.accounts.values():
            bank.receive_payouts(account, until=until)
        for n, at in enumerate(self._times(self.payments // 10)):
            bank.book(-100 - n, "EUR", at=at, party=f"Supplier {n}", text=f"Invoice {n}")
        bank.write_statement(at=until, since=self.period.start)
        return bank

    def write_files(self, folder: Path) -> None:
        for name, content in self._files():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def _times(self, count: int) -> Iterator[int]:
        return (self.period.start + n * (DAYS - 2) * DAY // count for n in range(count))

    def _files(self) -> Iterator[tuple[str, str | bytes]]:
        yield "accounting.csv", adyen_reports.payment_accounting(self.adyen, self.period)
        yield "settlement.csv", adyen_reports.settlement_details(self.adyen, self.period)
        yield "balance.csv", stripe_reports.balance_change(self.shop)
        yield "payouts.csv", stripe_reports.payout_reconciliation(self.shop)
        yield "orders.csv", self._orders.export(self.accounts.values())
        began, fee = stamp(self.period.start - DAY)[:10], connect.COMMISSION_BASIS_POINTS
        lines = [f"{name},{name},{fee},{began}" for name in self.platform.connected]
        yield "sellers.csv", _csv("id,account,fee_basis_points,terms_from", lines)
        lines = [f"{name},{name},200,{began}" for name in self.merchants]
        yield "merchants.csv", _csv("id,metadata,fee_basis_points,terms_from", lines)
        lines = [f"{name},us,{began},EUR=90000 USD=90000" for name in ("default", *self.merchants)]
        yield "payees.csv", _csv("id,paid_by,paid_from,negative_limit", lines)
        lines = [f"UNSEEN{n:010},seller,BA1,60.00,EUR" for n in range(self.payments // 100)]
        yield "legs.csv", _csv("payment_id,bucket,account,amount,currency", lines)
        days = [stamp(at)[:10] for at in range(*self.period, DAY)]
        lines = [f"{day},EUR,JPY,160.5" for day in days]
        yield "rates.csv", _csv("date,currency,payout_currency,rate", lines)
        lines = [f"{day},1.1," for day in days]
        yield "reference-rates.csv", _csv("Date,USD,", lines)
        times = enumerate(self._times(self.payments // 10))
        lines = [f"{stamp(at)[:10]},Till {n},{major(100 + n, 'EUR')}" for n, at in times]
        yield "bank.csv", _csv("Day,Text,Sum", lines)
        yield "bank.toml", _BANK_MAPPING
        times = enumerate(self._times(self.payments // 10))
        lines = [f"po_{n:024},{n + 1}.00,eur,{stamp(at)},{stamp(at)},paid" for n, at in times]
        yield (
            "payout-list.csv",
            _csv("id,Amount,Currency,Created (UTC),Arrival Date (UTC),Status", lines),
        )


def _csv(header: str, lines: list[str]) -> str:
    return "\n".join([header, *lines, ""])
