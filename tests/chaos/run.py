"""One run: the traffic and the faults together, then the wait for everything to come to rest."""

import asyncio
import re
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

from tests.chaos import faults, restoring, traffic
from tests.chaos.installation import CELL, Installation, open_installation, until
from tests.chaos.marketplace import Marketplace
from tests.chaos.retiring import KEPT, OldShop
from tests.support.approving import new_operator
from tests.support.site import section

# After the last fault, work that gets no less for this long is stranded, and not just slowed.
RECOVERY_SECONDS = 240
_DELIVERIES_A_SHOPPER = 125
_FAULTS_A_SELLER = 3
_UNFINISHED = {
    "deliveries": "workflow_due_at IS NOT NULL OR state IN ('received', 'claimed')",
    "errands": "NOT recurring",
    "requests": "state NOT IN ('approved', 'declined', 'reversed', 'expired')",
    "run_requests": "run_id IS NULL",
    "gate_signals": "true",
    "settlements": "workflow_due_at IS NOT NULL",
    "outbox": "true",
    "webhook_messages": "state = 'pending'",
}


@dataclass
class Run:
    installation: Installation
    providers: traffic.Providers
    shoppers: traffic.Shoppers
    market: Marketplace
    old_shop: OldShop
    events: dict
    began: float

    def say(self, news):
        print(f"{time.monotonic() - self.began:6.1f} s  {news}", flush=True)

    async def unfinished(self, what="count(*)"):
        """Of each table that still has work."""
        found = {
            (table, cell): row[0]
            for table, condition in _UNFINISHED.items()
            for cell, row in enumerate(
                await self.installation.fetch(f"SELECT {what} FROM {table} t WHERE {condition}")
            )
        }
        return {table: answer for table, answer in found.items() if answer}

    async def extend_while_work_shrinks(self, deadline):
        least = float("inf")
        while True:
            if (left := sum((await self.unfinished()).values())) < least:
                least = left
                deadline.reschedule(asyncio.get_running_loop().time() + RECOVERY_SECONDS)
            await asyncio.sleep(5)

    async def come_to_rest(self):
        async def is_at_rest():
            return self.providers.server.idle and not await self.unfinished()

        await until(is_at_rest)


@asynccontextmanager
async def run_chaos(folder, seed, deliveries, fault_count, cells):
    """Yields the run once it is at rest, with everything still running."""
    began, plan = time.monotonic(), faults.plan(seed, fault_count, in_cells=cells > 1)
    print(f"CHAOS_SEED={seed} CHAOS_DELIVERIES={deliveries} CHAOS_FAULTS={fault_count}", end=" ")
    print(f"CHAOS_CELLS={cells}")
    print(*plan, f"Logs are in {folder}", sep="\n", flush=True)
    (folder / "archive").mkdir()
    providers, events = traffic.Providers(seed, deliveries), defaultdict(set)
    restores = sum(fault.kind == faults.RESTORE for fault in plan)
    market = Marketplace(seed, max(restores, len(plan) // _FAULTS_A_SELLER), restores, folder)
    async with providers.server as url, traffic.receiving(events) as receiver_url:
        settings = "".join([*traffic.SETTINGS, *providers.settings(url), *market.settings()])
        old_shop = OldShop(seed)
        settings += old_shop.settings() + section("archive", store=str(folder / "archive"), **KEPT)
        if cells > 1:  # Adyen's `eu` stays in the home cell
            others = r"(?m)^\[connections\.(?!eu\]).*\n"
            settings = re.sub(others, rf'\g<0>cell = "{CELL}"\n', settings)
        async with open_installation(folder, settings, in_cells=cells > 1) as installation:
            shoppers = traffic.Shoppers(installation, providers)
            run = Run(installation, providers, shoppers, market, old_shop, events, began)
            supervisor = asyncio.create_task(installation.supervise())
            try:
                await _open(run, receiver_url)
                await _play(run, plan, seed, deliveries // _DELIVERIES_A_SHOPPER)
            except TimeoutError:
                some = await run.unfinished("(array_agg(t::text))[:3]")
                raise AssertionError(f"work is stranded: {some}") from None
            else:
                yield run
            finally:
                supervisor.cancel()


async def _open(run, receiver_url):
    shoppers, unlimited = run.shoppers, ("--per-second", "100000")
    shoppers.key = await shoppers.key_for("merchant", *unlimited)
    home = SimpleNamespace(runtime=run.installation.whole)
    operators = [await new_operator(home, name) for name in ("clerk", "treasurer")]
    await run.installation.site.json("webhooks", "add", receiver_url)
    await run.old_shop.open(run.installation)
    await run.market.open(run.installation, shoppers.call, operators)


async def _play(run, plan, seed, shopper_count):
    installation, market, seconds = run.installation, run.market, plan[-1].at
    kept = list(market.kept_for_restores)
    trades = [partial(market.trade, seller) for seller in market.sellers if seller not in kept]
    async with asyncio.timeout(RECOVERY_SECONDS) as deadline, asyncio.TaskGroup() as tasks:
        await run.providers.send_old_webhooks(installation)
        # Runs are slow under faults, so these supply gates and payouts to disturb meanwhile.
        await asyncio.gather(*map(market.prove, market.sellers[::2]))
        run.say("the faults begin")
        deadline.reschedule(deadline.when() + seconds + (1 + len(kept)) * RECOVERY_SECONDS)
        kinds = (
            run.providers.send_recent_webhooks(installation, seconds),
            run.shoppers.come(shopper_count, seconds),
            traffic.spread(trades, seconds),
        )
        under_way = [tasks.create_task(each) for each in kinds]
        restore = partial(restoring.restore, run)
        await faults.inflict(installation, plan, seed, restore, run.old_shop.retire)
        left, instructions = await run.unfinished(), len(market.bank.payments)
        run.say(f"the faults are over, with {instructions} payouts at the bank and to do: {left}")
        watch = tasks.create_task(run.extend_while_work_shrinks(deadline))
        await asyncio.wait(under_way)
        await run.come_to_rest()
        run.say("all is at rest")
        watch.cancel()
