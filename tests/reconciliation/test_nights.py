"""Night after night, a plain run ends exactly as a full one does on a twin of its books."""

import asyncio
import os
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from random import Random

import pytest

from db import findings
from services.evidence import listing
from services.operations import alerts
from services.reconciliation import running
from simulator import DAY, HOUR, AdyenAccount, Period, Server, StripeAccount, faults
from simulator.adyen import reports
from tests.support.site import connection, section
from tests.support.stopped_clock import NOW
from tests.support.traffic import QUICK, SECRET

SEEDS = os.environ.get("NIGHTS_SEEDS", "1").split(",")
NIGHTS = int(os.environ.get("NIGHTS", "8"))
NOTED = ("--by", "Tester", "--note", "Agreed")
COMPARED = {
    "findings": """SELECT subject, kind, state, severity, holds, healable, version, alerted, detail,
                          ours, theirs, merchant, merchant_reference FROM findings""",
    "holds": "SELECT subject, kind, overridden_until IS NULL FROM holds",
    "watched": "SELECT ref, settled FROM watched",
    "signals": "SELECT ref, exposure FROM gate_signals",
    "events": "SELECT topic, merchant, data::jsonb ->> 'provider_ref' FROM outbox",
    "books": """SELECT name, scope, e.currency, effective_on, sum(amount) FROM entries e
                JOIN accounts a ON a.id = account_id JOIN journals j ON j.id = journal_id
                GROUP BY 1, 2, 3, 4""",
}


class Twins:
    """Two sites that are told the same. The second always runs with `--full`."""

    def __init__(self, account, seed):
        self.account, self.random, self.server = account, Random(seed), Server(account)
        self.now = self.reported_until = self.began = NOW - 400 * DAY
        self.refs, self.late, self.policy, self.own = [], [], {}, {}
        self.alerts = defaultdict(list)  # by database

    async def note_alert(self, db, _settings, alert, *_, **__):
        if alert.type in ("findings.new", "run.degraded"):
            name = await db.fetchval("SELECT current_database()")
            self.alerts[name].append((alert.title, alert.money, alert.lines))

    def settings(self):
        url = self.url if isinstance(self.account, StripeAccount) else None
        told = section("alerts", webhook_url=f"{self.url}/alerts", webhook_secret=SECRET)
        own = connection("shop", self.account, url, **self.own)
        return QUICK + own + section("policy", **self.policy) + told

    async def open(self, open_site, url):
        self.url = url
        self.sites = [
            await open_site(self.settings(), clock=lambda: datetime.fromtimestamp(self.now, UTC))
            for _ in range(2)
        ]
        # Enough payments that agree for the changed ones to be looked up one by one.
        await self.execute("SELECT setval('payments_id_seq', 100000)")
        await self.command("merchants", "add", "acme")
        await self.command("webhooks", "add", "https://shop.example/hooks")
        period = Period(self.now, self.now + 15 * DAY)
        for name in faults.available(self.account):
            self.refs.append(faults.inject(self.account, name, period).provider_ref)
        self.refs.append(faults.misdate(self.account, at=self.now + DAY)[0])
        self.now = period.end

    async def execute(self, statement):
        for site in self.sites:
            await site.pool.execute(statement)

    async def command(self, *words):
        assert len({(await site.run(*words)).exit_code for site in self.sites}) == 1, words

    async def on_a_finding(self, state, words):
        query = "SELECT id, subject, kind FROM findings WHERE state = $1 ORDER BY subject, kind, id"
        found = [await site.pool.fetch(query, state) for site in self.sites]
        if found[0]:
            index = self.random.randrange(len(found[0]))
            pairs = zip(self.sites, found, strict=True)
            results = [await site.run(*words(*each[index][:2])) for site, each in pairs]
            assert results[0].exit_code == results[1].exit_code, [r.output for r in results]

    async def trade(self):
        account, random, start = self.account, self.random, self.now + 1
        self.now += random.choice((2 * HOUR, 20 * HOUR, DAY, DAY, 3 * DAY, 9 * DAY))
        currency = account.settles_in[0]
        for _ in range(3):
            at, told = random.randrange(start, self.now), len(account.webhooks)
            ref = random.choice(self.refs)
            if random.random() < 0.6 or ref not in account.payments:
                self.refs.append(account.pay(random.randrange(500, 9000), currency, at=at))
                if random.random() < 0.3:
                    faults.misstate_gross(account, self.refs[-1])
            else:
                with suppress(KeyError):  # the provider has lost this payment
                    account.refund(ref, random.randrange(1, 50), at=at)
            if random.random() < 0.4:
                self.late += account.webhooks[told:]
                del account.webhooks[told:]
        account.settle(until=self.now)

    async def deliver(self):
        for site in self.sites:
            await site.deliver("shop", self.account.webhooks, concurrency=1)
        self.account.webhooks.clear()

    async def report(self, since=None):
        if isinstance(self.account, AdyenAccount):
            period = Period(since or self.reported_until, self.now)
            for make in (reports.payment_accounting, reports.settlement_details):
                path = self.sites[0].file("report.csv", make(self.account, period))
                await self.command("import", path)
            self.reported_until = self.now

    async def restate(self):
        if isinstance(self.account, AdyenAccount):
            lines = [line for batch in self.account.batches for line in batch.lines if line.gross]
            self.random.choice(lines).gross += self.random.choice((-1, 1))
        else:
            self.random.choice(list(self.account.rows)[-6:]).net += self.random.choice((-1, 1))
        await self.report(self.began)

    async def deliver_late(self):
        self.account.webhooks += self.late[::2]
        self.late = self.late[1::2]
        await self.deliver()

    async def resolve(self):
        await self.on_a_finding("open", lambda id_, _: ("findings", "resolve", id_, *NOTED))

    async def resolve_all(self):
        for site in self.sites:
            if ids := await site.pool.fetch("SELECT id FROM findings WHERE state = 'open'"):
                await site.json("findings", "resolve", *(each[0] for each in ids), *NOTED)

    async def reopen(self):
        await self.on_a_finding("resolved", lambda id_, _: ("findings", "reopen", id_, *NOTED))

    async def correct(self):
        words = (*NOTED, "--yes")
        await self.on_a_finding("open", lambda id_, _: ("findings", "correct", id_, *words))

    async def heal(self):
        await self.on_a_finding("open", lambda _, ref: ("heal", ref))

    async def override(self):
        words = ("--approver", "Tester", "--reason", "Agreed", "--for", "1h")
        await self.on_a_finding("open", lambda _, ref: ("gate", "override", ref, *words))

    async def let_overrides_lapse(self):
        await self.execute(
            """SET LOCAL session_replication_role = replica;
               UPDATE overrides SET expires_at = now()"""
        )

    async def configure(self):
        kinds = ("fee_gross_net", "amount_mismatch", "missing_locally", "in_flight")
        choices = [
            (self.policy, "grace", ["1h", "24h", "30d"]),
            (self.policy, "settlement_days", [1, 5, 30]),
            (self.policy, "materiality", [{"EUR": n, "USD": n} for n in (0, 1, 100)]),
            (self.policy, "severities", [{kind: "warn"} for kind in kinds]),
            (self.own, "default_merchant", ["default", "acme"]),
            (self.own, "heal", [False, False, True]),
        ]
        values, key, options = self.random.choice(choices)
        values[key] = self.random.choice(options)
        for site in self.sites:
            await site.configure(self.settings())

    async def run(self, site, error=None):
        runtime = site.runtime
        run_id = await running.begin(runtime, f"{self.now}-{error}")
        reading = running.ProviderReading("shop", error)
        if not error:
            reading = await running.read_provider(runtime, "shop")
        checks = await running.compare(runtime, reading, full=site is self.sites[1])
        state = {"verdict": await running.finish(runtime, run_id, checks), "checks": checks}
        state["alerts"] = self.alerts.pop(site.name, [])
        for name, query in COMPARED.items():
            state[name] = sorted(map(repr, map(tuple, await site.pool.fetch(query))))
        return state


async def die(*_, **__):
    raise ConnectionError


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("provider", [StripeAccount, AdyenAccount])
async def test_a_plain_run_ends_as_a_full_one(open_site, monkeypatch, provider, seed):
    monkeypatch.setattr(listing, "_SECONDS_BETWEEN_LOOKS", 0)
    twins = Twins(provider(int(seed)), seed)
    monkeypatch.setattr(alerts, "queue", twins.note_alert)
    steps = [
        *(twins.restate, twins.deliver_late, twins.resolve, twins.reopen, twins.correct),
        *(twins.heal, twins.override, twins.let_overrides_lapse, twins.configure),
        twins.resolve_all,
    ]
    random, stood = twins.random, 0
    async with twins.server as url:
        await twins.open(open_site, url)
        for night in range(NIGHTS):
            await twins.trade()
            await twins.deliver()
            if not night or random.random() < 0.7:
                await twins.report()
            for step in (taken := random.sample(steps, 2) if night else []):
                await step()
            if random.random() < 0.15:
                with monkeypatch.context() as patch:
                    patch.setattr(findings, "_close_unseen", die)
                    for site in twins.sites:
                        with suppress(ConnectionError):
                            await twins.run(site, "")
            error = "down" if random.random() < 0.15 else None
            plain, full = await asyncio.gather(*(twins.run(site, error) for site in twins.sites))
            for name, value in plain.items():
                assert value == full[name], (night, name, [each.__name__ for each in taken])
            stood += await twins.sites[0].pool.fetchval("SELECT count(*) FROM final_judgements")
    assert stood > NIGHTS
