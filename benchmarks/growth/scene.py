"""An installation that holds the marketplace, and what is done to it between the timed steps."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from msgspec import json

from benchmarks.growth.marketplace import DAYS, Marketplace
from benchmarks.harness.bench import Bench, say
from benchmarks.harness.load import render, send
from benchmarks.harness.site import Site, open_site
from db.delivery import inbox
from db.delivery.inbox import Arrival
from domain.access.operators import LINK_PATH
from domain.bank.messages import BankAccount
from domain.delivery.inbox import Origin
from domain.settlement.approvals import Caller
from services.access import keys, operators, sessions
from services.delivery.catch_up import apply_waiting
from services.merchant import profiles
from services.outgoing.sending import fan_out
from services.settlement import approvals, payout_sending
from simulator import Server
from simulator.bank import Bank

PASSWORD = "of the benchmark's operators"
_BATCH = 1000


@dataclass
class Scene:
    site: Site
    world: Marketplace
    bank: Bank
    names: dict[str, object]  # for the steps to use
    keys: dict[str, str] = field(default_factory=dict)  # by operator
    sessions: dict[str, str] = field(default_factory=dict)


@asynccontextmanager
async def open_scene(bench: Bench, payments: int) -> AsyncIterator[Scene]:
    """Nothing is booked yet."""
    say(f"simulating {payments:,} payments")
    world = Marketplace(payments)
    (sites := bench.folder / "sites").mkdir(exist_ok=True)
    files = Path(mkdtemp(prefix="files-", dir=sites))
    (files / "archive").mkdir()
    world.write_files(files)
    async with AsyncExitStack() as held:
        providers = await held.enter_async_context(Server(*world.accounts.values()))
        receiver = str((await held.enter_async_context(RawTestServer(_accept))).make_url("/"))
        settings = world.settings(files, providers, receiver)
        site = await held.enter_async_context(open_site(bench, f"growth-{payments}", settings))
        today = site.runtime.now().date()
        names: dict[str, object] = {"files": files, "receiver": receiver, "today": today}
        names |= {"house": "default", "new_order": "counter-1"}
        month = (today - timedelta(days=DAYS - 5)).replace(day=1)
        for name in ("first", "second", "third"):
            following = (month + timedelta(days=31)).replace(day=1)
            names |= {f"{name}_month": f"{month:%Y-%m}", "from": month}
            names["to"], month = following - timedelta(days=1), following
        scene = Scene(site, world, world.open_bank(files), names)
        for name in ("clerk", "treasurer"):
            await _add_operator(scene, name)
        fields = world.deal.merchant_fields("EUR") | {"terms_from": "2020-01-01"}
        await profiles.save(site.runtime, Caller("benchmark"), "bakery", fields)
        yield scene


async def _accept(request: web.BaseRequest) -> web.Response:
    return web.Response(text="ok")


async def _add_operator(scene: Scene, name: str) -> None:
    runtime = scene.site.runtime
    link = await operators.add(runtime, "benchmark", name, "admin")
    token = link.removeprefix(LINK_PATH)
    scene.sessions[name] = await sessions.use_link(runtime, token, name, PASSWORD)
    scene.keys[name] = (await keys.create(runtime, "benchmark", "admin", None, 10**5, name))["key"]


async def book_webhooks(scene: Scene) -> None:
    """Through the receiver's own insert and the batch path, without HTTP or workflows."""
    runtime = scene.site.runtime

    async def book(name: str) -> None:
        connection = runtime.connection(name)
        arrivals = (
            Arrival(identity, name, stored)
            for body, headers in (each.signed() for each in scene.world.accounts[name].webhooks)
            for identity, stored in connection.adapter.authenticate(headers, body, time.time())
        )
        while batch := list(islice(arrivals, _BATCH)):
            async with runtime.pool.acquire() as db:
                await inbox.store(db, connection.keyring, batch, Origin.WEBHOOK, dispatch=False)
            while await apply_waiting(runtime, connection):
                pass

    say(f"booking {sum(len(a.webhooks) for a in scene.world.accounts.values()):,} webhooks")
    await asyncio.gather(*map(book, scene.world.accounts))
    await skip_background_work(scene)


async def skip_background_work(scene: Scene) -> None:
    """As if a worker and autovacuum had done it long ago. It would run beside what is timed."""
    while await fan_out(scene.site.runtime):
        pass
    await scene.site.pool.execute(
        """UPDATE webhook_messages SET attempts = 1, attempted_at = now(),
               state = CASE WHEN event_id % 100 = 0 THEN 'dead' ELSE 'delivered' END
           WHERE state = 'pending';
           UPDATE deliveries SET workflow_due_at = NULL WHERE workflow_due_at IS NOT NULL;
           DELETE FROM errands WHERE NOT recurring;
           DELETE FROM gates_to_announce;
           DELETE FROM gate_signals"""
    )
    await scene.site.pool.execute("VACUUM ANALYZE")


async def approve_bank_accounts(scene: Scene) -> None:
    runtime = scene.site.runtime
    async with runtime.transaction() as db:
        clerk, treasurer = [Caller.of(await operators.find(db, name)) for name in scene.keys]
    for number, name in enumerate(("default", *scene.world.merchants)):
        account = BankAccount(
            holder=name, number=f"{number:08}", bic="ABNANL2A", town="Delft", country="NL"
        )
        asked = await approvals.ask_for_account(runtime, name, account, clerk)
        await approvals.approve(runtime, asked["id"], treasurer)


async def pay_batches(scene: Scene) -> None:
    """As the payout workflow would. The bank rejects one payout, and is silent about another."""
    runtime = scene.site.runtime
    for (batch,) in await runtime.pool.fetch("SELECT id FROM settlements WHERE state = 'due'"):
        if payout := await payout_sending.instruct(runtime, batch):
            await payout_sending.send(runtime, payout)
    scene.bank.reject_next()
    scene.bank.lose_next()
    scene.bank.work(at=int(time.time()))
    scene.bank.write_statement(at=int(time.time()))


async def request_payments(scene: Scene) -> None:
    """No worker sends them, so some are given the states that a provider's answer would."""
    order = {"connection": "adyen", "amount": 1000, "currency": "EUR", "payment_method": "token"}
    headers = {"Authorization": f"Bearer {scene.keys['clerk']}"}
    requests = [
        render("POST", "/v1/payments", headers | {"Idempotency-Key": str(n)}, json.encode(order))
        for n in range(scene.world.payments // 5)
    ]
    await send(scene.site.port, requests)
    await scene.site.pool.execute(
        """UPDATE requests SET due_at = NULL, first_sent_at = now(),
               state = CASE number % 20 WHEN 0 THEN 'unknown' WHEN 1 THEN 'requires_action'
                       ELSE 'declined' END"""
    )
    await scene.site.pool.execute("VACUUM ANALYZE requests")


async def stop_processes(scene: Scene) -> None:
    await asyncio.to_thread(scene.site.stop)
