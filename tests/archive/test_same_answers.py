"""Twin installations get the same traffic. One retires its payments, and nobody can tell which."""

import asyncio
import json
import os
from random import Random

import pytest

from services.archive import retiring
from services.archive.nightly import run_archive
from services.ledger.story import explain
from simulator import DAY, HOUR, AdyenAccount
from tests.support.retiring import (
    ALL_DAYS,
    FEBRUARY,
    accounts_of,
    compare,
    import_reports,
    in_database,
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
    ("disputes", "list"),
    ("disputes", "rate"),
    ("close", "2026-02", "--dry-run"),
    ("close", "2026-05", "--dry-run"),
]


def unstamped(value):
    if isinstance(value, dict):
        return {key: unstamped(each) for key, each in value.items() if key not in _STAMPS}
    return [unstamped(each) for each in value] if isinstance(value, list) else value


def lines_of(value):
    return json.dumps(value, indent=0, default=repr).splitlines()


class Twins:
    async def open(self, open_site, seed, payments):
        self.chance, self.accounts = Random(seed), accounts_of(10 * seed, payments)
        self.sites = [await open_books(open_site, self.accounts, each) for each in ("60d", None)]
        self.sent = {name: list(each.webhooks) for name, each in self.accounts.items()}
        for each in self.accounts.values():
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

    async def retire(self):
        """Returns the payments that are out of the database."""
        await self.agree(lambda site: compare(site, full=True))
        for site in self.sites:
            await site.pool.execute("UPDATE deliveries SET workflow_due_at = NULL")
            await run_archive(site.runtime)
        kept, every = await asyncio.gather(*map(in_database, self.sites))
        return sorted(every - kept)

    async def deliver(self, name, webhooks):
        await self.agree(lambda site: site.deliver(name, webhooks, concurrency=1))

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
            if ref in retired and paid.captured > 0 and not paid.refunded
        ]
        dispute = account.chargeback if isinstance(account, AdyenAccount) else account.dispute
        dispute(ref := self.chance.choice(whole), at=NOW - HOUR)
        await self.deliver(name, account.webhooks)
        self.sent[name] += account.webhooks
        account.webhooks.clear()
        shown = await self.agree(lambda site: site.json("payments", "show", ref))
        assert shown["disputed"] == account.payments[ref].disputed > 0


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
    await play(await Twins().open(open_site, 1, 14), 1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 1 + SEEDS))
async def test_so_do_all_reports_with_many_files(open_site, monkeypatch, seed):
    monkeypatch.setattr(retiring, "_MOST_IN_A_FILE", 4)
    twins = await Twins().open(open_site, seed, 60)
    await play(twins, 2)
    await twins.retire()
    await twins.agree_on(_REPORTS)
