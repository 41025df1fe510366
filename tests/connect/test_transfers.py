"""A platform that makes its own transfers: the gate, our batches, and what a run finds."""

from services.settlement.batches import settle_now
from simulator import DAY, HOUR, Connect, Server, faults
from tests.connect.support import ANN, BOB, breaks, held, in_all, open_platform, proved, run, sale
from tests.support.console import Client
from tests.support.stopped_clock import OLD
from tests.support.traffic import day, tell


async def test_the_gate_says_whether_a_transfer_may_go_and_how_much(open_site, platform):
    site = await open_platform(open_site, platform)
    key = (await site.json("keys", "create", "--role", "viewer"))["key"]

    async def gate(ref, **query):
        headers = {"Authorization": f"Bearer {key}"}
        async with site.http.get(f"/v1/gate/{ref}", params=query, headers=headers) as response:
            answer = await response.json()
        assert answer["allowed"] == (answer["reason"] is None)
        return answer["reason"], answer["amount"]

    ref = sale(platform, 20_000, group="order 1")
    automatic = platform.pay(5000, "USD", at=OLD, terms=Connect(ANN, fee=500))
    await tell(site, platform)
    assert await gate(ref) == ("not_proven", 0)
    (late,) = (await proved(site, platform)).values()
    assert (late["delta"], late["holds"]) == (-18_000, False)
    assert await gate(ref) == (None, 18_000)
    assert await gate(ref, amount=18_001) == ("more_than_due", 18_000)
    assert await gate(automatic) == ("paid_by_provider", 0)
    assert "180.00 USD to acct_ann" in (await site.run("gate", "check", ref)).output

    platform.transfer(ANN, 8000, "USD", at=OLD + 1, source=ref)
    await tell(site, platform)
    assert await gate(ref) == (None, 10_000)
    platform.transfer(ANN, 10_000, "USD", at=OLD + 2, group="order 1")
    await tell(site, platform)
    assert await gate(ref) == ("paid_by_provider", 0)
    again = platform.transfer(ANN, 10_000, "USD", at=OLD + 3, group="order 1")
    await tell(site, platform)
    assert await gate(ref) == ("held", 0)
    platform.reverse_transfer(again, at=OLD + DAY)
    assert await proved(site, platform) == {}


async def test_a_double_transfer_is_a_break_even_where_no_terms_say_what_is_due(
    open_site, platform
):
    site = await open_platform(open_site, platform)
    await site.json("merchants", "add", "bob", "--account", BOB)
    ref = sale(platform, 20_000, "bob", group="order 1")
    for at in (OLD + 1, OLD + 2):
        platform.transfer(BOB, 15_000, "USD", at=at, group="order 1")
    found = (await proved(site, platform))[ref]
    assert (found["kind"], found["delta"], found["holds"]) == ("split_mismatch", 15_000, True)
    assert "sent twice, so we are 150.00 USD out of pocket" in found["detail"]
    assert await held(site, "merchant_payable") == {("bob", "USD"): 15_000}
    (split,) = await site.json("splits", "show", ref)
    assert [(leg["account"], leg["amount"]) for leg in split["booked"]] == [(BOB, 30_000)]
    page = await (await Client.signed_in(site, "viewer")).get(f"/payment?connection=shop&ref={ref}")
    assert "sent twice" in page
    assert "The gate is closed" in page


async def test_what_stripe_transfers_enters_no_batch_of_ours(open_site, platform):
    site = await open_platform(open_site, platform)
    await site.json("merchants", "update", ANN, "--paid-by", "us", "--paid-from", day(OLD - DAY))
    linked, _, ours = (sale(platform, amount) for amount in (10_000, 2000, 500))
    platform.transfer(ANN, 9000, "USD", at=OLD + 1, source=linked)
    platform.transfer(ANN, 1800, "USD", at=OLD + 2)
    assert await proved(site, platform) == {}
    async with site.pool.acquire() as db, db.transaction():
        (batch,) = await settle_now(db, site.runtime.settings, ANN, site.clock(), "test")
    assert (await site.json("settlements", "show", batch))["net"] == 450
    assert (await site.json("gate", "check", ours, exits=(1,)))["reason"] == "paid_by_us"


async def test_transfers_that_name_no_charge_pay_the_oldest_and_no_more(open_site, platform):
    site = await open_platform(open_site, platform)
    _, later = sale(platform, 10_000), sale(platform, 5000, at=OLD + HOUR)
    platform.transfer(ANN, 10_000, "USD", at=OLD + DAY)
    assert {k: f["delta"] for k, f in (await proved(site, platform)).items()} == {later: -3500}
    assert (await site.json("gate", "check", later))["amount"] == 3500
    platform.transfer(ANN, 4000, "USD", at=OLD + 2 * DAY)
    assert {k: f["delta"] for k, f in (await proved(site, platform)).items()} == {ANN: 500}
    assert await held(site, "merchant_payable") == {(ANN, "USD"): 500}
    assert len(await site.positions()) == 2


async def test_a_cart_of_two_sellers_shows_what_each_owes_back(open_site, platform):
    site = await open_platform(open_site, platform)
    ref = platform.pay(10_000, "USD", at=OLD, terms=Connect(group="cart"))
    platform.transfer(ANN, 6000, "USD", at=OLD + 1, source=ref)
    platform.transfer(BOB, 3000, "USD", at=OLD + 2, source=ref)
    assert await proved(site, platform) == {}
    assert await in_all(site, "fee_revenue") == {"USD": -1000}
    legs = (f"seller:{ANN}:60.00", f"seller:{BOB}:25.00", "commission:platform:15.00")
    await site.json("splits", "expect", ref, "USD", *legs)
    assert (await proved(site, platform))[ref]["delta"] == 500
    assert await held(site, "merchant_payable") == {(BOB, "USD"): 500}
    assert await in_all(site, "fee_revenue") == {"USD": -1500}
    platform.refund(ref, at=OLD + DAY)
    assert (await proved(site, platform))[ref]["delta"] == 9000
    assert await held(site, "merchant_payable") == {(ANN, "USD"): 6000, (BOB, "USD"): 3000}
    assert await in_all(site, "fee_revenue") == {}


async def test_a_lost_event_is_found_by_its_row_and_healed(open_site, platform):
    async with Server(platform) as base_url:
        site = await open_platform(open_site, platform, base_url)
        ref = sale(platform, 10_000, group="order 1")
        platform.transfer(ANN, 9000, "USD", at=OLD + 1, source=ref)
        with faults.webhooks_lost(platform):
            unheard = platform.transfer(ANN, 9000, "USD", at=OLD + 2, group="order 1")
        await tell(site, platform)
        found = [(f["provider_ref"], f["kind"]) for f in breaks(await run(site))]
        assert found == [(unheard, "missing_locally")]
        assert (await site.json("heal", unheard))["healed"] == 1
        (twice,) = breaks(await run(site))
    assert (twice["provider_ref"], twice["delta"]) == (ref, 9000)


async def test_two_lost_events_of_one_day_do_not_cancel_out(open_site, platform):
    site = await open_platform(open_site, platform)
    first = platform.transfer(ANN, 900, "USD", at=OLD, source=sale(platform, 1000))
    platform.transfer(ANN, 450, "USD", at=OLD + DAY, source=sale(platform, 500))
    assert await proved(site, platform) == {}  # so the day must be compared again
    with faults.webhooks_lost(platform):
        platform.reverse_transfer(first, at=OLD + DAY)
        second = platform.transfer(BOB, 900, "USD", at=OLD + DAY)
    found = await proved(site, platform)
    assert {ref: each["kind"] for ref, each in found.items()} == dict.fromkeys(
        (first, second), "missing_locally"
    )


async def test_a_transfer_that_stripe_never_made_is_found(open_site, platform):
    site = await open_platform(open_site, platform)
    ref = platform.pay(10_000, "USD", at=OLD, terms=Connect(ANN, amount=9000))
    platform.webhooks[:] = [each for each in platform.webhooks if "transfer" not in each.type]
    for row in platform.rows:
        row.amount, row.net = (0, 0) if row.type == "transfer" else (row.amount, row.net)
    found = (await proved(site, platform))[ref]
    assert (found["kind"], found["ours"]) == ("missing_remotely", 9000)


async def test_a_negative_balance_that_we_make_up_is_owed_to_us(open_site, platform):
    site = await open_platform(open_site, platform)
    ref = platform.pay(1000, "USD", at=OLD, terms=Connect(ANN, amount=900))
    platform.connected[ANN].settle(until=OLD + 5 * DAY)
    platform.refund(ref, at=OLD + 6 * DAY, reverse_transfer=True)
    platform.hold_reserves(until=OLD + 8 * DAY)
    assert await proved(site, platform) == {}
    assert await held(site, "seller_funds") == {(ANN, "USD"): 900}
    assert await in_all(site, "processor_reserve") == {"USD": 900}
    platform.collect(ANN, "USD", at=OLD + 9 * DAY)
    assert (await proved(site, platform))[ANN]["delta"] == 900
    assert await held(site, "merchant_payable") == {(ANN, "USD"): 900}
    assert (await held(site, "seller_funds"), await held(site, "processor_reserve")) == ({}, {})


async def test_a_transfer_in_the_settlement_currency_pays_its_charges_share(open_site, platform):
    site = await open_platform(open_site, platform)
    ref = sale(platform, 10_000, currency="GBP", group="order 1")
    (row,) = platform.rows
    assert row.currency != "GBP"
    platform.transfer(ANN, round(row.amount * 0.9), row.currency, at=OLD + 1, source=ref)
    assert await proved(site, platform) == {}
    assert [each["state"] for each in await site.json("splits", "show", ref)] == ["verified"]
    assert (await in_all(site, "merchant_payable"), await in_all(site, "processor_transfers")) == (
        {},
        {},
    )
    assert (await site.json("ledger", "verify"))["ok"]
    assert (await site.json("replay"))["ok"]


async def test_a_charge_from_before_the_books_opens_with_what_its_seller_is_owed(
    open_site, platform
):
    site = await open_platform(open_site, platform, books_from=day(OLD + 2 * DAY))
    ref = sale(platform, 10_000, group="order 1")
    platform.pay(3000, "USD", at=OLD, terms=Connect(ANN, fee=300))
    await tell(site, platform)
    assert await held(site, "merchant_payable") == {(ANN, "USD"): -9000}
    platform.transfer(ANN, 9000, "USD", at=OLD + 3 * DAY, source=ref)
    assert await proved(site, platform) == {}
    assert (await held(site, "merchant_payable"), await held(site, "fee_revenue")) == ({}, {})


async def test_a_sale_sent_to_two_sellers_replays_under_the_terms_that_it_names(
    open_site, platform
):
    site = await open_platform(open_site, platform)
    ref = sale(platform, 10_000, group="order 1")
    for seller in (ANN, BOB):
        platform.transfer(seller, 9000, "USD", at=OLD + 1, group="order 1")
    assert (await proved(site, platform))[ref]["delta"] == 9000
    assert await held(site, "merchant_payable") == {(BOB, "USD"): 9000}
    assert (await site.json("replay"))["ok"]
