"""Finding a platform's sellers, and reading only those that need it."""

import os
from contextlib import asynccontextmanager

import pytest

from services.evidence.polling import poll_events
from simulator import DAY, HOUR, Connect, Server, StripeAccount
from simulator.faults import webhooks_lost
from simulator.stripe import marketplace
from tests.connect.support import assert_platform_agrees
from tests.connect.test_roads import breaks
from tests.support.site import connection
from tests.support.stopped_clock import NOW, OLD
from tests.support.traffic import QUICK, day, tell

# `make soak` runs this with 5,000.
ACCOUNTS = int(os.environ.get("CONNECT_ACCOUNTS", "300"))


@asynccontextmanager
async def open_market(open_site, platform, *, worker=True, **more):
    server = Server(platform)
    async with server as url:
        site = await open_site(QUICK + connection("shop", platform, url, **more))
        await tell(site, platform)
        if worker:
            await site.start_worker()
        yield site, server


def found(report):
    return sorted((each["kind"], each["merchant_reference"] or "") for each in breaks(report))


def statuses(report):
    return {(s["account"], s["status"]) for s in report["sources"] if s["source"] != "C"}


async def test_a_runs_calls_grow_with_the_active_sellers_and_not_with_all(open_site):
    platform, names = StripeAccount(), marketplace.seller_ids(ACCOUNTS)
    sellers = [platform.connect(name) for name in names]
    sellers[200].pay(5000, "USD", at=OLD, terms=Connect(fee=500))
    platform.pay(7000, "USD", at=OLD, terms=Connect(names[201], amount=6000))
    async with open_market(open_site, platform) as (site, server):

        async def run():
            server.requests_by_seller.clear()
            report, calls = await site.reconcile(), server.requests_by_seller
            asked = set(calls) - {""}
            return report, calls[""], asked, {name for name in asked if calls[name] > 1}

        report, own, first, read = await run()
        assert (report["verdict"], found(report)) == ("OK", [])
        assert 0 < own - ACCOUNTS // 100 < 10  # the list of accounts, once, and its own lists
        assert (len(first), read) == (2 + 20, {names[200], names[201]})
        assert any(
            f"{ACCOUNTS - 22:,} seller(s)" in (each["detail"] or "") for each in report["sources"]
        )
        await assert_platform_agrees(site, platform)
        merchants = await site.json("merchants", "list", "--all")
        assert (len(merchants), merchants[0]["name"]) == (ACCOUNTS + 1, "Shop seller00000")

        # Only the platform's own balance shows that this seller has had a sale.
        with webhooks_lost(platform):
            lost = sellers[202].pay(3000, "USD", at=NOW - 2 * DAY, terms=Connect(fee=300))
        report, own, second, read = await run()
        assert lost in {each["provider_ref"] for each in breaks(report)}
        assert own < 10
        assert (len(second - first), read) == (1 + 20, {names[202]})
        assert len(second) <= 3 + 20


@pytest.mark.slow
async def test_a_seller_that_sends_nothing_is_seen_in_its_turn_or_by_a_full_run(open_site):
    platform = StripeAccount()
    sellers = [platform.connect(name) for name in marketplace.seller_ids(4)]
    with webhooks_lost(platform):
        refs = [seller.pay(1000, "USD", at=OLD) for seller in sellers]
    async with open_market(open_site, platform, quiet_sellers_per_run=1) as (site, _):
        for options, seen in (((), 1), ((), 2), (("--full",), 4)):
            report = await site.reconcile(*options)
            missing = [f for f in report["findings"] if f["kind"] == "missing_locally"]
            assert {each["provider_ref"] for each in missing} == set(refs[:seen])
        await site.json("heal")
        assert (await site.reconcile())["verdict"] == "OK"
    await assert_platform_agrees(site, platform)


async def test_a_seller_that_revokes_access_is_one_finding_and_stops_nobody_else(open_site):
    platform = StripeAccount()
    ann, bob, _ = (platform.connect(name) for name in ("acct_ann", "acct_bob", "acct_cy"))
    for seller in (ann, bob):
        seller.pay(5000, "USD", at=OLD, terms=Connect(fee=500))
        seller.authorize(700, "USD", at=OLD)
        seller.settle(until=NOW)
    with webhooks_lost(platform):
        platform.revoke("acct_ann", at=NOW - HOUR)
    async with open_market(open_site, platform, heal=True, quiet_sellers_per_run=0) as (site, _):
        report = await site.reconcile()
        assert found(report) == [("seller_unreadable", "acct_ann")]
        # Its own sale was never proved, and the run says so by name.
        assert statuses(report) - {(None, "not_checked")} == {
            (None, "ok"),
            ("acct_ann", "no_reports"),
        }
        assert (report["verdict"], report["blocked"]) == ("DEGRADED", [])
        assert await site.pool.fetchval("SELECT complete_run_at FROM connections")

        (unreadable,) = breaks(report)
        await site.json("findings", "resolve", unreadable["id"], "--by", "pat", "--note", "left")
        platform.revoke("acct_cy", at=NOW - HOUR)  # it is quiet, so only its event tells
        await tell(site, platform)
        report = await site.reconcile()
        assert (report["verdict"], found(report)) == ("OK", [("seller_unreadable", "acct_cy")])

        for name in ("acct_ann", "acct_cy"):
            platform.reconnect(name, at=NOW - 60)
        await tell(site, platform)
        report = await site.reconcile()
        assert (report["verdict"], found(report)) == ("OK", [])
    await assert_platform_agrees(site, platform)


async def test_a_key_alone_gives_a_platform_its_books(open_site):
    """Backfill, and then polling. A seller's balance from before the books is its opening one."""
    platform = StripeAccount(3)
    marketplace.generate(platform, 36, 3, now=NOW - DAY, days=20)
    late, gone = platform.connect("acct_late"), platform.connect("acct_gone")
    late.pay(4000, "USD", at=NOW - 60 * DAY)
    gone.pay(1000, "USD", at=NOW - 60 * DAY)
    platform.webhooks.clear()
    settings = {"webhook_secrets": [], "books_from": day(NOW - 30 * DAY), "poll_events": False}
    async with open_market(open_site, platform, worker=False, **settings) as (site, server):
        await site.json("backfill", "--connection", "shop")
        assert server.requests_by_seller["acct_gone"] == 1
        platform.revoke("acct_gone", at=NOW - HOUR)
        late.pay(2000, "USD", at=NOW - 300, terms=Connect(fee=200))
        platform.pay(3000, "USD", at=NOW - 300, terms=Connect("acct_late", fee=300))
        shop = site.runtime.connection("shop")
        await poll_events(site.runtime, shop, shop.adapter.lists)
        await site.settle()
        await site.start_worker()
        report = await site.reconcile()
    assert (report["verdict"], found(report)) == ("OK", [("seller_unreadable", "acct_gone")])
    del platform.connected["acct_gone"]  # its balance never moved, so it was never read
    await assert_platform_agrees(site, platform)


async def test_a_person_may_name_a_seller_until_its_money_is_booked(open_site):
    platform = StripeAccount()
    ann, _ = platform.connect("acct_ann"), platform.connect("acct_bob")
    ann.pay(1000, "USD", at=OLD)
    async with open_market(open_site, platform, worker=False) as (site, _):
        await site.json("backfill", "--connection", "shop")
    added = await site.json("merchants", "add", "bob", "--account", "acct_bob")
    assert added["routes"] == ["account:acct_bob"]
    refusal = await site.run("merchants", "add", "ann", "--account", "acct_ann")
    assert (refusal.exit_code, "update that one" in refusal.output) == (2, True)
