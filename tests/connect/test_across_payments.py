"""Money that belongs to no one charge: a group's transfers, and debits of a seller's account."""

from services.settlement.batches import settle_now
from simulator import DAY, Connect
from tests.connect.support import ANN, BOB, breaks, held, in_all, open_platform, proved, run, sale
from tests.support.stopped_clock import OLD
from tests.support.traffic import day, load, tell


async def test_charges_that_share_a_group_share_its_transfers(open_site, platform):
    site = await open_platform(open_site, platform)
    sale(platform, 5000, group="cart")
    second = sale(platform, 5000, group="cart", at=OLD + 1)
    for amount in (6000, 4000):
        platform.pay(amount, "USD", at=OLD, terms=Connect(group="ride"))
    platform.transfer(ANN, 4500, "USD", at=OLD + 2, group="cart")
    platform.transfer(BOB, 9000, "USD", at=OLD + 2, group="ride")
    assert {ref: f["delta"] for ref, f in (await proved(site, platform)).items()} == {second: -4500}
    assert (await site.json("gate", "check", second))["amount"] == 4500
    platform.transfer(ANN, 4500, "USD", at=OLD + 3, group="cart")
    await tell(site, platform)
    assert (await site.json("gate", "check", second, exits=(1,)))["amount"] == 0
    assert await proved(site, platform) == {}
    assert await held(site, "merchant_payable") == {}
    assert await in_all(site, "fee_revenue") == {"USD": -2000}
    assert await in_all(site, "processor_transfers") == {}
    assert (await site.json("replay"))["ok"]


async def test_a_shared_group_is_paid_in_the_settlement_currency(open_site, platform):
    site = await open_platform(open_site, platform)
    for amount in (6000, 4000):
        sale(platform, amount, group="cart", currency="GBP")
    sent = sum(round(row.amount * 0.9) for row in platform.rows)
    platform.transfer(ANN, sent, next(iter(platform.rows)).currency, at=OLD + 1, group="cart")
    assert await proved(site, platform) == {}
    assert await held(site, "merchant_payable") == await in_all(site, "processor_transfers") == {}
    assert await in_all(site, "fee_revenue") == {"GBP": -1000}


async def test_a_group_with_no_charge_pays_each_of_its_sellers(open_site, platform):
    site = await open_platform(open_site, platform)
    await site.json("merchants", "update", ANN, "--paid-by", "us", "--paid-from", day(OLD - DAY))
    sale(platform, 10_000)
    sale(platform, 3000, BOB)
    platform.transfer(BOB, 3000, "USD", at=OLD + 1, group="friday")
    platform.transfer(ANN, 8000, "USD", at=OLD + 2, group="friday")
    assert await proved(site, platform) == {}
    assert await held(site, "merchant_payable") == {(ANN, "USD"): -1000}
    async with site.pool.acquire() as db, db.transaction():
        (batch,) = await settle_now(db, site.runtime.settings, ANN, site.runtime.now(), "test")
    assert (await site.json("settlements", "show", batch))["net"] == 1000


def debit_report(number, amount):
    return (
        "balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,source_id,"
        f"payment_method_type,connected_account_id\ntxn_d{number},{day(OLD + 2 * DAY)} 12:00:00,"
        f"usd,{amount},0.00,{amount},charge,py_d{number},stripe_account,{ANN}\n"
    ).encode()


async def test_a_debit_pays_back_what_its_seller_owes_and_is_otherwise_revenue(open_site, platform):
    site = await open_platform(open_site, platform)
    ref = platform.pay(10_000, "USD", at=OLD, terms=Connect(ANN, amount=9000))
    platform.refund(ref, at=OLD + DAY)
    await load(site, debit_report(1, "60.00"))
    assert {k: f["delta"] for k, f in (await proved(site, platform)).items()} == {ref: 3000}
    assert await held(site, "merchant_payable") == {(ANN, "USD"): 3000}
    await load(site, debit_report(2, "35.00"))
    for _ in range(2):
        assert breaks(await run(site)) == []
        assert await in_all(site, "fee_revenue") == {"USD": -500}
    assert await held(site, "merchant_payable") == await in_all(site, "processor_transfers") == {}
    assert list(await site.positions()) == [ref]
    assert "paid back" in (await site.json("splits", "show", ref))[0]["detail"]


async def test_a_day_whose_movements_all_pair_is_not_compared_again(open_site, platform):
    site = await open_platform(open_site, platform)
    ref = sale(platform, 1000)
    platform.reverse_transfer(platform.transfer(ANN, 700, "USD", at=OLD, source=ref), at=OLD + 1)
    platform.transfer(ANN, 900, "USD", at=OLD + 2, source=ref)
    assert await proved(site, platform) == {}
    assert await site.pool.fetchval("SELECT count(*) FROM transfer_entry_ranges") > 0
    assert await site.pool.fetch("SELECT day FROM unproved_transfer_days") == []


async def test_a_transfers_own_event_does_not_prove_it(open_site, platform):
    site = await open_platform(open_site, platform)
    ref = sale(platform, 10_000)
    platform.transfer(ANN, 9000, "USD", at=OLD + 1, source=ref)
    await tell(site, platform)
    (row,) = (row for row in platform.rows if row.type == "transfer")
    row.id, row.amount, row.net = "txn_other", 0, 0
    assert (await proved(site, platform))[ref]["kind"] == "missing_remotely"
