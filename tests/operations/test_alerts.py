"""People hear of each problem once, and are reminded while a finding is open."""

import asyncio
import json
import re

import pytest
from standardwebhooks import Webhook

from db.settlement import payouts
from domain.findings.kinds import SourceCheck
from providers.base import adapter_class
from services.operations.alert_sending import send_due, watch
from services.reconciliation import running
from services.settlement import payout_statuses
from services.settlement.review import review
from simulator import DAY, HOUR, Server, StripeAccount
from tests.support.running_clock import running_clock
from tests.support.settling import Seller
from tests.support.site import connection, eventually, section
from tests.support.traffic import NOW, OLD, SECRET, Processor, day, receiver, sale, tell

KRONUR = {"value": 70_000, "currency": "ISK"}
UNKNOWN_ITEM = {"eventCode": "TELEPORTED", "success": "true", "amount": KRONUR}


async def alerting(open_site, **settings):
    return await Processor.open(open_site, section("alerts", webhook_secret=SECRET, **settings))


async def reconcile_and_alert(site):
    await site.reconcile()
    sent = "SELECT NOT EXISTS (SELECT FROM errands WHERE kind = 'alert')"
    await eventually(lambda: site.pool.fetchval(sent))


def verified(requests):
    return [Webhook(SECRET).verify(body, headers) for headers, body in requests]


async def test_each_new_finding_alerts_once_under_a_signature(open_site):
    async with receiver() as (url, requests):
        processor, site = await alerting(open_site, webhook_url=url)
        await processor.lists(*sale("first", 1000), *sale("young", 1000, NOW - HOUR))
        await reconcile_and_alert(site)
        await processor.lists(*sale("second", 1000))
        await reconcile_and_alert(site)
        await reconcile_and_alert(site)
    told = [[f["provider_ref"] for f in each["data"]["findings"]] for each in verified(requests)]
    assert told == [["first"], ["second"]]


async def test_an_alert_that_is_refused_is_sent_again_under_the_same_id(open_site):
    async with receiver(503) as (url, requests):
        processor, site = await alerting(open_site, webhook_url=url)
        await processor.lists(*sale("p1", 1000))
        await reconcile_and_alert(site)
    first, second = (headers["webhook-id"] for headers, _ in requests)
    assert first == second


async def test_a_chat_message_cannot_be_made_to_mention_a_channel(open_site):
    async with receiver() as (url, requests):
        processor, site = await alerting(open_site, slack_url=url)
        await processor.lists(*sale("<!channel>", 1000))
        await reconcile_and_alert(site)
    (text,) = (json.loads(body)["text"] for _, body in requests)
    assert "missing_locally &lt;!channel&gt;" in text


async def test_a_reminder_comes_only_while_a_finding_is_open(open_site):
    async def a_day_passes():
        await eventually(
            lambda: site.pool.fetchval("UPDATE errands SET due_at = now() RETURNING id")
        )
        done = "SELECT bool_and(recurring AND due_at > now() + interval '23 h') FROM errands"
        await eventually(lambda: site.pool.fetchval(done))

    async with receiver() as (url, requests):
        processor, site = await alerting(open_site, webhook_url=url)
        await processor.lists(*sale("p1", 1000))
        await reconcile_and_alert(site)
        await a_day_passes()
        await site.json("findings", "resolve", "--payment", "p1", "--by", "Ann", "--note", "Known")
        await a_day_passes()
    new, reminder = verified(requests)
    assert (new["type"], reminder["type"]) == ("findings.new", "findings.reminder")
    assert reminder["data"]["open"] == {"critical": 1}


async def told(site, requests):
    """The texts of what a worker sends now. It looks twice, to show that nothing is repeated."""
    for _ in range(2):
        await asyncio.gather(watch(site.runtime), watch(site.runtime))
        await send_due(site.runtime)
    texts = [json.loads(body)["text"] for _, body in requests]
    requests.clear()
    return texts


async def test_runs_and_dead_letters_are_alerted_once_with_the_money_and_the_place(open_site):
    async def run(name, status):
        sources = [SourceCheck("shop", "B", status, "it timed out")]
        await running.finish(site.runtime, await running.begin(site.runtime, name), sources)
        return await told(site, requests)

    async def due(seconds_ago):
        query = "INSERT INTO expected_runs VALUES (now() - make_interval(secs => $1))"
        await site.pool.execute(query, seconds_ago)
        return await told(site, requests)

    async with receiver() as (url, requests):
        alerts = section("alerts", slack_url=url, console_url="https://books.test/")
        processor, site = await Processor.open(open_site, alerts, worker=False)
        await processor.tell("captured", "p1", 1250, movement_id="c1")
        await processor.tell("authorized", "p1", 1250)
        for amount, currency in ((100, "EUR"), (250, "eur"), (900, "JPY"), (5, "???")):
            await processor.tell("teleported", "p1", amount, currency=currency)
        await site.settle()
        await site.pool.execute("UPDATE deliveries SET payment_ref = 'p1' WHERE state = 'dead'")
        (dead,) = await told(site, requests)
        assert "4 new dead letter(s)" in dead
        assert "They state 3.50 EUR, 900 JPY in all. No amount can be read in 1 of them." in dead
        assert "come to 12.50 EUR" in dead
        assert "--state dead` or https://books.test/console/deliveries" in dead

        assert await due(5) == []  # it may yet start
        (missed,) = await due(50)
        assert "has not happened\nPayments taken since the last complete run: 12.50 EUR" in missed

        (degraded,) = await run("first", "unreachable")
        assert degraded.splitlines() == [
            "Tallygate: run 1 is DEGRADED",
            "Payments taken since the last complete run: 12.50 EUR.",
            "See `tallygate reconcile` or https://books.test/console/money/runs",
            "• shop: unreachable, it timed out",
        ]
        assert await due(60) == []  # a run has finished since
        assert await run("again", "unreachable") == []
        assert await run("mended", "ok") == []
        assert len(await run("relapsed", "unreachable")) == 1


@running_clock
async def test_an_override_and_a_failed_payout_are_alerted_once(open_site, tmp_path):
    async with receiver() as (url, requests):
        shop = await Seller().open(open_site, tmp_path)
        site, _, drifting = shop.site, shop.pay(1000), shop.pay(2000)
        await shop.prove(misstating="20.00")
        await shop.send(await shop.cut())
        await site.pool.execute("DELETE FROM errands; UPDATE findings SET alerted = true")
        shop.settings += section("alerts", slack_url=url)  # only now, so that none is on its way
        await shop.configure_bank()

        for _ in range(2):
            signed = ("--approver", "Ann", "--reason", "checked", "--for", "1h")
            await site.json("gate", "override", drifting, *signed)
        (override,) = await told(site, requests)
        assert "override: Ann lifted the hold on 1 payment(s)" in override
        assert "20.00 EUR.\nSee `tallygate gate list`\n• Reason: checked" in override

        async with site.runtime.transaction() as db:
            await payout_statuses.fail(
                db, await payouts.lock(db, 1), "AC04 closed", site.runtime.now().date()
            )
            await review(db, site.runtime.settings)
        assert await site.pool.fetchval("SELECT alerted FROM findings WHERE kind = 'stuck'")
        # With no worker, the API sends it.
        await site.pool.execute("UPDATE errands SET due_at = now() - interval '1 min'")
        await send_due(site.runtime, standby=True)
        await eventually(lambda: asyncio.sleep(0, requests), 5)
        (failed,) = await told(site, requests)
        assert "failed: AC04 closed\nIt was for 10.00 EUR.\nSee `tallygate settlements" in failed


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("stripe", {"type": "charge.x", "data": {"object": {"amount": 70_000, "currency": "isk"}}}),
        ("adyen", {"notificationItems": [{"NotificationRequestItem": UNKNOWN_ITEM}]}),
        ("adyen", {"type": "balancePlatform.payment.x", "data": {"amount": KRONUR}}),
    ],
)
def test_a_dead_letters_amount_is_read_at_its_providers_scale(provider, body):
    """Both write ISK with two decimals, where ISO has none."""
    assert adapter_class(provider).stated_money(json.dumps(body).encode()) == ("ISK", 700)


async def test_a_providers_payout_that_fails_is_alerted_once(open_site):
    stripe = StripeAccount()
    stripe.pay(1000, "USD", at=NOW - 10 * DAY)
    (payout,) = stripe.pay_out(at=NOW - 2 * DAY)
    async with receiver() as (url, requests):
        site = await open_site(connection("shop", stripe) + section("alerts", slack_url=url))
        await tell(site, stripe)
        assert await told(site, requests) == []
        stripe.fail_payout(payout, at=NOW - DAY)
        await tell(site, stripe)
        (text,) = await told(site, requests)
    assert f"payout {payout} to your bank failed" in text
    assert f"{stripe.payouts[payout].amount / 100:.2f} USD is back" in text
    proof = await site.run(*re.search("`tallygate (.*)`", text)[1].split())
    assert (proof.exit_code in (0, 1), day(NOW - DAY) in proof.stdout) == (True, True), proof.output


async def test_any_of_a_payments_ids_leads_from_its_alert_to_its_mending(open_site):
    stripe = StripeAccount()
    refunded = stripe.pay(5500, "USD", at=OLD)
    charge = stripe.charge_of(refunded).id
    async with Server(stripe) as base_url, receiver() as (url, requests):
        shop = connection("shop", stripe, base_url)
        site = await open_site(shop + section("alerts", slack_url=url), worker=True)
        await tell(site, stripe)
        stripe.refund(refunded, 500, at=OLD + DAY)  # neither of these two is delivered
        unknown = stripe.pay(3300, "USD", at=OLD + DAY)
        await reconcile_and_alert(site)
        await site.stop_worker()
        (found,) = await told(site, requests)
        assert "balance_mismatch" in found
        assert "These 3 differ by 38.00 USD." in found

        await site.json(
            "gate", "override", unknown, "--approver", "A", "--reason", "r", "--for", "1h"
        )
        (override,) = await told(site, requests)
        assert "differ by 33.00 USD" in override

        viewer = await site.json("keys", "create", "--role", "viewer")
        key = {"Authorization": f"Bearer {viewer['key']}"}
        for listing in ("findings", "holds"):
            answer = await site.http.get(f"/v1/{listing}?payment={charge}", headers=key)
            assert [each["provider_ref"] for each in (await answer.json())["data"]] == [refunded]
        for typo, status in (
            ("findings?connection=sohp", 404),
            ("findings?connection=(bank)", 200),
            ("deliveries?connection=sohp", 404),
            ("ledger/entries?account=bnak", 400),
        ):
            assert (await site.http.get(f"/v1/{typo}", headers=key)).status == status
        assert (await site.run("deliveries", "redrive", "--connection", "sohp")).exit_code == 2
        for verb, done in (("resolve", "resolved"), ("reopen", "reopened")):
            signed = ("--payment", charge, "--by", "A", "--note", "n")
            assert (await site.json("findings", verb, *signed))[done] == 1
        healed = await site.run("heal", charge)
        assert ("Healed 1 " in healed.output, "Not healed" in healed.output) == (True, False)
