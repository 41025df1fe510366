"""A merchant that we pay, its simulated Adyen account, and a simulated bank."""

from datetime import timedelta

from services.bank import reconciling
from services.reconciliation import recording
from services.settlement import payout_sending
from services.settlement.batches import settle_now
from services.settlement.review import review
from simulator import DAY, AdyenAccount
from simulator.adyen import reports
from simulator.bank import IBAN, Bank
from tests.support.approving import agreed, new_operator
from tests.support.site import connection, section
from tests.support.stopped_clock import stopped
from tests.support.traffic import NOW, QUICK, day, tell

PAYEE, OTHER_PAYEE = "NL91ABNA0417164300", "GB29NWBK60161331926819"  # the IBAN registry's examples
WHY = ("--reason", "checked with the bank")
START = NOW - 90 * DAY


class Seller:
    """Its provider's clock, `at`, runs in the past. Its settlements' starts at the site's."""

    def __init__(self, **adyen):
        self.eu, self.at, self.now = AdyenAccount(**adyen), START + DAY, stopped()

    async def open(self, open_site, folder, *terms, has_bank=True, settings=""):
        self.bank = Bank(folder / "out", folder / "in")
        self.settings = QUICK + connection("shop", self.eu) + settings
        self.site = await open_site(self.settings)
        self.now = self.site.clock()
        if has_bank:
            await self.configure_bank()
        await self.update("--paid-by", "us", "--paid-from", day(START), *terms)
        self.keys = [await new_operator(self.site, name) for name in ("clerk", "treasurer")]
        await self.agreed("merchants", "update", "default", "--bank-iban", PAYEE)
        return self

    async def agreed(self, *words):
        return await agreed(self.site, self.keys, *words)

    async def configure_bank(self):
        folders = {"outgoing": str(self.bank.outgoing), "incoming": str(self.bank.incoming)}
        accounts = [
            section(
                f"bank.accounts.{currency}", holder="Platform", iban=IBAN, town="Köln", country="DE"
            )
            for currency in ("EUR", "JPY")
        ]
        await self.site.configure("".join([self.settings, section("bank", **folders), *accounts]))

    async def update(self, *options):
        return await self.site.json("merchants", "update", "default", *options)

    def pay(self, amount, currency="EUR"):
        return self.eu.pay(amount, currency, at=self.at)

    async def prove(self, misstating=None):
        """Let Adyen settle, and compare. `misstating` is an amount that its report gets wrong."""
        self.at += 7 * DAY
        self.eu.settle(until=self.at - 1)
        await tell(self.site, self.eu)
        report = reports.settlement_details(self.eu).decode()
        if misstating:
            assert report.count(f",{misstating},") == 1
            report = report.replace(f",{misstating},", f",{misstating[:-1]}1,")
        await self.site.json("import", self.site.file("b.csv", report), "--connection", "shop")
        await self.compare()

    async def compare(self):
        runtime = self.site.runtime
        shop = runtime.connection("shop")
        await recording.record(runtime, shop, [], full=False, reachable=True, complete=True)

    async def cut(self):
        """The next day's batch, with its payouts and items, or None if it has none."""
        await tell(self.site, self.eu)
        async with self.site.pool.acquire() as db, db.transaction():
            ids = await settle_now(db, self.site.runtime.settings, "default", self.now, "test")
        self.now += timedelta(days=1)
        assert len(ids) <= 1
        return await self.batch(ids[0]) if ids else None

    async def batch(self, settlement_id):
        batch = await self.site.json("settlements", "show", settlement_id)
        assert sum(item["amount"] for item in batch["items"]) == batch["net"]
        return batch

    async def instruct(self, batch):
        return await payout_sending.instruct(self.site.runtime, batch["id"])

    async def send(self, batch):
        """As the payout workflow does."""
        while payout_id := await self.instruct(batch):
            if not await payout_sending.send(self.site.runtime, payout_id):
                break

    async def hear_bank(self):
        self.bank.work(at=int(self.site.clock().timestamp()))
        await reconciling.read_incoming(self.site.runtime)

    async def states(self):
        """Of every payout, oldest first."""
        return [
            row[0] for row in await self.site.pool.fetch("SELECT state FROM payouts ORDER BY id")
        ]

    async def troubles(self):
        async with self.site.pool.acquire() as db, db.transaction():
            await review(db, self.site.runtime.settings)
        listed = await self.site.json("findings", "list", "--connection", "(settlement)")
        return [(each["kind"], each["ours"]) for each in listed]

    async def assert_books(self, *, paid, owed=0, pending=0):
        """In EUR, and against the bank's own record."""
        assert self.bank.paid_to() == ({(PAYEE, "EUR"): paid} if paid else {})
        rows = await self.site.pool.fetch(
            "SELECT name, -balance FROM accounts WHERE scope = '' AND currency = 'EUR'"
        )
        ours = {"merchant_payable": 0, "payout_pending": 0, "bank": 0, **dict(rows)}
        assert (ours["merchant_payable"], ours["payout_pending"]) == (owed, pending)
        assert ours["bank"] == -self.bank.balance("EUR")
        assert (await self.site.json("ledger", "verify"))["ok"]


def lines(batch, *kinds):
    return [
        (item["kind"], item["provider_ref"], item["amount"])
        for item in batch["items"]
        if item["kind"] in (kinds or ("withheld", "released"))
    ]
