"""An entry counts once across formats, intraday reports, corrections and an upgrade."""

import pytest

from db.postgres.migrate import scripts
from domain.evidence.files import ReadOptions
from services.evidence.files import import_any
from simulator import DAY as ONE_DAY, StripeAccount
from simulator.bank import IBAN, Bank
from simulator.stripe import reports as stripe_reports
from tests.bank.test_formats import FILES
from tests.bank.test_matching import BY, assert_found, findings, in_bank, payout
from tests.support.bank_files import (
    bai2,
    camt,
    detail,
    entry,
    intraday,
    mt940,
    mt942,
    ofx,
    ofx_entry,
    statement,
)
from tests.support.traffic import NOW, OLD, Processor, day, load, open_shop

DAY, NEXT, THIRD = "2024-03-04", "2024-03-05", "2024-03-06"
PLAIN = entry(100, DAY)
A, B = (entry(100, DAY, detail(100, reference=name)) for name in "AB")
F1 = ofx_entry(100, NEXT, "F1")
EREF, SUFFIXED = (
    [(FILES / f"mt940-{name}{end}").read_text() for end in (".sta", "-same-day.camt053.xml")]
    for name in ("eref-marker", "iban-plus-currency")
)


def page(number, opening):
    return mt940(DAY, opening, 100).replace(":28C:1", f":28C:1/{number}")


def correcting(action):
    return ofx_entry(90, THIRD, "F2", more=f"<CORRECTFITID>F1<CORRECTACTION>{action}")


CASES = {
    "a marker for a reference": (EREF, [-8025]),
    "a currency after the IBAN": (SUFFIXED, [125000]),
    "a download that dates an entry a day later": (
        [(FILES / name).read_text() for name in ("bai2-prior-day.bai", "ofx2-xml.ofx")],
        [-8025, 125000],
    ),
    "a local number for the IBAN": (
        [
            mt940(DAY, 0, 100).replace(IBAN, f"{IBAN[4:12]}/{int(IBAN[12:])}"),
            camt(statement(DAY, 0, A)),
        ],
        [100],
    ),
    "a customer's reference that is no end-to-end id": (
        [mt940(DAY, 0, 100).replace("NONREF", "CHEQUE 7"), camt(statement(DAY, 0, A))],
        [100],
    ),
    "only a value date": (
        [mt940(DAY, 0, 100).replace(":61:240304", ":61:240301"), camt(statement(DAY, 0, PLAIN))],
        [100],
    ),
    "a page of a whole": ([page(2, 100), camt(statement(DAY, 0, PLAIN, PLAIN, PLAIN))], [100] * 3),
    "intraday reports, and their statement": (
        [intraday("1", A, entry(7, DAY, status="PDNG")), mt942(DAY, 100), mt940(DAY, 0, 100, 7)],
        [7, 100],
    ),
    "two ids in intraday reports": ([intraday("1", A), intraday("2", B)], [100, 100]),
    "an intraday entry that was never booked": ([mt942(DAY, 100, 5), mt940(DAY, 0, 5)], [5]),
    "one that was booked the next day": (
        [mt942(DAY, 100), mt940(DAY, 0), mt940(NEXT, 0, 100)],
        [100],
    ),
    "one of a day that has no statement yet": ([mt942(NEXT, 100), mt940(DAY, 0, 100)], [100, 100]),
    "BAI2 of the same day, and of the day before": (
        [bai2(DAY, 0, 100, 3, modifier=3, text="memo"), bai2(DAY, 0, 100, 5)],
        [5, 100],
    ),
    "a corrected BAI2": ([bai2(DAY, 0, 100, 5), bai2(DAY, 0, 90, 5, status=3)], [5, 90]),
    "OFX and BAI2": ([ofx(DAY, THIRD, F1), bai2(NEXT, 0, 100)], [100]),
    "OFX downloads that overlap": (
        [ofx(DAY, NEXT, F1), ofx(NEXT, THIRD, F1, ofx_entry(100, NEXT, "F2"))],
        [100, 100],
    ),
    "that meet within a day": (
        [ofx(DAY, NEXT, F1), ofx(NEXT, THIRD, ofx_entry(100, NEXT, "F2"), opening=100)],
        [100, 100],
    ),
    "that are numbered afresh": (
        [ofx(DAY, NEXT, F1), ofx(DAY, THIRD, ofx_entry(100, NEXT, "F9"))],
        [100],
    ),
    "that move an entry": (
        [ofx(DAY, NEXT, F1), ofx(DAY, "2024-03-07", ofx_entry(100, THIRD, "F1"))],
        [100],
    ),
    "that use an id again": (
        [ofx(DAY, NEXT, F1), ofx(NEXT, THIRD, ofx_entry(100, THIRD, "F1"), opening=100)],
        [100, 100],
    ),
    "that replace one": ([ofx(DAY, NEXT, F1), ofx(THIRD, THIRD, correcting("REPLACE"))], [90]),
    "that delete one": ([ofx(DAY, NEXT, F1), ofx(THIRD, THIRD, correcting("DELETE"))], []),
}


async def add(site, *contents):
    for content in contents:
        await import_any(site.runtime, [site.file("file", content)], ReadOptions(), actor="test")
    return await site.pool.fetch("SELECT * FROM bank_lines ORDER BY amount")


@pytest.mark.parametrize("is_large", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_each_entry_counts_once_in_every_order(open_site, monkeypatch, is_large):
    if is_large:  # its lines are stored before its end is known
        monkeypatch.setattr("services.bank.importing._ITEMS_AT_ONCE", 1)
    site = await open_site(worker=False)
    for name, (contents, expected) in CASES.items():
        for order in (contents, contents[::-1]):
            await site.pool.execute("DELETE FROM bank_lines; DELETE FROM bank_statements")
            assert [line["amount"] for line in await add(site, *order)] == expected, (name, order)
        assert [line["amount"] for line in await add(site, *order)] == expected, (name, "again")
        assert await site.pool.fetchval("SELECT count(DISTINCT account) FROM bank_statements") == 1


async def test_a_matched_intraday_line_waits_for_its_statement(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.settles(payout("late", 500), payout("never", 700))
    today, tomorrow = day(OLD), day(OLD + ONE_DAY)
    await add(site, mt942(today, 500, 700))
    assert await in_bank(site) == (1200, 0)
    await add(site, mt940(today, 0))
    await assert_found(site, "unmatch it from payout late", "unmatch it from payout never")
    late, _ = await add(site, mt940(tomorrow, 0, 500))
    assert (late["payout"], str(late["booked_on"])) == ("late", tomorrow)
    await assert_found(site, "unmatch it from payout never")
    await site.json("bank", "unmatch", 2, "never", *BY)
    await assert_found(site)
    assert (len(await add(site)), await in_bank(site)) == (1, (500, 700))

    await add(site, (FILES / "pain002-file-rejected-no-id.xml").read_text())
    await assert_found(site, "did not say which: RJCT FF01")


async def test_stripes_payouts_reach_a_us_bank(open_site, tmp_path):
    account, simulated = StripeAccount(), Bank(tmp_path / "out", tmp_path / "in")
    for days in range(3):
        account.pay(10_000 + 100 * days, "USD", at=OLD + 3 * days * ONE_DAY)
    account.settle(until=NOW - ONE_DAY)
    site = await open_shop(open_site, account)
    await load(site, stripe_reports.balance_change(account))
    first, *rest = arrived = simulated.receive_payouts(account, until=NOW)
    entries = [ofx_entry(each.amount, day(each.at), each.at, "STRIPE TRANSFER") for each in rest]
    await add(site, ofx(day(OLD - ONE_DAY), day(NOW), *entries))
    (missing,) = await findings(site)
    assert (missing["kind"], missing["ours"]) == ("bank_mismatch", first.amount)
    await add(site, bai2(day(first.at), 0, first.amount, text="STRIPE TRANSFER ST-A1B2"))
    await assert_found(site)
    paid_out = account.funds()["USD"].paid_out
    assert (await site.balances())["bank", "USD"] == paid_out == sum(e.amount for e in arrived)


AS_THE_RELEASE_STORED_THEM = """
    ALTER TABLE bank_lines DROP has_loose_reference, DROP standing;
    ALTER TABLE bank_statements DROP is_provisional;
    UPDATE bank_statements SET account = replace(account, 'MISREAD', 'NL30INGB0000033333EUR'),
        said = replace(said::text, 'MISREAD', 'NL30INGB0000033333EUR')::jsonb
               - '{format,is_intraday,is_correction,withdraws,fault}'::text[];
    UPDATE bank_lines SET reference = 'EREF' WHERE reference = 'MISREAD';
    UPDATE bank_lines SET text = replace(text, 'MISREAD', 'PAYOUT-2026-0042')"""


async def test_lines_that_were_misread_count_once_after_the_upgrade(open_site):
    misread = [
        EREF[0].replace("PAYOUT-2026-0042", "MISREAD"),
        SUFFIXED[0].replace("NL30INGB0000033333EUR", "MISREAD"),
    ]
    site = await open_site(worker=False)
    for was_doubled in (False, True):
        await site.pool.execute("DELETE FROM bank_lines; DELETE FROM bank_statements")
        await add(site, *misread)
        if was_doubled:
            await site.pool.execute("UPDATE bank_statements SET account = account || ' apart'")
            assert len(await add(site, EREF[1], SUFFIXED[1])) == 4
            await site.pool.execute("UPDATE bank_statements SET account = said ->> 'account'")
        await site.pool.execute(AS_THE_RELEASE_STORED_THEM + ";" + scripts()[49])
        await site.pool.expire_connections()
        for contents in ((), EREF + SUFFIXED):
            found = [(line["amount"], line["reference"]) for line in await add(site, *contents)]
            assert found == [(-8025, "PAYOUT-2026-0042"), (125000, "")]
        assert await site.pool.fetchval("SELECT count(*) FROM bank_statements") == 4
