"""A closed month's payments retire and are called back, while the archive's run is killed."""

import asyncio
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from random import Random

from db.archive import retiring
from services.archive.nightly import run_archive
from services.archive.retired import recall_all
from services.reconciliation import running
from simulator import DAY, AdyenAccount, Period
from simulator.adyen import reports
from tests.chaos.installation import insist
from tests.chaos.traffic import deliver
from tests.support.archiving import UNPROVED
from tests.support.retiring import import_reports
from tests.support.site import connection

NAME = "old"
KEPT = {"keep_bodies_for": "0s", "keep_payments_for": "60d"}
_PAYMENTS = 40


class OldShop:
    def __init__(self, seed):
        self._chance, now = Random(f"retiring:{seed}"), int(time.time())
        self.account = account = AdyenAccount(seed + 7000, merchant_account="SimulatedOld")
        self._began = now - 130 * DAY
        self._unharmed = [account.pay(1000 + n, "EUR", at=self._began) for n in range(_PAYMENTS)]
        account.pay_out(at=self._began + 5 * DAY)
        account.pay(500, "EUR", at=self._began + 6 * DAY)  # the last of each chain stays
        account.pay_out(at=self._began + 11 * DAY)
        account.webhooks[:] = [each for each in account.webhooks if each.type == "AUTHORISATION"]

    def settings(self):
        return connection(NAME, self.account)

    async def open(self, installation):
        """Before any other traffic, and before the faults."""
        site, self._installation = installation.site, installation
        await retiring.allow(site.pool, site.runtime.settings.archive.keep_payments_for)
        await deliver(installation, NAME, self.account.webhooks)
        await site.settle()
        whole = Period(self._began - DAY, int(time.time()))
        await import_reports(site, NAME, [reports.settlement_details(self.account, whole)])
        await running.compare(site.runtime, running.ProviderReading(NAME), full=False)
        month = datetime.fromtimestamp(self._began + 11 * DAY, UTC)
        await site.json("close", f"{month:%Y-%m}", *UNPROVED)

    async def retire(self, seconds):
        """One run is killed part of the way. During the next, some come again or are disputed."""
        site = self._installation.site
        command = (sys.executable, "-P", "-m", "cli", "--config", site.config, "archive", "run")
        quiet = {"stdout": asyncio.subprocess.DEVNULL, "stderr": asyncio.subprocess.DEVNULL}
        killed = await asyncio.create_subprocess_exec(*command, **quiet)
        with suppress(TimeoutError):
            await asyncio.wait_for(killed.wait(), seconds + self._chance.uniform(0, 3))
        with suppress(ProcessLookupError):
            killed.kill()
        await killed.wait()
        whole = await asyncio.create_subprocess_exec(*command, **quiet)
        await deliver(self._installation, NAME, self._chance.sample(self.account.webhooks, 5))
        await whole.wait()  # another fault may end it
        if len(self._unharmed) > _PAYMENTS // 2:
            self.account.chargeback(self._unharmed.pop(), at=int(time.time()))
        late = [each for each in self.account.webhooks[-2:] if each.type != "AUTHORISATION"]
        await deliver(self._installation, NAME, late + self.account.webhooks[:5])

    async def judge(self):
        """The books hold with the month out of the database. Then it all comes back."""
        site = self._installation.site
        await insist(run_archive, site.runtime)
        assert await site.pool.fetchval("SELECT count(*) FROM retired_payments") >= _PAYMENTS // 2
        assert (await site.json("ledger", "verify"))["ok"]
        assert (await site.json("replay"))["ok"]
        async with site.runtime.transaction() as db:
            await recall_all(db, site.runtime.settings.archive)
