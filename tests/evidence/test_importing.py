"""Importing reports: whole or not at all, each row once, and by themselves where announced."""

import pytest

from simulator import DAY, AdyenAccount, Period, StripeAccount, traffic
from simulator.adyen import reports as adyen_reports
from simulator.stripe import reports
from tests.connect.support import run
from tests.support.site import connection
from tests.support.stopped_clock import NOW, OLD
from tests.support.traffic import (
    Processor,
    assert_funds_agree,
    day,
    found,
    keyed_shop,
    load,
    neutral_file,
    open_shop,
    outcomes,
    receiver,
    row,
    sale,
    tell,
)


def busy(account, payments=40):
    traffic.generate(account, payments, now=NOW, without=["thin"])
    return account


async def test_one_bad_row_in_one_file_imports_nothing(open_site):
    _, site = await Processor.open(open_site, worker=False)
    good = site.file("good.csv", neutral_file([row("fee", "", -100)]))
    rows = [row("tax", "", -5), {**row("capture", "p1", 100), "amount": "1O0"}]
    result = await site.run("import", good, site.file("bad.csv", neutral_file(rows)))
    assert result.exit_code == 2
    assert all(word in result.output for word in ("bad.csv", "3", "amount"))
    assert await site.balances() == {}
    assert (await site.json("import", good))[0]["new"] == 1


@pytest.mark.parametrize(
    ("provider", "report"),
    [(StripeAccount, reports.balance_history), (AdyenAccount, adyen_reports.settlement_details)],
)
async def test_repeated_and_overlapping_files_count_once(open_site, provider, report):
    account = busy(provider())
    site = await open_shop(open_site, account)
    for period in (Period(0, NOW - 10 * DAY), Period(NOW - 20 * DAY, NOW + 1)):
        await load(site, report(account, period))
    balances = await site.balances()
    again = await load(site, report(account))
    assert (again["new"], again["restated"]) == (0, 0)
    assert await site.balances() == balances


async def test_stripes_three_reports_state_the_same_rows(open_site):
    stripe = busy(StripeAccount())
    site = await open_shop(open_site, stripe, worker=True)
    for report in (reports.payout_reconciliation, reports.balance_history, reports.balance_change):
        assert (await load(site, report(stripe)))["restated"] == 0
    assert (await site.reconcile())["blocked"] == []


async def test_a_corrected_file_books_the_difference_and_closes_the_finding(open_site):
    processor, site = await Processor.open(open_site)
    await processor.tell("succeeded", "p1", 1000)
    await processor.settles(row("capture", "p1", 1001, fee=30))
    assert found(await site.reconcile()) == {("p1", "fee_gross_net")}
    assert (await processor.settles(row("capture", "p1", 1000, fee=25)))["restated"] == 1
    assert (await site.reconcile())["findings"] == []
    assert (await site.balances())["processor_fees", "EUR"] == 25


async def test_a_corrected_day_is_compared_and_moves_the_rows_fee(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.tell("succeeded", "p1", 1000)
    await processor.lists(*sale("p1", 1000))
    fees = """SELECT effective_on::text, sum(amount)
              FROM entries JOIN journals j ON j.id = journal_id
              WHERE account_id IN (SELECT id FROM accounts WHERE name = 'processor_fees')
              GROUP BY 1 HAVING sum(amount) <> 0"""
    early = OLD - 7 * DAY
    for at, restated, verdict in ((OLD, 0, "OK"), (early, 1, "MISMATCH"), (OLD, 1, "OK")):
        imported = await processor.settles(row("capture", "p1", 1000, at, fee=25))
        assert (imported["restated"], (await run(site))["verdict"]) == (restated, verdict)
        assert dict(await site.pool.fetch(fees)) == {day(at): 25}
    same_day = row("capture", "p1", 1000, OLD - OLD % DAY + 1, fee=25)
    assert (await processor.settles(same_day))["restated"] == 0


async def test_the_ledger_follows_days_that_are_corrected_and_then_put_back(open_site):
    processor, site = await Processor.open(open_site, worker=False, books_from=day(OLD - 3 * DAY))
    await processor.tell("succeeded", "p1", 7000)
    await processor.tell("succeeded", "p2", 9000)
    for name, amount, days in (("r1", 200, 1), ("r2", 300, 3)):
        await processor.tell("refunded", "p2", amount, OLD + days * DAY, movement_id=name)
    await site.settle()
    by_day = """SELECT effective_on::text, sum(amount)
                FROM entries JOIN journals j ON j.id = journal_id
                WHERE account_id IN (SELECT id FROM accounts WHERE name = 'merchant_payable')
                GROUP BY 1 HAVING sum(amount) <> 0"""
    right = {day(OLD): -16_000, day(OLD + DAY): 200, day(OLD + 3 * DAY): 300}
    swapped = {day(OLD): -9000, day(OLD + DAY): 300, day(OLD + 3 * DAY): 200}
    for sold, first, second, booked in ((0, 1, 3, right), (-6, 3, 1, swapped), (0, 1, 3, right)):
        rows = [*sale("p1", 7000, OLD + sold * DAY), *sale("p2", 9000)]
        for name, amount, days in (("r1", 200, first), ("r2", 300, second)):
            rows.append(row("refund", "p2", -amount, OLD + days * DAY, id=name, movement_id=name))
        await processor.lists(*rows)
        await processor.settles(*(each for each in rows if each["type"] != "authorization"))
        assert (await run(site))["findings"] == []
        assert dict(await site.pool.fetch(by_day)) == booked
    assert (await site.run("replay")).exit_code == 0


async def test_with_no_list_a_corrected_row_gives_back_the_events_day(open_site):
    processor, site = await Processor.open(open_site, worker=False, books_from=day(OLD - 3 * DAY))
    await processor.tell("succeeded", "p1", 7000)
    await site.settle()
    days = """SELECT effective_on::text FROM entries JOIN journals j ON j.id = journal_id
              WHERE account_id IN (SELECT id FROM accounts WHERE name = 'merchant_payable')
              GROUP BY 1 HAVING sum(amount) = -7000"""
    # The first is before the books begin, so they lack a row for the payment.
    for settled, booked, findings in ((-6, 0, 1), (-2, -2, 0), (1, 0, 0)):
        await processor.settles(row("capture", "p1", 7000, OLD + settled * DAY))
        assert len((await run(site))["findings"]) == findings
        assert await site.pool.fetchval(days) == day(OLD + booked * DAY)


async def test_a_row_that_names_its_payment_by_an_alias_is_not_restated_by_itself(open_site):
    stripe = StripeAccount()
    stripe.pay(1000, "EUR", at=OLD)
    site = await open_shop(open_site, stripe)
    charge = await site.pool.fetchval("SELECT alias FROM aliases WHERE alias ^@ 'ch_'")
    content = neutral_file([row("capture", charge, 1000)], without=("fee", "net"))
    for new in (1, 0):
        imported = await load(site, content, "--connection", "shop")
        assert (imported["new"], imported["restated"]) == (new, 0)
        await run(site)


async def test_a_corrected_file_moves_a_row_to_another_payment_and_account(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    for payment in ("p1", "p2"):
        await processor.tell("succeeded", payment, 1000)
    await processor.tell("refunded", "p2", 300, movement_id="r1")
    captures = [row("capture", payment, 1000) for payment in ("p1", "p2")]
    refunds = [row("refund", each, -300, id="r", movement_id="r1") for each in ("p1", "p2")]
    await processor.settles(*captures, refunds[0])
    assert ("p1", "amount_mismatch") in found(await run(site))
    assert (await processor.settles(*captures, refunds[1]))["restated"] == 1
    assert (await run(site))["findings"] == []
    for account in ("east", "west"):
        await processor.settles(row("fee", "", -70, account=account))
    query = "SELECT scope, balance FROM accounts WHERE name = 'processor_fees' AND balance <> 0"
    assert dict(await site.pool.fetch(query)) == {"shop/west": 70}


async def test_a_corrected_adyen_batch_replaces_its_fee_and_its_payout(open_site):
    adyen = AdyenAccount()
    adyen.pay(10_000, "EUR", at=OLD)
    adyen.settle(until=NOW)
    site = await open_shop(open_site, adyen)
    await load(site, adyen_reports.settlement_details(adyen))
    lines = {line.type: line for line in adyen.batches[0].lines}
    lines["Fee"].net -= 5
    lines["MerchantPayout"].net += 5
    await load(site, adyen_reports.settlement_details(adyen))
    await assert_funds_agree(site, adyen)


async def test_a_payout_that_its_rows_do_not_add_up_to_is_a_finding_until_they_do(open_site):
    processor, site = await Processor.open(open_site)
    rows = [row("topup", "", 900, payout_id="po1"), row("payout", "", -1000, payout_id="po1")]
    assert "po1" in (await processor.settles(*rows))["problems"][0]
    (finding,) = (await site.reconcile())["findings"]
    assert (finding["kind"], abs(finding["delta"])) == ("source_gap", 100)
    await processor.settles(*rows, row("adjustment", "", 100, payout_id="po1"))
    assert (await site.reconcile())["findings"] == []


async def test_a_report_of_another_provider_is_refused(open_site):
    site = await open_shop(open_site, StripeAccount())
    path = site.file("b.csv", adyen_reports.settlement_details(busy(AdyenAccount(), 5)))
    for options in ((), ("--connection", "shop")):
        result = await site.run("import", path, *options)
        assert (result.exit_code, "adyen" in result.output) == (2, True)


async def test_announced_reports_are_downloaded(open_site):
    adyen = AdyenAccount()
    async with keyed_shop(open_site, adyen) as (site, _):
        ref = adyen.pay(10_000, "EUR", at=NOW - 6 * DAY)
        adyen.settle(until=NOW)
        await tell(site, adyen)
        await assert_funds_agree(site, adyen)
        assert set(await outcomes(site)) == {("applied", None)}
        report = await site.reconcile()
        assert (report["verdict"], report["findings"]) == ("OK", [])
        assert (await site.json("gate", "check", ref))["allowed"]


async def test_a_report_address_off_the_allowlist_is_never_called(open_site):
    adyen = AdyenAccount()
    async with keyed_shop(open_site, adyen) as (site, _), receiver() as (elsewhere, requests):
        adyen.profile.reports_url = elsewhere
        adyen.book("MiscCosts", -100, "EUR", at=OLD)
        adyen.pay_out(at=OLD)
        await tell(site, adyen)
        assert await outcomes(site) == {("dead", "fetch_refused"): 1}
        assert requests == []


async def test_a_report_of_another_merchant_account_is_refused(open_site):
    site = await open_shop(open_site, AdyenAccount(), merchant_accounts=["OurAccount"])
    theirs = adyen_reports.settlement_details(busy(AdyenAccount()), Period(0, NOW))
    result = await site.run("import", site.file("theirs.csv", theirs))
    assert result.exit_code == 2
    assert "no account of shop" in result.output
    assert await site.balances() == {}


async def test_a_file_goes_into_one_connection_only(open_site):
    adyen = busy(AdyenAccount())
    site = await open_site(connection("first", adyen) + connection("second", adyen))
    report = site.file("b.csv", adyen_reports.settlement_details(adyen))
    await site.json("import", report, "--connection", "first")
    result = await site.run("import", report, "--connection", "second")
    assert result.exit_code == 2
    assert "already in the books of first" in result.output


async def test_a_batch_that_passes_over_an_overdue_payment_shows_it_unsettled(open_site):
    adyen = AdyenAccount()
    _, missed, _ = (adyen.pay(1000 + index, "EUR", at=OLD) for index in range(3))
    adyen.settle(until=OLD + 4 * DAY)
    site = await open_shop(open_site, adyen, worker=True)
    await tell(site, adyen)
    lines = adyen_reports.settlement_details(adyen).decode().splitlines()
    await load(site, "\n".join(line for line in lines if missed not in line))
    assert (missed, "unsettled_past_sla") in found(await site.reconcile())
