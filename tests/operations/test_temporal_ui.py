"""What Temporal's UI lists is true now, and its schedule can go back over past days."""

import re
from datetime import UTC
from pathlib import Path

from db.delivery import dispatch
from simulator import DAY, AdyenAccount, Server, StripeAccount, send
from tests.support.scenes import NOW, temporal_cli, until_equal
from tests.support.site import connection, eventually, section
from tests.support.traffic import OLD, QUICK, day, receiver
from workers.schedules import register_attributes

MANUAL = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
BROKEN_NOW = re.search(r"```sql\n(ExecutionStatus.*)\n", MANUAL)[1]


async def test_the_documented_query_lists_exactly_what_is_broken_now(open_site):
    async def listed():
        found = [each.search_attributes async for each in client.list_workflows(BROKEN_NOW)]
        return sorted((*each["DeliveryState"], *each.get("FailureReason", ())) for each in found)

    eu, thin, live = AdyenAccount(), StripeAccount(), StripeAccount(1, livemode=True)
    eu.refund(eu.pay(1000, "EUR", at=NOW), 300, at=NOW)
    payment, refund = eu.webhooks
    thin.thin_events = True
    thin.pay(1000, "USD", at=NOW, with_intent=False)
    live.pay(1000, "USD", at=NOW, with_intent=False)
    server = Server(thin)
    async with server as base_url:
        server.down = True
        retries = section("deliveries", max_attempts=1000, longest_retry="1s")
        others = connection("eu", eu) + connection("thin", thin, base_url) + retries
        site = await open_site(others + connection("live", live))
        for name, webhooks in (("eu", [refund]), ("thin", thin.webhooks), ("live", live.webhooks)):
            await site.deliver(name, webhooks)
        await site.pool.execute("UPDATE deliveries SET decided_at = now() - interval '1 min'")
        client = await site.temporal()
        await register_attributes(client)
        await site.start_worker()
        parked, failing = ("parked", "missing_prerequisite"), ("retrying", "provider_unreachable")
        await until_equal(listed, [("dead", "wrong_mode"), parked, failing])

        server.down = False
        await site.configure(others + connection("live", live, livemode=True))
        await site.json("deliveries", "redrive")
        await site.deliver("eu", [payment])
        await until_equal(listed, [])
        await until_equal(lambda: site.pool.fetchval("SELECT count(*) FROM broken_deliveries"), 0)
        await site.stop_worker()


async def test_exceptions_are_followed_up_before_healthy_deliveries(open_site):
    shop, live = StripeAccount(), StripeAccount(1, livemode=True)
    for account in (*[shop] * 5, live):
        account.pay(1000, "USD", at=NOW, with_intent=False)
    site = await open_site(connection("shop", shop))
    await send(f"{site.url}/webhooks/shop", shop.webhooks)
    await site.deliver("shop", live.webhooks)
    async with site.pool.acquire() as db:
        due = await dispatch.take_follow_ups(db, 2)
    assert [row["state"] for row in due] == ["dead", "applied"]

    # The dead one is redriven, and dies again, before its first follow-up is marked as made.
    await site.json("deliveries", "redrive")
    await site.settle()
    await dispatch.mark_followed_up(site.pool, due)
    assert (await site.json("deliveries", "stats"))["follow_ups_waiting"] == 5

    async def shown():
        found = client.list_workflows("WorkflowType = 'Delivery' AND ExecutionStatus != 'Running'")
        ended = [(each.status.name, each.search_attributes) async for each in found]
        return sorted((s, *a["DeliveryState"], *a.get("FailureReason", ())) for s, a in ended)

    client = await site.temporal()
    await site.start_worker()
    await until_equal(shown, [("COMPLETED", "applied")] * 4 + [("FAILED", "dead", "wrong_mode")])


async def test_a_backfill_finds_what_a_run_no_longer_reads_and_shows_its_verdict(open_site):
    async def results(query):
        runs = [each async for each in client.list_workflows(query)]
        return [await client.get_workflow_handle(r.id, run_id=r.run_id).result() for r in runs]

    stripe = StripeAccount()
    async with Server(stripe) as base_url, receiver() as (url, _):
        shop = connection("shop", stripe, base_url, lookback="1d")
        site = await open_site(QUICK + shop + section("alerts", slack_url=url), worker=True)
        client = await site.temporal()
        assert (await site.reconcile())["verdict"] == "OK"
        await eventually(lambda: results("Verdict = 'OK'"))
        due = await eventually(lambda: site.pool.fetch("SELECT due_at FROM expected_runs"))
        assert {f"{at.astimezone(UTC):%R}" for (at,) in due} == {"02:00"}

        ref = stripe.pay(1000, "USD", at=OLD)  # its webhook is lost, and no run looks that far back
        period = ("--start-time", f"{day(OLD)}T00:00:00Z", "--end-time", f"{day(OLD)}T23:59:59Z")
        await temporal_cli(site, "schedule", "backfill", "--schedule-id", "reconciliation", *period)
        (result,) = await eventually(lambda: results("Verdict = 'MISMATCH'"))
        await site.stop_worker()
    assert [each["day"] for each in result["days"]] == [day(OLD - DAY), day(OLD)]
    assert (result["days"][1]["verdict"], result["days"][1]["findings"]["critical"]) == (
        "MISMATCH",
        1,
    )
    assert ref in {each["provider_ref"] for each in await site.json("findings", "list")}
