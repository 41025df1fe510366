"""Every road gives a platform the same books, and each of its mistakes is named."""

from random import Random

import pytest

from services.evidence.polling import poll_events
from simulator import Server, StripeAccount
from simulator.stripe import marketplace
from tests.connect.support import (
    add_sellers,
    assert_platform_agrees,
    books_by_day,
    breaks,
    in_all,
    ledger_books,
    load_reports,
    run,
    simulated_books,
)
from tests.support.daily import summed
from tests.support.site import connection, section
from tests.support.stopped_clock import NOW
from tests.support.traffic import QUICK

NAMED = {
    "too_much": "sent too much",
    "too_little": "sent too little",
    "never_sent": "sent too little",
    "wrong_seller": "sent to the wrong seller",
    "twice": "sent twice",
    "refund_not_reversed": "refunded with no reversal",
    "dispute_not_reversed": "dispute lost with no reversal",
}


def market(faults=()):
    platform = StripeAccount(11)
    return platform, marketplace.generate(platform, 36, 3, now=NOW, days=28, faults=faults)


def assert_named(report, faults):
    got = {each["provider_ref"]: each for each in breaks(report)}
    assert {ref: (f["kind"], f["delta"]) for ref, f in got.items()} == {
        fault.provider_ref: ("split_mismatch", fault.out_of_pocket) for fault in faults
    }
    for fault in faults:
        assert NAMED[fault.name] in got[fault.provider_ref]["detail"]


async def open_platform(open_site, platform, settings):
    site = await open_site(QUICK + settings)
    await add_sellers(site, platform.connected)
    return site


async def by_webhooks(open_site, platform, webhooks):
    site = await open_platform(open_site, platform, connection("shop", platform))
    await site.deliver("shop", webhooks)
    await load_reports(site, platform)
    return site


async def test_webhooks_in_any_order_give_the_same_books_and_name_each_fault(open_site):
    platform, faults = market(marketplace.FAULTS)
    shuffled = platform.webhooks + platform.webhooks[::3]
    Random(1).shuffle(shuffled)
    books = []
    for webhooks in (platform.webhooks, shuffled):
        site = await by_webhooks(open_site, platform, webhooks)
        assert_named(await run(site), faults)
        await assert_platform_agrees(site, platform)
        books.append(await books_by_day(site))
    assert books[0] == books[1]
    assert await in_all(site, "disputes") != {}
    assert (await site.json("replay"))["ok"]
    assert (await site.json("ledger", "verify"))["ok"]
    proof = await site.json("proof-of-cash", "--from", "2026-05-01", "--to", "2026-06-17")
    assert {each["unexplained"] for each in proof["accounts"]} == {0}
    kinds = ("transfer", "transfer_reversal", "platform_earning", "platform_earning_refund")
    assert {a["currency"]: a["transfers"] for a in proof["accounts"] if not a["account"]} == summed(
        (row.currency, row.net) for row in platform.rows if row.category in kinds
    )


@pytest.mark.slow
async def test_polling_backfill_and_healing_give_the_books_that_webhooks_do(open_site):
    platform, _ = market()

    async def poll(site):
        shop = site.runtime.connection("shop")
        await poll_events(site.runtime, shop, shop.adapter.lists)

    async def heal(site):
        assert breaks(await run(site))
        await site.json("heal", "--include-young")

    roads = {
        "webhooks": lambda site: site.deliver("shop", platform.webhooks),
        "polling": poll,
        "backfill": lambda site: site.json("backfill"),
        "healing": heal,
    }
    books = {}
    async with Server(platform) as base_url:
        for name, take in roads.items():
            settings = connection("shop", platform, base_url, books_from="2026-05-19")
            site = await open_platform(open_site, platform, settings)
            await take(site)
            report = await run(site)
            assert (name, report["verdict"], breaks(report)) == (name, "OK", [])
            await assert_platform_agrees(site, platform)
            # No event says that a payout has arrived where there are no events.
            by_day = (await books_by_day(site)).items()
            books[name] = {k: n for k, n in by_day if k[2] not in ("bank", "payout_pending")}
            assert books[name] == books["webhooks"], name


async def test_files_alone_give_the_books_that_webhooks_do(open_site):
    platform, _ = market()
    settings = section("connections.shop", provider="stripe", livemode=False)
    site = await open_platform(open_site, platform, settings)
    await load_reports(site, platform)
    await site.json("backfill")
    assert breaks(await run(site)) == []
    # These reports leave payouts out, so the balances at Stripe cannot be compared.
    ours, theirs = (
        {key: amount for key, amount in books.items() if key.startswith(("merchant", "fee"))}
        for books in (await ledger_books(site), simulated_books(platform))
    )
    assert ours == theirs
    assert (await site.json("replay"))["ok"]
