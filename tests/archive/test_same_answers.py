"""Twin installations get the same traffic. One retires its payments, and nobody can tell which."""

import json
import os
from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from services.archive import retiring
from services.archive.nightly import run_archive
from services.ledger.story import explain
from services.search import find
from services.splits.reading import summary
from simulator import DAY, HOUR, AdyenAccount
from simulator.money import major
from simulator.shop import Shop
from tests.support.ordering import HEADER, iso
from tests.support.retiring import (
    ALL_DAYS,
    DEAL,
    FEBRUARY,
    Marketplaces,
    accounts_of,
    compare,
    import_reports,
    open_books,
    reports_of,
)
from tests.support.stopped_clock import NOW

SEEDS = int(os.environ.get("RETIREMENT_SEEDS", "2"))
_STAMPS = {"posted_at", "received_at", "decided_at", "first_seen", "changed_at", "age_seconds"}
_STAMPS |= {"since", "closed_at", "finished_at", "started_at", "newest_anchor_at", "files"}
_BOOKS = [
    ("payments", "list", "--all"),
    ("ledger", "balances"),
    ("ledger", "export", *ALL_DAYS),
    ("proof-of-cash", *ALL_DAYS),
    ("ledger", "verify"),
    ("replay",),
]
_REPORTS = [
    ("payments", "list", "--limit", 3, "--after", "pay_9", "--connection", "eu"),
    ("proof-of-cash", "--from", "2026-05-01", "--to", "2026-06-17"),
    ("ledger", "export", "--format", "hledger", "--by", "payout"),
    ("fees", "audit", *ALL_DAYS),
    ("disputes", "list", "--state", "any"),
    ("deliveries", "list", "--limit", 7, "--after", 40, "--connection", "eu"),
    ("deliveries", "list", "--all", "--state", "applied"),
    ("disputes", "rate"),
    ("close", "2026-02", "--dry-run"),
    ("close", "2026-05", "--dry-run"),
]
_SELLERS = [
    ("splits", "list", "--all"),
    ("splits", "list", "--state", "verified", "--merchant", "bakery", "--limit", 12),
    ("merchants", "list"),
    ("ledger", "balances", "--merchant", "acct_seller00001"),
]
_OF_A_MARKETPLACE = [
    ("transfers", "id"),
    ("transfer_groups", "ref"),
    ("split_expectations", "id"),
    ("platform_shares", "ref"),
    ("payments WHERE account <> ''", "ref"),
    ("journals WHERE payment_id IS NULL AND delivery_id IS NOT NULL", "id"),
    ("journals WHERE payment_id IN (SELECT payment_id FROM journals WHERE memo ^@ 'joined')", "id"),
    ("journals WHERE memo LIKE '%legs of%'", "id"),
    ("report_rows WHERE kind = 'transfer' AND account = ''", "key"),
    ("report_rows WHERE kind = 'transfer' AND account <> ''", "key"),
    ("report_rows WHERE kind = 'application_fee'", "key"),
]
_LAST_COUNT = "SELECT payments FROM run_matches ORDER BY run_id DESC LIMIT 1"


def unstamped(value):
    if isinstance(value, dict):
        return {key: unstamped(each) for key, each in value.items() if key not in _STAMPS}
    return [unstamped(each) for each in value] if isinstance(value, list | tuple) else value


def lines_of(value):
    return json.dumps(value, indent=0, default=repr).splitlines()


class Twins:
    async def open(self, open_site, seed, accounts, prepare=None):
        self.chance, self.accounts = Random(seed), accounts
        self.sites = [await open_books(open_site, accounts, p, prepare) for p in ("60d", None)]
        self.sent = {name: list(each.webhooks) for name, each in accounts.items()}
        for each in accounts.values():
            each.webhooks.clear()
        return self

    async def agree(self, ask):
        retires, keeps = [unstamped(await ask(site)) for site in self.sites]
        assert lines_of(retires) == lines_of(keeps)
        return keeps

    async def agree_on(self, commands):
        for words in commands:

            async def ask(site, words=words):
                is_text = "--format" in words
                result = await site.run(*words, *([] if is_text else ["--json"]))
                assert result.exit_code in (0, 1), result.output
                answer = result.stdout if is_text else json.loads(result.stdout)
                return [words, result.exit_code, answer]

            await self.agree(ask)

    async def gone(self, table="payments", key="ref"):
        """What only the twin that keeps everything still has."""
        query = f"SELECT {key} FROM {table}"
        kept, every = [{row[0] for row in await site.pool.fetch(query)} for site in self.sites]
        return sorted(every - kept)

    async def retire(self):
        """Returns the payments that are out of the database."""
        await self.agree(lambda site: compare(site, full=True))
        for site in self.sites:
            await site.pool.execute("UPDATE deliveries SET workflow_due_at = NULL")
            await run_archive(site.runtime)
        return await self.gone()

    async def findings(self):
        """A run's, by kind."""
        _, found = await self.agree(compare)
        return Counter(each[1] for each in found)

    async def deliver(self, name, webhooks):
        await self.agree(lambda site: site.deliver(name, webhooks, concurrency=1))

    async def deliver_news(self, name):
        webhooks = self.accounts[name].webhooks
        await self.deliver(name, webhooks)
        self.sent[name] += webhooks
        webhooks.clear()

    async def redeliver(self, name, _):
        sent = self.sent[name]
        await self.deliver(name, self.chance.sample(sent, len(sent) // 2))

    async def import_again(self, name, _):
        start = FEBRUARY + self.chance.randrange(40) * DAY
        contents = reports_of(self.accounts[name], start, start + 30 * DAY)
        await self.agree(lambda site: import_reports(site, name, contents))

    async def dispute_late(self, name, retired):
        account = self.accounts[name]
        whole = [
            ref
            for ref, paid in account.payments.items()
            if ref in retired and paid.captured > 0 and not (paid.refunded or paid.disputed)
        ]
        dispute = account.chargeback if isinstance(account, AdyenAccount) else account.dispute
        dispute(ref := self.chance.choice(whole), at=NOW - HOUR)
        await self.deliver_news(name)
        shown = await self.agree(lambda site: site.json("payments", "show", ref))
        assert shown["disputed"] == account.payments[ref].disputed > 0

    async def state_orders(self, *orders):
        rows = [
            f"{o.id},{major(o.amount, o.currency)},{o.currency},{o.status},{iso(o.at)}"
            for o in orders
        ]
        return await self.import_orders("\n".join([HEADER, *rows]))

    async def import_orders(self, text):
        return await self.agree(lambda s: s.json("orders", "import", s.file("orders.csv", text)))

    async def decide(self, verb, kind):
        decision = ("findings", verb, "--kind", kind, "--by", "Ann", "--note", "Looked into")
        await self.agree(lambda site: site.json(*decision))


async def shops(open_site, seed, payments):
    """With every order."""
    accounts = accounts_of(10 * seed, payments)
    orders = Shop().export(accounts.values())

    async def import_orders(site):
        await site.json("orders", "import", site.file("orders.csv", orders))

    return await Twins().open(open_site, seed, accounts, import_orders)


async def marketplaces(open_site, seed, payments):
    both = Marketplaces().play(10 * seed, payments)
    return await Twins().open(open_site, seed, both.accounts, both.add_merchants), both


async def play(twins, rounds):
    for _ in range(rounds):
        steps = [twins.redeliver, twins.import_again, twins.dispute_late]
        for step in twins.chance.sample(steps, len(steps)):
            retired = await twins.retire()
            assert retired
            for name in twins.accounts:
                await step(name, retired)
            await twins.agree(compare)
    retired = await twins.retire()
    await twins.agree_on(_BOOKS)
    await twins.agree(lambda site: site.pool.fetchval("SELECT max(id) FROM deliveries"))
    for ref in twins.chance.sample(retired, 3):
        story = await twins.agree(lambda site, ref=ref: explain(site.runtime, ref, None))
        assert story["deliveries"]


async def test_redelivery_an_import_again_and_a_late_dispute_give_the_same_books(open_site):
    twins = await shops(open_site, 1, 14)
    await play(twins, 1)
    assert await twins.gone("orders", "id")


async def test_a_marketplace_shrinks_and_gives_the_same_answers(open_site):
    twins, both = await marketplaces(open_site, 1, 12)
    agreed = ("splits", "expect", both.short, "EUR", f"seller:{DEAL.seller}:100.00")
    await twins.agree(lambda site: site.json(*agreed))
    await twins.agree(compare)
    await twins.decide("resolve", "split_mismatch")
    retired = await twins.retire()
    assert {both.short, *both.basket} <= set(retired)
    assert (await twins.findings())["split_mismatch"] == 1
    assert await twins.gone() == retired
    for table, key in _OF_A_MARKETPLACE:
        assert await twins.gone(table, key), table
    await twins.agree_on([("splits", "list", "--all"), ("ledger", "verify"), ("replay",)])
    # The later charge of the group brings back the first, which has the group's transfer.
    await twins.agree_on([("splits", "show", both.basket[1])])
    assert set(retired) - set(await twins.gone()) == set(both.basket)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 1 + SEEDS))
async def test_so_do_all_reports_with_many_files(open_site, monkeypatch, seed):
    monkeypatch.setattr(retiring, "_MOST_IN_A_FILE", 4)
    twins = await shops(open_site, seed, 60)
    await play(twins, 2)
    await twins.retire()
    disputes = await twins.gone("disputes", "id")
    assert disputes
    for after in disputes:
        await twins.agree_on(
            [("disputes", "list", "--state", "any", "--limit", 2, "--after", after)]
        )
    await twins.agree_on([*_REPORTS, ("orders", "stages", *ALL_DAYS)])
    await twins.agree(lambda site: site.pool.fetchval(_LAST_COUNT))
    for key in ("id", "identity"):
        name = str(twins.chance.choice(await twins.gone("deliveries", key)))
        found = await twins.agree(lambda site, name=name: others_found(site, name))
        assert "delivery" in [each["noun"] for each in found]


async def others_found(site, name):
    return (await find(site.runtime, name, 20)).others


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 1 + SEEDS))
async def test_so_does_a_marketplace_with_many_files(open_site, monkeypatch, seed):
    monkeypatch.setattr(retiring, "_MOST_IN_A_FILE", 4)
    twins, both = await marketplaces(open_site, seed, 40)
    await twins.decide("resolve", "split_mismatch")
    await play(twins, 1)
    retired = await twins.retire()
    assert await twins.gone("disputes", "id")
    await twins.agree_on([*_REPORTS, *_SELLERS])
    await twins.agree(lambda site: summary(site.runtime))
    assert await twins.gone() == retired
    await twins.decide("reopen", "split_mismatch")
    assert both.short in set(retired) - set(await twins.gone())
    await twins.agree(compare)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 1 + SEEDS))
async def test_old_orders_that_come_late_change_or_are_paid_again(open_site, monkeypatch, seed):
    monkeypatch.setattr(retiring, "_MOST_IN_A_FILE", 4)
    twins = await Twins().open(open_site, seed, accounts := accounts_of(10 * seed, 30))
    retired, orders = await twins.retire(), Shop().orders(accounts.values())
    old = {
        name: [o for o in Shop().orders([account]) if is_old_and_plain(o)]
        for name, account in accounts.items()
    }
    (lost, changed, *_), (late, repaid, *_) = old["eu"], old["us"]

    # Orders of the last days leave the retired payments where they are.
    await twins.state_orders(*(each for each in orders if each.at > NOW - 30 * DAY))
    await twins.findings()
    assert await twins.gone() == retired

    everything = Shop().export(accounts.values()).splitlines()
    await twins.import_orders(
        "\n".join(r for r in everything if r.split(",")[0] not in (lost.id, late.id))
    )
    assert (await twins.findings())["order_missing"] == 2
    await twins.decide("resolve", "order_missing")
    assert set(retired) <= set(await twins.retire())
    assert (await twins.findings())["order_missing"] == 2

    gone = await twins.gone()
    again = await twins.import_orders(
        "\n".join(r for r in everything if r.split(",")[0] not in (lost.id, late.id))
    )
    assert (again["new"], again["restated"], await twins.gone()) == (0, 0, gone)

    # A payment that retired without an order is still suggested for one that has no payment.
    await twins.state_orders(renamed := replace(lost, id="renamed"))
    story = await twins.agree(lambda site: site.json("orders", "show", renamed.id))
    assert [each["provider_ref"] in await twins.gone() for each in story["candidates"]] == [True]
    await twins.state_orders(replace(renamed, status="cancelled"))

    await twins.state_orders(replace(late, status="cancelled"), replace(changed, amount=1))
    accounts["eu"].authorize(repaid.amount, repaid.currency, at=NOW - HOUR, order=repaid.id)
    accounts["eu"].capture(next(reversed(accounts["eu"].payments)), at=NOW - HOUR)
    await twins.deliver_news("eu")
    found = await twins.findings()
    assert [found[f"order_{kind}"] for kind in ("missing", "mismatch", "paid_twice")] == [1, 2, 1]
    await twins.retire()
    await twins.agree_on([("orders", "show", each.id) for each in old["us"][:4]])


def is_old_and_plain(order):
    return order.at < FEBRUARY + 45 * DAY and (order.status, order.refunded) == ("paid", 0)
