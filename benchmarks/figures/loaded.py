"""Commands straight after a backfill, and a run whose key is of another account."""

import time

from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.figure import Figure, Target
from benchmarks.harness.site import Sections, Site, open_site
from benchmarks.harness.traffic import FIRST_DAY
from domain.delivery.inbox import Origin
from services.delivery.apply import store_and_apply
from simulator import DAY, Server, StripeAccount

_PAYMENTS = 10_000
_BATCH = 1000
_COMMANDS = (
    "ledger export",
    "ledger export --daily",
    "ledger balances --as-of 2100-01-01",
    "ledger verify",
    "replay",
    "payments list --all",
    "deliveries list --all",
    "proof-of-cash --from 2025-01-01 --to 2025-01-31",
    "heal",
)
_NO_AUTOVACUUM = """
    SELECT string_agg(format('ALTER TABLE %I SET (autovacuum_enabled = off)', relname), ';')
    FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"""


def _settings(account: StripeAccount, url: str, **more: object) -> Sections:
    shop = {"provider": "stripe", "livemode": False, "poll_events": False}
    return {"connections.shop": {**shop, "api_key": account.api_key, "api_base": url, **more}}


async def run(bench: Bench) -> list[Figure]:
    count, account = bench.sized(_PAYMENTS, 100), StripeAccount()
    for number in range(count):
        account.pay(1000 + number, "USD", at=FIRST_DAY + number * 20 * DAY // count)
    async with (
        Server(account) as url,
        open_site(bench, "loaded", _settings(account, url, requests_per_second=1000)) as site,
    ):
        await site.pool.execute(await site.value(_NO_AUTOVACUUM))
        await site.command("backfill")
        expect("payments", await site.value("SELECT count(*) FROM payments"), count)
        at_once = await _seconds(site)
        await site.pool.execute("VACUUM ANALYZE")
        later = await _seconds(site)
    note = f"{count:,} payments; baseline: the same after VACUUM ANALYZE"
    target = Target("ratio", "<=", 2)
    figures = [
        Figure(f"{name}, after a backfill", seconds, "s", later[name], target, note)
        for name, seconds in at_once.items()
    ]
    return [*figures, await _with_another_key(bench, account, count)]


async def _seconds(site: Site) -> dict[str, float]:
    return {each: (await site.command(*each.split(), exits=(0, 1))).seconds for each in _COMMANDS}


async def _with_another_key(bench: Bench, account: StripeAccount, count: int) -> Figure:
    other = StripeAccount(seed=1)
    server = Server(other)
    async with server as url:
        settings = _settings(other, url, webhook_secrets=[account.profile.webhook_secret])
        async with open_site(bench, "other-key", settings) as site:
            await _book(site, account)
            site.work()
            finished = await site.command("reconcile", exits=(1, 3))
            said = finished.output.read_text()
    expect("that it names the cause", "are of different accounts" in said, True)
    note = f"{count:,} payments, {server.requests} calls; baseline: a call each, at 20 a second"
    name, target = "A run with another account's key", Target("ratio", "<=", 0.1)
    return Figure(name, finished.seconds, "s", count / 20, target, note)


async def _book(site: Site, account: StripeAccount) -> None:
    connection = site.runtime.connection("shop")
    requests = (each.signed() for each in account.webhooks if each.type == "charge.succeeded")
    received = [
        item
        for body, headers in requests
        for item in connection.adapter.authenticate(headers, body, time.time())
    ]
    for start in range(0, len(received), _BATCH):
        async with site.runtime.transaction() as db:
            await store_and_apply(db, connection, received[start : start + _BATCH], Origin.WEBHOOK)
