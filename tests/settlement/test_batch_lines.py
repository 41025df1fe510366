"""The SQL that writes a batch's lines gives what the rules in the domain give.

A model applies the rules to every payment, one at a time and with no prefilter, through a random
history of sales, refunds, holds, reports and moves of `paid_from`.
"""

import random
from collections import Counter

import pytest
from msgspec import json

from db import merchant
from db.settlement import paid_periods
from domain.ledger.facts import Fact
from domain.settlement import batch_lines as rules
from domain.settlement.paid_periods import Share, left_out
from services.gate.check import check_payout
from simulator import DAY, HOUR
from tests.support.settling import START, Seller, lines
from tests.support.traffic import day, tell

ROUNDS = 12
KINDS = ("before_start", "withheld", "released", "brought_forward", "carried_forward")
ENTRIES = """SELECT e.seq, line, -amount AS owed, p.ref, p.facts
             FROM entries e JOIN accounts a ON a.id = account_id
             JOIN payments p ON p.id = payment_id
             WHERE a.name = 'merchant_payable' AND a.scope = ''"""


class Model:
    """It reads the ledger, the periods and the gate, but nothing that a batch has written."""

    def __init__(self, site):
        self.site, self.to_seq, self.carried, self.periods = site, 0, 0, None
        self.withheld, self.left_out, self.written_off = Counter(), Counter(), Counter()
        self.ever_left_out, self.batches = set(), []  # each batch has the net of each payment

    async def read(self):
        """The periods, and each payment's entries with whether the gate refuses it."""
        policy, entries = self.site.runtime.settings.policy, {}
        async with self.site.pool.acquire() as db, db.transaction():
            for entry in await db.fetch(ENTRIES):
                entries.setdefault(entry["ref"], []).append(entry)
            refused = {ref for ref in entries if (await check_payout(db, policy, ref)).refusal}
            periods = await paid_periods.of(db, await merchant.lock(db, "default"))
        return periods, entries, refused

    async def cut(self):
        """The lines and net of the next batch."""
        periods, entries, refused = await self.read()
        changed, self.periods = periods != self.periods, periods
        self.lines, self.in_batch, self.net = [], Counter(), 0
        self.batches.append(self.in_batch)
        for ref, own in entries.items():
            new = [entry["owed"] for entry in own if entry["seq"] > self.to_seq]
            self.in_batch[ref] += sum(new)
            self.net += sum(new)
            if rules.needs_payer_check(
                is_in_batch=bool(new),
                was_kept_back=ref in self.ever_left_out or self.withheld[ref] > 0,
                periods_changed=changed,
            ):
                self.leave_out(ref, own)
            self.ask_gate(ref, self.withheld[ref], ref in refused)
        last_seq = max(entry["seq"] for own in entries.values() for entry in own)
        if self.lines or last_seq > self.to_seq:  # otherwise there is no batch
            self.carry({})
        self.to_seq = last_seq

    async def instruct(self):
        _, entries, refused = await self.read()
        later = {}
        for ref, own in entries.items():
            self.ask_gate(ref, 0, ref in refused)
            later[ref] = sum(entry["owed"] for entry in own if entry["seq"] > self.to_seq)
        self.carry(later)

    def leave_out(self, ref, entries):
        by_line = Counter()
        for entry in entries:
            by_line[entry["line"]] += entry["owed"]
        earlier_nets, so_far = [nets[ref] for nets in self.batches[:-1]], self.left_out[ref]
        is_begun = rules.is_partly_paid(earlier_nets, is_written_off=bool(self.written_off[ref]))
        facts = json.decode(entries[0]["facts"], type=list[Fact])
        share = Share(facts, by_line, self.in_batch[ref], is_begun)
        self.left_out[ref], self.written_off[ref] = left_out(share, self.periods)
        self.add("before_start", ref, so_far - self.left_out[ref])
        if self.left_out[ref]:
            self.ever_left_out.add(ref)

    def ask_gate(self, ref, withheld, is_refused):
        line = rules.gate_line(self.in_batch[ref], withheld, is_refused=is_refused)
        self.withheld[ref] -= line
        self.add("withheld" if line < 0 else "released", ref, line)

    def carry(self, later):
        self.add("brought_forward", None, self.carried)
        for ref, owed in later.items():
            self.add("carried_forward", ref, rules.later_debit_line(owed, self.withheld[ref]))
        self.add("carried_forward", None, rules.debt_line(self.net))

    def add(self, kind, ref, amount):
        if amount:
            self.lines.append((kind, ref, amount))
            self.net += amount
            if kind.endswith("_forward"):
                self.carried -= amount
            else:
                self.in_batch[ref] += amount

    async def assert_agrees(self, batch):
        actual = (Counter(lines(batch, *KINDS)), batch["net"]) if batch else (Counter(), 0)
        assert actual == (Counter(self.lines), self.net)
        listed = await self.site.json("settlements", "withheld", "--all")
        assert {row["provider_ref"]: row["amount"] for row in listed} == +self.withheld


async def trade(seller, chance, refundable):
    """Sell, refund, and put holds on other payments than before."""
    for _ in range(chance.randrange(3)):
        amount, at = 100 * chance.randrange(10, 90), seller.at - chance.randrange(4) * DAY
        refundable[seller.eu.pay(amount, "EUR", at=at)] = amount
    for ref in chance.sample(sorted(refundable), 2):
        if amount := chance.choice([refundable[ref], refundable[ref] // 2]):
            seller.eu.refund(ref, amount, at=seller.at + HOUR)
            refundable[ref] -= amount
    await tell(seller.site, seller.eu)
    await seller.site.pool.execute("UPDATE findings SET state = 'closed' WHERE detail = 'by test'")
    await seller.site.pool.execute(
        """INSERT INTO findings (connection, subject, kind, provider_ref, merchant, severity, holds,
                                 detail, healable)
           SELECT 'shop', 'test:' || ref, 'amount_mismatch', ref, 'default', 'break', true,
                  'by test', false FROM unnest($1::text[]) ref""",
        chance.sample(sorted(refundable), len(refundable) // 4),
    )


# Each of these seeds reaches every kind of line.
@pytest.mark.parametrize("seed", [pytest.param(2, marks=pytest.mark.slow), 4])
async def test_the_lines_of_every_batch_follow_the_rules(open_site, tmp_path, seed):
    terms = ("--fee-basis-points", 200, "--terms-from", day(START - 9 * DAY))
    seller = await Seller().open(open_site, tmp_path, *terms)
    chance, model, covered = random.Random(seed), Model(seller.site), set()
    refundable = {seller.eu.pay(9000, "EUR", at=START + n * DAY): 9000 for n in range(-3, 2)}

    for number in range(ROUNDS):
        await trade(seller, chance, refundable)
        if chance.random() < 0.6:
            await seller.prove()
        if number % 2:
            paid_from = chance.choice([START - 4 * DAY, START - DAY, seller.at + 2 * DAY])
            await seller.update("--paid-from", day(paid_from))
        await model.cut()
        batch = await seller.cut()
        await model.assert_agrees(batch)
        if batch and batch["state"] == "due":
            await trade(seller, chance, refundable)
            await model.instruct()
            await seller.instruct(batch)
            await model.assert_agrees(await seller.batch(batch["id"]))
        covered |= {(kind, bool(ref), amount > 0) for kind, ref, amount in model.lines}

    assert covered >= {
        ("before_start", True, False),
        ("before_start", True, True),
        ("withheld", True, False),
        ("released", True, True),
        ("carried_forward", True, False),
        ("carried_forward", False, True),
        ("brought_forward", False, False),
        ("brought_forward", False, True),
    }
