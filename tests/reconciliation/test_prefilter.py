"""The SQL that picks payments for judging leaves out none that the rules would fault or wait on.

Each payment starts as an ordinary story on which all sides agree. Most are then changed a little,
since a difference that leaves the sums equal is the kind that SQL would miss.
"""

from dataclasses import replace
from itertools import count, product
from random import Random
from string import ascii_uppercase

import pytest
from msgspec import structs

from db.delivery import connections
from db.ledger import journals
from db.reconciliation import comparison, prefilter
from domain.evidence.coverage import Coverage
from domain.evidence.reports import CONNECTION_SOURCES, DERIVED, Period, Row, RowKind, Source
from domain.ledger.facts import ANY_CURRENCY, ASSUMED, AUTOMATIC, CERTAIN, Fact, Kind, PaymentUpdate
from domain.ledger.restatements import Restatement, StandIn
from services.delivery import apply
from services.evidence.listing import store_pages
from services.merchant import terms
from services.reconciliation import recording
from services.reconciliation.comparison import snapshot
from simulator import AdyenAccount
from simulator.adyen import reports as adyen_reports
from tests.domain.given import DAY, HOUR, utc
from tests.support import traffic
from tests.support.traffic import NOW, OLD, Processor

A, B = Source.PAYMENTS, Source.SETTLEMENT
PAYMENTS = 6000
AMOUNTS = (0, 300, 700, 1000, 1000, 2000)
NAMES = (None, "C1", "C1", "C2", "R1", "R2")
TIMES = (OLD, OLD, OLD + HOUR, OLD + 5 * DAY, NOW - HOUR, NOW - 40 * DAY)
NOTES = {
    Kind.AUTHORIZED: ("", AUTOMATIC),
    Kind.CAPTURED_TOTAL: ("", ASSUMED),
    Kind.HOLD_RELEASED: ("", CERTAIN),
    Kind.DISPUTED: ("", ANY_CURRENCY),
    Kind.DISPUTE_REVERSED: ("", ANY_CURRENCY),
    Kind.DATED: (Kind.CAPTURED, Kind.REFUNDED, Kind.DISPUTED),
    Kind.REVERSED: ("", "cancel", "refund"),
    Kind.CORRECTED: ("authorized", "captured", "refunded", "disputed", "refundable"),
}


def fact(kind, amount, key="P", note=""):
    return Fact(kind, key, amount, "EUR", OLD, note)


def row(source, kind, amount, name=None):
    stated = Row("", kind, kind, utc(OLD), movement_ref=name, currency="EUR", amount=amount)
    if source is B:
        stated.net_currency, stated.gross, stated.fee, stated.net = "EUR", amount, 0, amount
    return source, stated


def both(kind, amount, name):
    return [row(source, kind, amount, name) for source in CONNECTION_SOURCES]


AUTHORIZED = [fact(Kind.AUTHORIZED, 1000)], [row(A, "authorization", 1000)]
CAPTURED = [fact(Kind.CAPTURED, 1000, "C1")], both("capture", 1000, "C1")
REFUNDED = [fact(Kind.REFUNDED, 300, "R1")], both("refund", -300, "R1")
DISPUTED = [fact(Kind.DISPUTED, 1000, "D1")], both("dispute", -1000, "D1")
SNAPSHOT = CAPTURED[0], [row(A, "capture_total", 1000), row(B, "capture", 1000, "C1")]
# The bulk of real traffic, which must never leave the database.
ORDINARY = (
    [AUTHORIZED],
    [AUTHORIZED, CAPTURED],
    [AUTHORIZED, SNAPSHOT],
    [AUTHORIZED, CAPTURED, REFUNDED],
    [AUTHORIZED, CAPTURED, DISPUTED],
    [AUTHORIZED, SNAPSHOT, (DISPUTED[0], DISPUTED[1][1:])],
    [AUTHORIZED, SNAPSHOT, (REFUNDED[0], [row(A, "refund_total", -300), REFUNDED[1][1]])],
    [AUTHORIZED, CAPTURED, ([], [row(A, "capture_echo", 1000, "C1")])],
    [AUTHORIZED, CAPTURED, REFUNDED, ([], [row(A, "refund_echo", -300, "R1")])],
    [AUTHORIZED, ([fact(Kind.VOIDED, 0)], [row(A, "void", 1000)])],
    [([fact(Kind.DECLINED, 1000)], [row(A, "decline", 1000)])],
)
RARE = (
    [([fact(Kind.AUTHORIZED, 0)], [row(A, "authorization", 0)])],
    [([fact(Kind.PENDING, 1000)], [row(A, "pending", 1000)])],
    [([fact(Kind.PENDING, 1000), fact(Kind.DECLINED, 1000)], [row(A, "decline", 1000)])],
    [([fact(Kind.PENDING, 700), fact(Kind.VOIDED, 0)], [row(A, "void", 700)])],
    [([fact(Kind.CREDITED, 300, "R1")], REFUNDED[1])],
    [([fact(Kind.BOOKS_OPENED, 0)], []), REFUNDED],
    [AUTHORIZED, CAPTURED, ([fact(Kind.CAPTURE_FAILED, 1000, "C1")], both("capture", -1000, "C1"))],
    [AUTHORIZED, ([fact(Kind.ADJUSTED, 2000)], [row(A, "authorization", 1000)])],
    [
        AUTHORIZED,
        CAPTURED,
        ([Fact(Kind.DISPUTED, "D1", 1000, "USD", OLD, ANY_CURRENCY)], DISPUTED[1]),
    ],
    # Money has moved and come back, so every sum is zero.
    [([fact(Kind.DECLINED, 0), fact(Kind.CREDITED, 300), fact(Kind.REFUND_FAILED, 300)], [])],
    [
        ([fact(Kind.PENDING, 1000), fact(Kind.DECLINED, 1000)], [row(A, "decline", 1000)]),
        ([], [row(B, "capture", amount) for amount in (1000, -300, -700)]),
    ],
    # Charged twice, and the second charge given back.
    [
        AUTHORIZED,
        CAPTURED,
        ([fact(Kind.CAPTURED, 1000, "C2")], both("capture", 1000, "C2")),
        ([fact(Kind.REFUNDED, 2000, "R1")], both("refund", -2000, "R1")),
    ],
    # Known by corrections alone.
    [
        ([fact(Kind.CORRECTED, 1000, "1", "authorized")], AUTHORIZED[1]),
        ([fact(Kind.CORRECTED, 1000, "2", "captured")], CAPTURED[1]),
    ],
)


class Generator:
    def __init__(self, seed):
        self.random, self.numbers = Random(seed), count(1)
        self.facts, self.rows, self.ordinary = {}, {}, set()

    def payment(self, ref):
        story = self.random.choice(ORDINARY + RARE)
        facts = [structs.replace(each) for part in story for each in part[0]]
        rows = [(source, structs.replace(each)) for part in story for source, each in part[1]]
        changes = self.random.choice((0, 1, 1, 1, 1, 2, 2, 3))
        if not changes and story in ORDINARY:
            self.ordinary.add(ref)
        for _ in range(changes):
            change = self.random.choice((self.change_facts, self.change_rows, self.change_rows))
            change(facts if change == self.change_facts else rows)
        self.facts[ref], self.rows[ref] = facts, [self.keyed(ref, *each) for each in rows]

    def keyed(self, ref, source, stated):
        """Rows are found in two ways, by whether their key begins with their payment's id."""
        key = f"{self.random.choice((ref, 'txn'))}:{next(self.numbers)}"
        return source, structs.replace(stated, key=key, payment_ref=ref)

    def any_fact(self):
        choose = self.random.choice
        kind = choose([kind for kind in Kind if kind is not Kind.ROUTED])
        note, currency = choose(NOTES.get(kind, [""])), choose(["EUR"] * 9 + ["USD"])
        if kind is Kind.RESTATED:
            restatement = Restatement(0, [self.any_fact()], [StandIn(self.any_fact())])
            return restatement.as_fact("captured", 0, "EUR", NOW)
        return Fact(kind, choose(NAMES) or "", choose(AMOUNTS), currency, choose(TIMES), note)

    def any_row(self):
        choose = self.random.choice
        amount = choose(AMOUNTS) * choose((1, -1))
        return row(choose(CONNECTION_SOURCES), choose(list(RowKind)), amount, choose(NAMES))

    def change_facts(self, facts):
        how = self.random.choice(("add", "add", "drop", "date"))
        if how == "add" or not facts:
            facts.append(self.any_fact())
        elif how == "drop":
            facts.remove(self.random.choice(facts))
        else:
            self.random.choice(facts).at = self.random.choice(TIMES)

    def change_rows(self, rows):
        choose = self.random.choice
        how = choose(("add", "add", "cancel out", "drop", "split", "alter", "alter"))
        if how == "add" or not rows:
            rows.append(self.any_row())
        elif how == "cancel out":
            source, kind = choose(CONNECTION_SOURCES), choose(("capture", "refund", "dispute"))
            amounts = choose(((1000, -1000), (1000, -300, -700), (1000, 1000, -2000)))
            rows += [row(source, kind, amount, choose(NAMES)) for amount in amounts]
        elif how == "alter":
            self.alter(choose(rows)[1])
        else:
            source, taken = rows.pop(self.random.randrange(len(rows)))
            if how == "split":
                whole = taken.amount or 0
                part = whole // choose((2, 4))
                rows += [row(source, taken.kind, n, choose(NAMES)) for n in (part, whole - part)]

    def alter(self, stated):
        choose = self.random.choice
        values = {
            "kind": list(RowKind),
            "at": map(utc, TIMES),
            "movement_ref": NAMES,
            "label": ("SettledInInstallments", stated.label + DERIVED),
            "currency": (None, "USD"),
            "amount": (None, *AMOUNTS),
        }
        if stated.net_currency:
            values |= dict.fromkeys(("gross", "fee", "net"), (None, 1, 999))
            values |= {"net_currency": ["USD"], "rate": ["1.1"], "cost": (30, 31)}
        field = choose(list(values))
        value = choose(list(values[field]))
        if field == "cost":
            stated.fee, stated.net = choose((value, None)), (stated.gross or 0) - value
        else:
            setattr(stated, field, value)


async def book(site, facts, unposted=()):
    notices = dict(enumerate((PaymentUpdate(ref, each) for ref, each in facts.items() if each), 1))
    async with site.runtime.pool.acquire() as db, db.transaction():
        epoch = await connections.lock(db, "shop")
        source = terms.of_merchants("standard")
        booking = await apply.fold(db, "shop", epoch, "default", notices, source)
        lost = {id_ for id_, each in booking.created.items() if each.ref in unposted}
        await journals.post(db, [each for each in booking.journals if each.payment_id not in lost])


async def load(site, rows):
    async def pages(source):
        yield [stated for of, stated in rows if of is source]

    for source in CONNECTION_SOURCES:
        covered = Period("", utc(NOW - 30 * DAY), utc(NOW))
        shop = site.runtime.connection("shop")
        await store_pages(site.runtime, shop, source, pages(source), ("list", ""), covered)


async def generated_site(open_site, seed, payments):
    _, site = await Processor.open(open_site, worker=False)
    made = Generator(seed)
    for number in range(payments):
        made.payment(f"p{number}")
    await book(site, made.facts, unposted={f"p{n}" for n in range(99)} - made.ordinary)
    await load(site, [each for rows in made.rows.values() for each in rows])
    return site, made


async def selected_and_faulted(taken, made):
    """What the prefilter selected, and what the rules make of every payment."""
    selected = {row[0] for row in await taken.db.fetch("SELECT ref FROM differing")}
    await taken.db.execute(
        "INSERT INTO differing SELECT unnest($1::text[]), false", list(made.facts.keys() - selected)
    )
    faulted = {
        each.ref: each
        async for page in taken.examined()
        for each in page
        if each.judgement.differences or each.judgement.waiting
    }
    missed = [faulted[ref] for ref in faulted.keys() - selected]
    shortest = min(map(repr, missed), key=len, default=None)
    assert shortest is None, f"{len(missed)} were left out, such as {shortest}"
    return selected, set(faulted)


async def test_a_full_pass_selects_all_that_the_rules_fault_and_no_ordinary_payment(open_site):
    site, made = await generated_site(open_site, 1, PAYMENTS)
    stated = {(source, each.kind) for rows in made.rows.values() for source, each in rows}
    assert stated == {(source, kind) for source in CONNECTION_SOURCES for kind in RowKind}
    async with snapshot(site.runtime, site.runtime.connection("shop"), full=True) as whole:
        for sources in ([A, B], [A], [B], []):
            coverage = {source: whole.rules.coverage[source] for source in sources}
            taken = replace(whole, rules=replace(whole.rules, coverage=coverage))
            await taken.db.execute("CLOSE ALL; DROP TABLE differing")
            await comparison.find_differing(taken.db, "shop", sources, few=False)
            selected, faulted = await selected_and_faulted(taken, made)
            assert len(faulted) > PAYMENTS // 20
            assert len(made.ordinary) > PAYMENTS // 20
            assert not selected & made.ordinary


async def test_so_does_a_pass_over_what_has_changed(open_site):
    site, made = await generated_site(open_site, 2, PAYMENTS // 3)
    shop, random = site.runtime.connection("shop"), made.random
    # Enough payments that agree for the changed ones to be looked up one by one.
    await site.pool.execute("SELECT setval('payments_id_seq', $1)", 10 * PAYMENTS)
    await recording.record(site.runtime, shop, [], full=True, reachable=True, complete=True)
    refs = list(made.facts)
    await book(site, {ref: [made.any_fact()] for ref in random.sample(refs, 150)})
    rows = [made.keyed(ref, *made.any_row()) for ref in random.sample(refs, 150)]
    for ref in random.sample([ref for ref in refs if made.rows[ref]], 300):
        source, restated = random.choice(made.rows[ref])
        made.alter(restated)
        restated.payment_ref = random.choice((ref, None, random.choice(refs)))
        rows.append((source, restated))
    await load(site, rows)
    async with snapshot(site.runtime, shop, full=False) as taken:
        candidates = await taken.db.fetchval("SELECT count(*) FROM candidates")
        taken.rules = replace(taken.rules, now=taken.rules.now + 30 * DAY)
        _, faulted = await selected_and_faulted(taken, made)
    assert len(refs) // 4 < len(faulted) <= candidates < len(refs)


async def test_a_run_selects_all_whose_days_differ_and_its_final_judgements_stay_true(open_site):
    site, made = await generated_site(open_site, 3, PAYMENTS // 4)
    shop = site.runtime.connection("shop")
    async with snapshot(site.runtime, shop, full=True, for_run=True) as taken:
        selected, faulted = await selected_and_faulted(taken, made)

        async def judged(**changes):
            changed = replace(taken, rules=replace(taken.rules, **changes))
            return {each.ref: each async for page in changed.examined() for each in page}

        with_items = {ref for ref, each in (await judged()).items() if each.items}
        assert with_items - faulted
        assert with_items <= selected
        assert not selected & made.ordinary

        def covering(start, end):
            return dict.fromkeys((A, B), Coverage.of([Period("", utc(start), utc(end))]))

        early = await judged(now=OLD + 2 * DAY, coverage=covering(OLD - HOUR, OLD + 2 * HOUR))
        late = await judged(now=NOW + 90 * DAY, coverage=covering(0, NOW + 90 * DAY))
    moved = {
        ref
        for ref, each in early.items()
        if (each.judgement, each.items) != (late[ref].judgement, late[ref].items)
    }
    final = {ref for ref in faulted if early[ref].is_final}
    assert min(len(moved), len(final)) > 50
    assert not moved & final


@pytest.mark.parametrize(
    ("record", "ours", "theirs"), [("Refunded", 0, 300), ("Settled", 1000, 2000)]
)
async def test_an_adyen_row_whose_first_stage_is_absent_holds_its_payment(
    open_site, record, ours, theirs
):
    adyen = AdyenAccount()
    ref = adyen.pay(1000, "EUR", at=OLD)
    adyen.settle(until=NOW)
    site = await traffic.open_shop(open_site, adyen, worker=True)
    await traffic.load(site, adyen_reports.payment_accounting(adyen))
    await traffic.load(site, adyen_reports.settlement_details(adyen))
    assert (await site.reconcile())["findings"] == []
    lone = {
        "Merchant Account": adyen.profile.merchant_account,
        "Psp Reference": ref,
        "Booking Date": f"{utc(OLD + 3 * DAY):%F %T}",
        "TimeZone": "UTC",
        "Record Type": record,
        "Modification Psp Reference": "8816000000000001",
        "Payment Currency": "EUR",
        "Captured (PC)": "3.00" if record == "Refunded" else "-10.00",
    }
    await traffic.load(site, traffic.neutral_file([lone]))
    for options in ([], ["--full"]):
        report = await site.reconcile(*options)
        held = [(f["ours"], f["theirs"]) for f in report["findings"] if f["holds"]]
        assert (report["verdict"], report["blocked"], held) == ("MISMATCH", [ref], [(ours, theirs)])


async def test_no_two_currencies_are_compared_as_the_same_number(open_site):
    site = await open_site(worker=False)
    codes = ["".join(letters) for letters in product(ascii_uppercase, repeat=3)]
    query = f"SELECT count(DISTINCT {prefilter._code('code')}) FROM unnest($1::text[]) code"
    assert await site.pool.fetchval(query, codes) == len(codes)
