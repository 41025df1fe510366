"""Four months of traffic, of which the first two are old enough to retire."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from db.archive import retiring
from domain.settlement.approvals import Caller
from services.merchant.profiles import save
from services.orders import reconciling as orders
from services.payment import sending
from services.reconciliation import running
from simulator import DAY, HOUR, AdyenAccount, Connect, Period, Server, StripeAccount, traffic
from simulator.adyen import reports as adyen_reports
from simulator.adyen.platform import Deal, Platform
from simulator.stripe import marketplace, reports as stripe_reports
from tests.connect.support import add_sellers
from tests.support.archiving import UNPROVED
from tests.support.checkout import Checkout
from tests.support.site import connection, section
from tests.support.stopped_clock import NOW
from tests.support.traffic import QUICK

FEBRUARY = int(datetime(2026, 2, 1, tzinfo=UTC).timestamp())
ALL_DAYS = ("--from", "2026-02-01", "--to", "2026-06-17")
DEAL = Deal()
_END, _DAYS = NOW - 8 * DAY, 125


def _without_downloads(account):
    account.webhooks[:] = [w for w in account.webhooks if b"REPORT_AVAILABLE" not in w.signed()[0]]


def accounts_of(seed, payments):
    accounts = {"eu": AdyenAccount(seed, capture="manual"), "us": StripeAccount(seed + 1)}
    for each in accounts.values():
        traffic.generate(each, payments, now=_END, days=_DAYS, order_prefix="order-")
    _without_downloads(accounts["eu"])
    return accounts


def _basket(us, seller, at):
    """Two charges, which one transfer pays."""
    tags, terms = {"merchant": seller}, Connect(group=f"basket-{at}")
    refs = [us.pay(n, "USD", at=at + n, metadata=tags, terms=terms) for n in (1000, 3000)]
    us.transfer(seller, 3600, "USD", at=at + 2 * HOUR, group=terms.group)
    return refs


@dataclass
class Marketplaces:
    """Stripe Connect and Adyen for Platforms. Each also has old sales of the rarer kinds."""

    accounts: dict = field(default_factory=dict)

    def play(self, seed, payments):
        self.accounts = {"eu": AdyenAccount(seed), "us": StripeAccount(seed + 1)}
        self.platform = Platform(eu := self.accounts["eu"])
        self.short = self.platform.play_mismatch(DEAL, "EUR", at=FEBRUARY + 3 * DAY)
        for n in range(payments // 2):
            at = FEBRUARY + 4 * DAY + n * (_END - FEBRUARY - 8 * DAY) // (payments // 2 - 1)
            self.platform.sell(DEAL, 100 * eu.random.randrange(20, 200), "EUR", at=at)
        eu.settle(until=_END)
        _without_downloads(eu)

        us = self.accounts["us"]
        us.connect(seller := "acct_shared", at=FEBRUARY - DAY)
        self.basket, _ = (_basket(us, seller, FEBRUARY + days * DAY) for days in (3, 73))
        marketplace.generate(us, payments, 2, now=_END, days=_DAYS)
        return self

    async def add_merchants(self, site):
        await save(site.runtime, Caller("test"), "bakery", DEAL.merchant_fields("EUR"))
        await add_sellers(site, self.accounts["us"].connected)


class Checkouts:
    """February's payments through our API and through Stripe's invoices, among other traffic.

    A second site that asks for the same has the same keys, so the providers repeat their answers.
    """

    def __init__(self, seed):
        self.accounts = {"shop": StripeAccount(seed), "eu": AdyenAccount(seed + 1)}
        self.server = Server(*self.accounts.values())
        self.server.calls_at = FEBRUARY + 2 * DAY
        self.clients, self.posts, self._first_webhooks = {}, {}, None

    async def prepare(self, url, site):
        own = {"eu": {"merchant_accounts": [self.accounts["eu"].profile.merchant_account]}}
        settings = [connection(n, a, url, **own.get(n, {})) for n, a in self.accounts.items()]
        settings.append(section("requests", calls_per_second=1000))
        period = site.runtime.settings.archive.keep_payments_for and "60d"
        await keep_payments_for(site, QUICK + "".join(settings), period)
        # A provider's reply is dated by when Postgres stored it.
        stamping = "ALTER TABLE deliveries ALTER received_at SET DEFAULT "
        await site.pool.execute(f"{stamping} to_timestamp({self.server.calls_at})")
        client = self.clients[site] = Checkout(site, self.server, self.accounts)
        client.key = await client.key_for("operator", "--per-second", "100000")
        await self._ask(client)
        await site.pool.execute(
            f"""{stamping} '2026-04-29';
                UPDATE requests SET created_at = '2026-02-03'::date + number * interval '1 hour'"""
        )

    async def _ask(self, client):
        site, is_first = client.site, self._first_webhooks is None

        async def post(key, path, body, new_id=None):
            self.posts[key] = path, body
            status, answer = await client.call("POST", path, body, idempotency_key=key)
            assert status == 202, answer
            made = answer.get("id") or answer["payment_id"]
            await site.pool.execute(
                "UPDATE requests SET id = $2 WHERE id = $1", made, new_id or made
            )
            await sending.send(site.runtime, new_id or made)
            return new_id or made

        paid = [await post(name, "/v1/payments", client.body(name)) for name in self.accounts]
        manual = await post("manual", "/v1/payments", client.body(amount=700, capture="manual"))
        # The release gave its requests ids that do not follow from their keys.
        await post("released", "/v1/payments", client.body(amount=900), "req_" + "a" * 24)
        await post("declined", "/v1/payments", client.body(token="declined"))
        if is_first:
            self._first_webhooks = {name: list(a.webhooks) for name, a in self.accounts.items()}
        for name, webhooks in self._first_webhooks.items():
            await site.deliver(name, webhooks, concurrency=1)
        await post("capture", f"/v1/payments/{manual}/capture", {})
        for each in paid:
            await post(f"refund {each}", f"/v1/payments/{each}/refunds", {"amount": 300})
        if is_first:
            self._sell()

    def _sell(self):
        us, at = self.accounts["shop"], FEBRUARY + 3 * DAY
        us.check_out(1100, "USD", at=at, reference="cart-1", tax=100)
        us.check_out(2200, "USD", at=at, reference="cart-2", tax=200, mode="subscription")
        self.renewal, shared = (us.invoice(3300, "USD", at=at, tax=300) for _ in range(2))
        us.pay_invoice(self.renewal, at=at)
        for amount in (1300, 2000):
            us.pay_invoice(shared, amount, at=at)
        for each, currency in zip(self.accounts.values(), ("USD", "EUR"), strict=True):
            for days in (5, 80):  # so that no other has an account's last entry
                each.refund(each.pay(500, currency, at=at + days * DAY), at=at + (days + 1) * DAY)
            each.settle(until=_END)
        _without_downloads(self.accounts["eu"])


def reports_of(account, start=FEBRUARY, end=NOW):
    if isinstance(account, AdyenAccount):
        writers = (adyen_reports.payment_accounting, adyen_reports.settlement_details)
    elif account.connected:
        writers = (stripe_reports.balance_change, stripe_reports.sellers_balance_change)
    else:
        writers = (stripe_reports.balance_history,)
    return [write(account, Period(start, end)) for write in writers]


async def import_reports(site, name, contents):
    files = [site.file(f"{name}-{n}.csv", content) for n, content in enumerate(contents)]
    return await site.json("import", *files, "--connection", name)


async def compare(site, *, full=False):
    """A run, without the wait for a worker. Returns its checks and the findings that last."""
    runtime, checks = site.runtime, []
    for name in runtime.connections:
        reading = await running.read_provider(runtime, name, full=full)
        checks += await running.compare(runtime, reading, full=full)
    if await orders.is_in_use(runtime):
        checks += await orders.reconcile(runtime, full=full)
    await running.finish(runtime, await running.begin(runtime, uuid4().hex), checks)
    query = """SELECT subject, kind, ours, theirs, state FROM findings WHERE state <> 'closed'
               ORDER BY 1, 2"""
    return checks, [tuple(row) for row in await site.pool.fetch(query)]


async def keep_payments_for(site, settings, period):
    """As the owner's `migrate` would, this also lets the ledger's rows leave."""
    (store := site.folder / "archive").mkdir(exist_ok=True)
    kept = {"keep_payments_for": period} if period else {}
    await site.configure(
        settings + section("archive", store=str(store), keep_bodies_for="0s", **kept)
    )
    await retiring.allow(site.pool, site.runtime.settings.archive.keep_payments_for)


async def close_spring(site):
    await site.pool.execute("UPDATE deliveries SET workflow_due_at = NULL")
    for month in ("2026-03", "2026-04"):
        await site.json("close", month, *UNPROVED)


def settings_of(accounts):
    return QUICK + "".join(connection(name, each) for name, each in accounts.items())


async def open_books(open_site, accounts, period, prepare=None):
    """All is booked, reported and compared, and the months up to April are closed."""
    site = await open_site(settings_of(accounts))
    await keep_payments_for(site, settings_of(accounts), period)
    if prepare:
        await prepare(site)
    for name, account in accounts.items():
        assert set(await site.deliver(name, account.webhooks, concurrency=1)) == {200}
        await import_reports(site, name, reports_of(account))
    await compare(site)
    await close_spring(site)
    return site


async def in_database(site):
    return {row[0] for row in await site.pool.fetch("SELECT ref FROM payments")}
