"""Many payments and refunds, under every fault, with real worker processes killed meanwhile."""

import asyncio
import os
import random
import sys

from tests.checkout import ENDED, open_checkout

# `make soak` runs this at full size.
COUNT = int(os.environ.get("SOAK_REQUESTS", "120"))
FAULTS = {
    "hang": 0.02,
    "execute_then_hang": 0.02,
    "hang_then_execute": 0.02,
    "drop_before": 0.02,
    "drop_after": 0.03,
    "error_then_complete": 0.03,
    "surface_late": 0.01,
    "throttle": 0.02,
    "unavailable": 0.01,
    "webhook_first": 0.15,
    "delay_webhook": 0.05,
}


async def keep_killing_workers(site, chance, kills):
    command = (sys.executable, "-P", "-m", "cli", "--config", site.config, "worker")

    def start():
        return asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.DEVNULL)

    workers = [await start(), await start()]
    try:
        while True:
            await asyncio.sleep(chance.uniform(5, 12))
            victim = workers.pop(0)
            victim.kill()
            await victim.wait()
            kills.append(victim.pid)
            workers.append(await start())
    finally:
        for worker in workers:
            worker.kill()
            await worker.wait()


async def test_nothing_is_charged_or_refunded_twice_or_left_standing_on_a_failure(open_site):
    timers = {
        "timeout": "1s",
        "inquire_after": ["2s", "4s", "8s", "15s"],
        "reverse_after": "20s",
        "quiet_period": "2s",
        "key_lifetime": "90s",
        "breaker_failure_share": 0.6,
        "calls_at_once": 8,
    }
    async with open_checkout(open_site, worker=False, **timers) as checkout:
        site, books, chance, kills = checkout.site, checkout.books, random.Random(5), []
        checkout.server.key_lifetime_seconds = 95
        checkout.server.search_lag_seconds = 3
        checkout.faults.rates, checkout.faults.seconds = FAULTS, 3
        await site.temporal()
        killer = asyncio.create_task(keep_killing_workers(site, chance, kills))
        shoppers = asyncio.Semaphore(40)

        async def shop(index):
            async with shoppers:
                token = "declined" if index % 10 == 9 else "approved"
                payment_id = await checkout.ask(("shop", "eu")[index % 2], 1000 + index, token)
                while True:
                    _, seen = await checkout.call("GET", f"/v1/payments/{payment_id}?wait=10s")
                    if seen["state"] in ENDED:
                        break
            if seen["state"] == "approved" and index % 5 < 3:
                await checkout.call("POST", f"/v1/payments/{payment_id}/refunds", {"amount": 300})
            return payment_id

        try:
            async with asyncio.timeout(120 + COUNT):
                ids = await asyncio.gather(*map(shop, range(COUNT * 2 // 3)))
                await checkout.at_rest(120 + COUNT)
        finally:
            killer.cancel()
            await asyncio.gather(killer, return_exceptions=True)

        assert kills
        assert not books.doubled()
        assert books.overlaps == 0
        for payment_id in ids:
            _, seen = await checkout.call("GET", f"/v1/payments/{payment_id}")
            approved = [each for each in seen["modifications"] if each["state"] == "approved"]
            refunded = sum(each["amount"] for each in approved if each["kind"] == "refund")
            owed = seen["amount"] - refunded if seen["state"] == "approved" else 0
            assert books.standing(payment_id) == owed, seen
            assert seen["captured"] - seen["refunded"] == owed, seen
        assert (await site.json("ledger", "verify"))["ok"]
        assert (await site.json("replay"))["ok"]
        states = await site.pool.fetch("SELECT kind, state, count(*) FROM requests GROUP BY 1, 2")
        print(len(kills), "kills;", len(books.calls), "calls;", [tuple(row) for row in states])
