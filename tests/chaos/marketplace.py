"""Merchants whose sales are reported, held, overridden, settled and paid through the bank."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

from domain.bank.messages import BankAccount
from domain.errors import BadInputError, UnreachableError
from domain.evidence.files import ReadOptions
from domain.settlement.approvals import Caller
from services.access import operators
from services.evidence.importing import import_files
from services.gate import overrides
from services.merchant import profiles
from services.settlement import approvals
from services.settlement.batches import settle_now
from simulator import DAY, AdyenAccount, Webhook, faults
from simulator.adyen import reports
from simulator.adyen.platform import Deal, Platform
from simulator.bank import IBAN, Bank
from simulator.clock import stamp
from tests.chaos.installation import PAUSE_SECONDS, insist, until
from tests.chaos.traffic import deliver
from tests.support.site import connection, section

NAME = "market"
_BAKERY = Deal()
_WEEK = 7 * DAY  # of the provider's clock, for each seller
_SALES = 6
_IS_NOT_BEING_PAID = """
    SELECT NOT EXISTS (SELECT FROM payouts WHERE merchant = $1 AND state <> 'failed')
       AND NOT EXISTS (SELECT FROM settlements
                       WHERE merchant = $1 AND state IN ('due', 'needs_release'))"""


@dataclass
class Seller:
    """`held`, `lapsed` and `excused` are misreported, and `late` is reported before its webhook."""

    name: str
    sound: list = field(default_factory=list)
    held: str = ""
    lapsed: str = ""  # its override runs out before the batch
    excused: str = ""  # its override outlasts the run
    late: str = ""
    late_webhook: Webhook | None = None
    misdivided: str = ""  # the bakery's, in the same week
    lapses_at: float = 0
    days_ahead: int = 0  # of the clock, in its settlements
    gate_answers: list = field(default_factory=list)  # of `lapsed`: asked, answered, and allowed


class Marketplace:
    def __init__(self, seed, sellers, restores, folder):
        self.account = AdyenAccount(seed, merchant_account="SimulatedMarket")
        self.platform = Platform(self.account)
        self.bank = Bank(folder / "out", folder / "in")
        self.bank.detects_duplicates = False
        self.sellers = [Seller(f"seller-{number}") for number in range(sellers)]
        self.kept_for_restores = self.sellers[sellers - restores :]  # each is paid after a backup
        self._chance = Random(f"marketplace:{seed}")
        self._at = int(time.time()) - (sellers + 2) * _WEEK
        self._one_week_at_a_time = asyncio.Lock()

    def settings(self):
        return [
            connection(NAME, self.account),
            section("bank", outgoing=str(self.bank.outgoing), incoming=str(self.bank.incoming)),
            section("bank.accounts.EUR", holder="Platform", iban=IBAN, town="Köln", country="DE"),
        ]

    async def open(self, installation, call, operator_keys):
        self._installation, self._call, self._operators = installation, call, operator_keys
        self._runtime = runtime = installation.site.runtime
        async with runtime.pool.acquire() as db, db.transaction():
            clerk, treasurer = [
                Caller.of(await operators.find(db, name)) for name in ("clerk", "treasurer")
            ]
        await profiles.save(runtime, Caller("test"), "bakery", _BAKERY.merchant_fields("EUR"))
        for name in (seller.name for seller in self.sellers):
            fields = {"store": name, "paid_by": "us", "paid_from": stamp(self._at)[:10]}
            await profiles.save(runtime, Caller("test"), name, fields)
            account = BankAccount(
                holder=name,
                number=_account_number(name),
                bic="ABNANL2A",
                town="Delft",
                country="NL",
            )
            asked = await approvals.ask_for_account(runtime, name, account, clerk)
            await approvals.approve(runtime, asked["id"], treasurer)

    def owed(self):
        """What each seller's account at the bank should come to have.

        A batch that is cut again after a restore may rightly pay the late sale too.
        """
        sales, paid, owed = self.account.payments, self.bank.paid_to(), {}
        for seller in self.sellers:
            account = (_account_number(seller.name), "EUR")
            owed[account] = sum(sales[ref].captured for ref in (*seller.sound, seller.excused))
            with_late = owed[account] + sales[seller.late].captured
            if self._installation.restores and paid.get(account) == with_late:
                owed[account] = with_late
        return owed

    async def prove(self, seller):
        """From the first sale to a run that holds what is misreported, and passes the rest."""
        async with self._one_week_at_a_time, self._installation.keeping_work():
            await self._sell_and_report(seller)
        await self._reconcile()
        while not all([await self._is_allowed(ref) for ref in seller.sound]):
            await self._reconcile()  # the run was cut short too often to finish this connection

    async def trade(self, seller):
        """On to the money's arrival."""
        await self.make_ready(seller)
        restores = self._installation.restores
        await self._end_day(seller)
        await self.finish(seller, restores_before=restores)

    async def make_ready(self, seller):
        if not seller.sound:
            await self.prove(seller)
        async with self._installation.keeping_work():
            await asyncio.gather(self._override(seller.excused, 3600), self._watch_a_lapse(seller))

    async def send_payout(self, seller):
        """Until its file is written, or may have been."""
        await self._end_day(seller)
        query = "SELECT true FROM payouts WHERE merchant = $1 AND sends > 0 AND (state, reason) "
        query += "IS DISTINCT FROM ('sent_unknown'::text, NULL::text)"
        await until(lambda: insist(self._installation.site.pool.fetchval, query, seller.name))

    async def finish(self, seller, restores_before):
        await self._see_paid(seller, restores_before)
        await deliver(self._installation, NAME, [seller.late_webhook])

    async def prove_again(self):
        query = "SELECT complete_run_at FROM connections WHERE name = $1"
        while not await insist(self._installation.site.pool.fetchval, query, NAME):
            await self._reconcile()

    async def _reconcile(self):
        """A restore may lose the request."""
        restores = self._installation.restores
        _, asked = await self._operate("POST", "/v1/reconciliation/runs")
        path = f"/v1/reconciliation/requests/{asked['request_id']}"

        async def has_finished():
            _, answer = await self._operate("GET", path)
            return self._installation.restores > restores or answer["run_id"]

        await until(has_finished)

    async def _sell_and_report(self, seller):
        account, at, sent = self.account, self._at, len(self.account.webhooks)

        def sell(*, misreported=False):
            amount = self._chance.randrange(500, 30_000)
            ref = self.platform.authorize(Deal(store=seller.name), amount, "EUR", at=at)
            if misreported:
                faults.misstate_gross(account, ref)
            return ref

        seller.late = sell()
        seller.sound = [sell() for _ in range(_SALES)]
        seller.held, seller.lapsed, seller.excused = (sell(misreported=True) for _ in range(3))
        for _ in range(_SALES):
            self.platform.sell(_BAKERY, self._chance.randrange(500, 30_000), "EUR", at=at)
        seller.misdivided = self.platform.play_mismatch(_BAKERY, "EUR", at=at)
        self._at += _WEEK
        account.settle(until=self._at - 1)
        seller.late_webhook, *webhooks = account.webhooks[sent:]
        self._chance.shuffle(webhooks)
        await deliver(self._installation, NAME, webhooks)
        files = [
            self._installation.site.file(f"{report.__name__}.csv", report(account))
            for report in (reports.payment_accounting, reports.settlement_details)
        ]
        how = {"connection_name": NAME, "actor": "clerk"}
        await insist(import_files, self._runtime, files, ReadOptions(), **how)

    async def _override(self, ref, seconds):
        """Returns when it expires. One that came too late, or had no answer, is filed afresh."""
        attempt = 0
        while True:
            attempt += 1
            expires_at = datetime.now(UTC) + timedelta(seconds=seconds + attempt)
            asked = {"approver": "treasurer", "reason": "agreed", "payments": [ref]}
            asked["expires_at"] = expires_at.isoformat()
            with suppress(BadInputError, UnreachableError, TimeoutError):
                async with asyncio.timeout(2 + attempt):
                    await insist(overrides.override, self._runtime, asked)
                return expires_at.timestamp()
            await asyncio.sleep(PAUSE_SECONDS)

    async def _watch_a_lapse(self, seller):
        seller.lapses_at, asked_at = await self._override(seller.lapsed, 2), 0
        while asked_at <= seller.lapses_at:
            asked_at = time.time()
            is_allowed = await self._is_allowed(seller.lapsed)
            seller.gate_answers.append((asked_at, time.time(), is_allowed))
            await asyncio.sleep(PAUSE_SECONDS / 2)

    async def _end_day(self, seller):
        """As if its cutoff had just passed, which no test can wait for."""
        await insist(
            self._installation.site.pool.execute,
            """INSERT INTO settlement_days VALUES ($1, current_date - 2) ON CONFLICT (merchant)
               DO UPDATE SET settled_through = excluded.settled_through, look_at = now()
               WHERE NOT EXISTS (SELECT FROM settlements WHERE merchant = $1)""",
            seller.name,
        )

    async def _end_another_day(self, seller):
        """Where a restore has lost its batch, or left its money for the next one."""
        async with self._runtime.pool.acquire() as db, db.transaction():
            if await db.fetchval(_IS_NOT_BEING_PAID, seller.name):
                seller.days_ahead += 1
                now = datetime.now(UTC) + timedelta(days=seller.days_ahead)
                await settle_now(db, self._runtime.settings, seller.name, now, "clerk")

    async def _see_paid(self, seller, restores_before):
        """The bank rejects some. Two operators release those, and any that never reached it."""
        if self.sellers.index(seller) % 3 == 1:
            self.bank.reject_next()
        while True:
            await asyncio.sleep(2 * PAUSE_SECONDS)
            if self._installation.restores > restores_before:
                async with self._installation.keeping_work():
                    await insist(self._end_another_day, seller)
            if self._installation.restores:
                await self._release_after_restore(seller)
            _, page = await self._operate("GET", "/v1/payouts?limit=500")
            self.bank.work(at=int(time.time()))
            payout = next((each for each in page["data"] if each["merchant"] == seller.name), None)
            if payout is None:
                continue
            if payout["state"] == "paid":
                return
            has_arrived = any(each.id == payout["end_to_end_id"] for each in self.bank.payments)
            is_lost = payout["state"] == "sent_unknown" and payout["reason"] and not has_arrived
            if is_lost or payout["state"] == "failed":
                path = f"/v1/settlements/{payout['settlement']}/release"
                status, asked = await self._operate("POST", path, {"reason": "asked the bank"})
                if status != 202 and is_lost:  # one that a restore put back has no file to send
                    path = f"/v1/payouts/{payout['id']}/fail"
                    status, asked = await self._operate("POST", path, {"reason": "asked the bank"})
                if status == 202:
                    path = f"/v1/approvals/{asked['id']}/approve"
                    await self._call("POST", path, key=self._operators[1])

    async def _release_after_restore(self, seller):
        query = "SELECT id FROM settlements WHERE merchant = $1 AND state = 'needs_release'"
        query += " AND waiting_for LIKE '%restored%'"
        for (batch,) in await insist(self._installation.site.pool.fetch, query, seller.name):
            path = f"/v1/settlements/{batch}/release"
            status, asked = await self._operate("POST", path, {"reason": "checked the account"})
            if status == 202:
                path = f"/v1/approvals/{asked['id']}/approve"
                await self._call("POST", path, key=self._operators[1])

    async def _is_allowed(self, ref):
        return (await self._operate("GET", f"/v1/gate/{ref}"))[1]["allowed"]

    def _operate(self, *request):
        return self._call(*request, key=self._operators[0])


def _account_number(name):
    return name.replace("-", "").upper()
