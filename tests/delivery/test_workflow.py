"""A delivery takes effect once, whatever fails on the way."""

import asyncio
from collections import Counter

import pytest
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError

from db.delivery import inbox
from db.postgres.pool import session
from domain.delivery.inbox import backoff_seconds
from services.runtime import open_runtime
from settings.loading import Locations
from simulator import AdyenAccount, StripeAccount, faults, send
from tests.support.scenes import (
    LONG_AGO,
    NOW,
    booked,
    books,
    fail_writes,
    failed_writes,
    mend,
    outcomes,
    process,
    relayed_site,
    until_equal,
)
from tests.support.site import connection, eventually, section
from workers.worker import run_worker

APPLIED = ("applied", None)
# A starting worker also reads the table. Only the apply writes to it.
APPLY_IS_STUCK = """SELECT true FROM pg_locks JOIN pg_database d ON d.oid = database
                    WHERE NOT granted AND relation = 'entries'::regclass
                      AND mode = 'RowExclusiveLock' AND datname = current_database()"""
DISK_FULL = "53100"


@pytest.fixture
def eu():
    return AdyenAccount()


def settings(eu, **deliveries):
    quick = {"first_retry": "10ms", "longest_retry": "20ms", "max_attempts": 3}
    return connection("eu", eu) + section("deliveries", **quick | deliveries)


async def post(site, webhooks, name="eu"):
    """In the order given, and without waiting for them to take effect."""
    assert set(await send(f"{site.url}/webhooks/{name}", webhooks, concurrency=1)) == {200}


async def workflows(site, query="ExecutionStatus != 'Running'"):
    client = await site.temporal()
    return [w async for w in client.list_workflows(f"WorkflowType = 'Delivery' AND {query}")]


async def count(site, query="ExecutionStatus != 'Running'"):
    return len(await workflows(site, query))


async def test_fifty_concurrent_copies_post_once_in_one_workflow(open_site):
    shop = StripeAccount()
    shop.pay(1000, "USD", at=NOW, with_intent=False)
    (event,) = shop.webhooks
    site = await open_site(
        connection("shop", shop) + section("deliveries", catch_up=False), worker=True
    )

    assert await send(f"{site.url}/webhooks/shop", [event] * 50, concurrency=50) == [200] * 50
    await until_equal(lambda: count(site), 1)

    assert await outcomes(site) == [APPLIED]
    assert (await site.balances())["merchant_payable", "USD"] == -1000
    handle = (await site.temporal()).get_workflow_handle(f"delivery:shop:{event.id}")
    assert await handle.result() == "applied"
    assert event.provider_ref not in (await handle.fetch_history()).to_json()


async def test_batches_that_race_for_one_payment_post_each_fact_once(open_site, eu):
    ref = eu.pay(1000, "EUR", at=NOW)
    for _ in range(20):
        eu.refund(ref, 10, at=NOW)
    site = await open_site(settings(eu))
    await asyncio.gather(*(site.deliver("eu", [each]) for each in eu.webhooks * 2))
    assert await booked(site) == books(eu)
    assert (await site.balances())["merchant_payable", "EUR"] == -800
    assert (await site.json("ledger", "verify"))["ok"]


async def test_a_crash_between_claim_and_apply_loses_nothing(open_site, eu, tmp_path):
    eu.pay(1000, "EUR", at=NOW)
    site = await open_site(settings(eu, catch_up=False, lease="1s"))
    await site.temporal()
    await post(site, eu.webhooks)

    async with session(site.database_url) as db, db.transaction():
        await db.execute("LOCK entries")
        with process("--config", site.config, "worker", log=tmp_path / "worker.log") as worker:
            await eventually(lambda: site.pool.fetchval(APPLY_IS_STUCK), 60)
            worker.kill()
    assert await outcomes(site) == [("claimed", None)]
    assert await booked(site) == {}

    await site.configure(settings(eu))
    await site.start_worker()
    await site.settle()
    assert await outcomes(site) == [APPLIED]
    assert await site.balances() == {
        ("processor_receivable", "EUR"): 1000,
        ("merchant_payable", "EUR"): -1000,
    }


async def test_permanent_failures_are_typed_and_can_be_listed_in_temporal(open_site):
    shop, live = StripeAccount(), StripeAccount(1, livemode=True)
    shop.pay(1000, "USD", at=NOW, with_intent=False)
    live.pay(1000, "USD", at=NOW, with_intent=False)
    faults.unmodelled(shop, at=NOW)
    shop.announce("customer.created", at=NOW)
    site = await open_site(connection("shop", shop) + connection("gone", shop))
    await post(site, shop.webhooks + live.webhooks, "shop")
    await post(site, shop.webhooks[:1], "gone")
    await site.configure(connection("shop", shop) + section("deliveries", max_attempts=1))
    await site.pool.execute("UPDATE delivery_bodies SET body = body || ' '::bytea WHERE id = 1")

    await site.start_worker()
    await until_equal(lambda: count(site), 5)

    dead = ["corrupted", "unknown_event_type", "wrong_mode", "unknown_connection"]
    assert Counter(await outcomes(site)) == Counter(
        [("ignored", "moves_no_money"), *(("dead", reason) for reason in dead)]
    )
    assert await count(site, "Connection = 'shop' AND DeliveryState = 'dead'") == 3
    for reason in dead:
        (failed,) = await workflows(site, f"FailureReason = '{reason}'")
        with pytest.raises(WorkflowFailureError) as failure:
            await (await site.temporal()).get_workflow_handle(failed.id).result()
        assert failure.value.cause.type == reason
    assert await booked(site) == {}


async def test_a_connection_books_from_the_moment_that_its_route_answers(
    open_site, eu, monkeypatch
):
    monkeypatch.setattr("services.startup._RELOAD_EVERY_SECONDS", 3600)
    eu.pay(1000, "EUR", at=NOW)
    site = await open_site()
    await site.temporal()
    own_file = site.file("worker.toml", site.config.read_text())
    async with open_runtime(Locations(own_file, site.folder)) as apart:
        worker = asyncio.create_task(run_worker(apart))
        try:
            # The worker's settings have changed too, but it has yet to notice.
            await site.configure(connection("eu", eu))
            own_file.write_text(site.config.read_text())
            await post(site, eu.webhooks)
            await until_equal(lambda: outcomes(site), [APPLIED])
            assert await site.pool.fetchval("SELECT attempts FROM deliveries") == 0

            # They reach its host later.
            await site.configure(connection("eu", eu) + connection("second", eu))
            await post(site, eu.webhooks, "second")
            await until_equal(lambda: outcomes(site), [APPLIED, ("claimed", "unknown_connection")])
            own_file.write_text(site.config.read_text())
            await until_equal(lambda: outcomes(site), [APPLIED] * 2)
        finally:
            worker.cancel()
            await asyncio.gather(worker, return_exceptions=True)


async def test_a_transient_failure_is_retried_to_the_cap_and_can_be_redriven(open_site, eu):
    eu.pay(1000, "EUR", at=NOW)
    site = await open_site(settings(eu, catch_up=False))
    await fail_writes(site, "%")
    await site.start_worker()
    await site.deliver("eu", eu.webhooks)

    (dead,) = await site.json("deliveries", "list", "--state", "dead")
    assert (dead["reason"], dead["attempts"], await failed_writes(site)) == ("internal_error", 3, 3)
    (failed,) = await eventually(lambda: workflows(site))
    assert failed.status == WorkflowExecutionStatus.FAILED
    assert failed.search_attributes["FailureReason"] == ["internal_error"]

    await mend(site)
    assert await site.json("deliveries", "redrive", dead["id"]) == {"redriven": 1}
    await site.settle()
    assert await booked(site) == books(eu)
    assert (await site.run("deliveries", "redrive", dead["id"])).exit_code == 2


@pytest.mark.slow
async def test_temporal_shows_the_attempt_and_the_cap_and_an_outage_between_uses_none(
    open_site, eu
):
    eu.pay(1000, "EUR", at=NOW)
    site = await open_site(settings(eu, catch_up=False, max_attempts=5))
    await fail_writes(site, "%")
    # Tries 1 and 2 fail, 3 and 4 meet an outage, and the rest fail. Try 6 waits for the test.
    await site.pool.execute(
        """CREATE OR REPLACE FUNCTION fail_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               IF nextval('failed_writes') IN (3, 4) THEN RAISE disk_full; END IF;
               IF currval('failed_writes') = 6 THEN PERFORM pg_advisory_xact_lock(1); END IF;
               RAISE 'arranged by the test';
           END $$"""
    )
    async with session(site.database_url) as db:
        await db.execute("SELECT pg_advisory_lock(1)")
        await site.start_worker()
        await post(site, eu.webhooks)
        await until_equal(lambda: failed_writes(site), 6)
        (running,) = await workflows(site, "ExecutionStatus = 'Running'")
        handle = (await site.temporal()).get_workflow_handle(running.id)
        (pending,) = (await handle.describe()).raw_description.pending_activities
        assert (pending.attempt, pending.maximum_attempts) == (4, 5)

    with pytest.raises(WorkflowFailureError):
        await handle.result()
    (dead,) = await site.json("deliveries", "list", "--state", "dead")
    assert (dead["attempts"], await failed_writes(site)) == (5, 7)


async def test_a_delivery_dead_at_the_cap_holds_its_payment(open_site, eu):
    ref = eu.pay(1000, "EUR", at=LONG_AGO)
    site = await open_site(settings(eu, max_attempts=1), worker=True)
    await site.deliver("eu", eu.webhooks)
    await fail_writes(site, ref)
    eu.refund(ref, at=LONG_AGO)
    await site.deliver("eu", eu.webhooks)

    report = await site.reconcile()
    assert [finding["kind"] for finding in report["findings"]] == ["dead_lettered"]
    assert report["blocked"] == [ref]


async def test_dead_letters_are_redriven_by_filter_or_all_at_once(open_site):
    shop, live = StripeAccount(), StripeAccount(1, livemode=True)
    faults.unmodelled(shop, at=NOW)
    for _ in range(2):
        live.pay(1000, "USD", at=NOW, with_intent=False)
    site = await open_site(connection("shop", shop))
    await site.deliver("shop", shop.webhooks + live.webhooks)
    await site.configure(connection("shop", shop, livemode=True, ignore_events=["payout.tele*"]))

    assert await site.json("deliveries", "redrive", "--reason", "wrong_mode") == {"redriven": 2}
    assert await site.json("deliveries", "redrive") == {"redriven": 1}
    await site.settle()
    assert await site.json("deliveries", "list", "--state", "dead") == []
    assert await booked(site) == books(live)
    assert [entry["action"] for entry in await site.json("audit")] == ["redrive"] * 2


def test_the_delay_is_anywhere_below_a_ceiling_that_doubles_up_to_the_longest():
    ceilings = [backoff_seconds(attempt, 1, 10, 1) for attempt in (1, 2, 3, 4, 5, 10_000)]
    assert ceilings == [1, 2, 4, 8, 10, 10]
    assert [backoff_seconds(3, 1, 10, chance) for chance in (0, 0.25, 0.5)] == [0, 1, 2]


async def test_with_the_retry_budget_spent_a_failure_waits_and_shows_as_retrying(open_site, eu):
    eu.pay(1000, "EUR", at=NOW)
    site = await open_site(settings(eu, catch_up=False, retries_per_second=1 / 3600))
    await fail_writes(site, "%")
    await site.start_worker()
    await post(site, eu.webhooks)

    async def timers():
        stuck = await workflows(site, "DeliveryState = 'retrying'")
        client = await site.temporal()
        histories = [await client.get_workflow_handle(each.id).fetch_history() for each in stuck]
        started = [e.timer_started_event_attributes for h in histories for e in h.events]
        return [timer.start_to_fire_timeout.seconds for timer in started if timer.timer_id]

    await eventually(lambda: failed_writes(site))
    (delay,) = await eventually(timers)
    assert delay > 3000
    assert await failed_writes(site) == 1
    async with site.pool.acquire() as db:
        assert await inbox.take_retry_slot(db, 1 / 3600) > 2 * 3000


async def test_a_database_that_cannot_write_uses_up_no_attempts(open_site, eu):
    eu.pay(1000, "EUR", at=NOW)
    site = await open_site(settings(eu, catch_up=False, max_attempts=1))
    await fail_writes(site, "%", DISK_FULL)
    await site.start_worker()
    await post(site, eu.webhooks)

    async def past_the_cap():
        return await failed_writes(site) >= 2

    await eventually(past_the_cap)
    await until_equal(lambda: count(site, "FailureReason = 'database_unavailable'"), 1)
    await mend(site)
    await site.settle()
    (row,) = await site.json("deliveries", "list")
    assert (row["state"], row["attempts"]) == ("applied", 0)


async def test_losing_postgres_in_the_middle_of_apply_uses_up_no_attempts(
    tmp_path, postgres, temporal, eu
):
    eu.pay(1000, "EUR", at=NOW)
    strict = settings(eu, catch_up=False, max_attempts=1)
    async with relayed_site(tmp_path, postgres, temporal, strict) as (site, to_postgres, _):
        await site.start_worker()
        async with session(site.database_url) as db:
            await db.execute("BEGIN; LOCK entries")
            await post(site, eu.webhooks)
            await eventually(lambda: site.pool.fetchval(APPLY_IS_STUCK))
            async with to_postgres.away():
                await until_equal(lambda: count(site, "FailureReason = 'database_unavailable'"), 1)

        await site.settle()
        (row,) = await site.json("deliveries", "list")
        assert (row["state"], row["attempts"]) == ("applied", 0)
        assert await booked(site) == books(eu)


async def test_a_refund_is_parked_until_its_payment_comes(open_site, eu):
    eu.refund(eu.pay(1000, "EUR", at=NOW), 300, at=NOW)
    payment, refund = eu.webhooks
    site = await open_site(settings(eu), worker=True)

    await site.deliver("eu", [refund])
    assert await outcomes(site) == [("parked", "missing_prerequisite")]
    assert await site.balances() == {}
    await until_equal(lambda: count(site, "DeliveryState = 'parked'"), 1)

    await site.deliver("eu", [payment])
    assert await outcomes(site) == [APPLIED, APPLIED]
    assert await booked(site) == books(eu)


@pytest.mark.parametrize(("mode", "followed_up"), [("always", 45), ("exceptions", 1)])
async def test_catching_up_goes_around_a_bad_delivery(open_site, eu, mode, followed_up):
    bad = [eu.pay(1000, "EUR", at=NOW) for _ in range(45)][17]
    site = await open_site(settings(eu, workflow_per_delivery=mode, max_attempts=2))
    await fail_writes(site, bad)
    await post(site, eu.webhooks)

    await site.start_worker()
    await site.settle()

    assert await outcomes(site) == [APPLIED] * 17 + [("dead", "internal_error")] + [APPLIED] * 27
    del eu.payments[bad]
    assert await booked(site) == books(eu)
    assert await (await site.temporal()).get_workflow_handle("catch-up:eu").result() >= 44

    async def waiting():
        return (await site.json("deliveries", "stats"))["follow_ups_waiting"]

    await until_equal(waiting, 0)
    await until_equal(lambda: count(site), followed_up)
