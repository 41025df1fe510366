"""Payments that the provider's latest list lacks are not asked for one by one, if they are many."""

from simulator import DAY, Server, StripeAccount
from tests.connect.support import run
from tests.support.site import connection
from tests.support.stopped_clock import NOW, OLD
from tests.support.traffic import QUICK, day, open_shop, tell

MANY = 120


def sell(account, how=StripeAccount.pay):
    refs = [how(account, 1000 + n, "USD", at=OLD + n) for n in range(MANY)]
    account.webhooks[:] = [each for each in account.webhooks if each.type == "charge.succeeded"]
    return refs


async def test_a_key_of_another_account_is_named_and_heals_nothing(open_site):
    ours, theirs = StripeAccount(), StripeAccount(seed=1)
    sell(ours)
    stranger = theirs.pay(777, "USD", at=OLD)
    server = Server(theirs)
    async with server as url:
        settings = connection("shop", ours, url, api_key=theirs.api_key, heal=True)
        site = await open_site(QUICK + settings)
        await tell(site, ours)
        assert (await run(site))["verdict"] != "OK"
    assert "are of different accounts" in (await site.run("runs", "--json")).output
    assert server.requests < MANY / 3
    assert stranger not in await site.positions()


async def test_payments_that_the_provider_lacks_are_findings_after_a_few_calls(open_site):
    stripe, other = StripeAccount(), StripeAccount(seed=1)
    lacking = sell(other)
    stripe.webhooks += other.webhooks
    stripe.pay(500, "USD", at=OLD)
    server = Server(stripe)
    async with server as url:
        report = await run(await open_shop(open_site, stripe, url))
    missing = [f["provider_ref"] for f in report["findings"] if f["kind"] == "missing_remotely"]
    assert sorted(missing) == sorted(lacking)
    assert server.requests < MANY / 2


async def test_many_older_payments_that_have_changed_are_read_from_the_list(open_site):
    stripe = StripeAccount()
    refs = sell(stripe, StripeAccount.authorize)
    server = Server(stripe)
    async with server as url:
        site = await open_shop(open_site, stripe, url)
        assert (await run(site))["findings"] == []
        for ref in refs[:3]:
            stripe.capture(ref, at=OLD + DAY)
        server.requests = 0
        report = await run(site)
    kinds = {f["provider_ref"]: f["kind"] for f in report["findings"] if f["provider_ref"]}
    assert kinds == dict.fromkeys(refs[:3], "status_mismatch")
    assert server.requests < MANY / 4


async def test_many_refunds_of_much_older_payments_bring_their_charges(open_site):
    stripe = StripeAccount()
    refs = [stripe.pay(1000, "USD", at=OLD - 300 * DAY + n) for n in range(60)]
    stripe.webhooks.clear()
    async with Server(stripe) as url:
        site = await open_shop(open_site, stripe, url)
        await run(site)  # so that the next lists only the last days
        for ref in refs:
            stripe.refund(ref, 400, at=OLD)
        stripe.webhooks[:] = [each for each in stripe.webhooks if each.type == "refund.created"]
        await tell(site, stripe)
        await run(site)
    query = "SELECT payment_ref FROM listed_rows WHERE kind = 'capture_total'"
    assert {row[0] for row in await site.pool.fetch(query)} == set(refs)


async def test_a_lost_cancellation_is_found_and_healed_though_its_charge_shows_none(open_site):
    stripe = StripeAccount()
    cancelled, expired, held, just_now = (
        stripe.authorize(1000, "USD", at=OLD + n) for n in range(4)
    )
    async with Server(stripe) as url:
        site = await open_shop(open_site, stripe, url)
        assert (await run(site))["findings"] == []
        stripe.cancel(cancelled, at=OLD + DAY)
        stripe.expire(expired, at=OLD + DAY)
        stripe.cancel(just_now, at=NOW - 60)
        assert not stripe.charge_of(cancelled).amount_refunded
        kinds = {f["provider_ref"]: f["kind"] for f in (await run(site))["findings"]}
        late = dict.fromkeys((cancelled, expired), "status_mismatch")
        assert kinds == late | {just_now: "in_flight"}
        await site.json("heal", *kinds)
        assert (await run(site))["findings"] == []

        settings = connection("shop", stripe, url, books_from=day(OLD - DAY))
        backfilled = await open_site(QUICK + settings)
        await backfilled.json("backfill")
        assert (await run(backfilled))["findings"] == []
    for each in (site, backfilled):
        statuses = {ref: row["status"] for ref, row in (await each.positions()).items()}
        assert statuses == dict.fromkeys(kinds, "voided") | {held: "authorized"}
        assert (await each.json("replay"))["ok"]
