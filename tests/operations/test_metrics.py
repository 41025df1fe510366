"""/metrics, the tallies behind it, and the alert rules that read it."""

import re
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from db.delivery import inbox
from db.delivery.inbox import Arrival
from db.operations import metrics
from domain.delivery.inbox import Origin, State
from simulator import AdyenAccount, send
from tests.support.checkout import open_checkout
from tests.support.scenes import NOW, until_equal
from tests.support.settling import Seller
from tests.support.site import connection

ROOT = Path(__file__).parents[2]


async def scraper(site):
    """A function that scrapes, and gives each sample under its name and its labels' values."""
    key = (await site.json("keys", "create", "--role", "viewer", "--per-second", 1000))["key"]

    async def scrape():
        answer = await site.http.get("/metrics", headers={"Authorization": f"Bearer {key}"})
        assert answer.status == 200
        return {
            " ".join(
                [sample.name.removeprefix("tallygate_"), *sample.labels.values()]
            ): sample.value
            for family in text_string_to_metric_families(await answer.text())
            for sample in family.samples
        }

    return scrape


async def advance(site):
    async with site.pool.acquire() as db, db.transaction():
        await metrics.advance_tallies(db)
        return await db.fetchval("SELECT counted_through FROM tally_mark")


def paying(count):
    eu = AdyenAccount()
    for _ in range(count):
        eu.pay(1000, "EUR", at=NOW)
    return eu


async def test_the_door_and_the_inbox_are_counted_alike_before_and_after_a_tally(open_site):
    eu = paying(3)
    site = await open_site(connection("eu", eu))
    scrape = await scraper(site)
    await send(f"{site.url}/webhooks/eu", [*eu.webhooks, eu.webhooks[0]])
    await site.post("eu", b"{")
    seen = await scrape()
    assert (seen["deliveries eu waiting"], seen["deliveries eu applied"]) == (3, 0)
    assert seen["inbox_lag_seconds eu"] > 0
    assert [await advance(site), await advance(site)] == [0, 0]  # undecided ones are not tallied

    await site.settle()
    await site.pool.execute(
        "UPDATE deliveries SET state = (ARRAY['duplicate', 'dead'])[id] WHERE id <= 2"
    )
    expected = {
        "deliveries_received_total eu": 3,
        **{f"deliveries eu {state}": 1 for state in ("applied", "duplicate", "dead")},
        "inbox_lag_seconds eu": 0,
        "follow_ups": 3,
        "webhooks_redelivered_total eu": 1,
        "webhooks_rejected_total malformed_body eu": 1,
        "webhooks_rejected_total bad_signature eu": 0,
    }

    async def figures():
        seen = await scrape()
        return {name: seen.get(name) for name in expected}

    await until_equal(figures, expected)
    await until_equal(lambda: advance(site), await inbox.newest_id(site.pool))
    assert await figures() == expected
    assert (await scrape())["follow_up_lag_seconds"] > 0


async def test_a_delivery_that_commits_after_later_ones_is_still_counted(open_site):
    eu = paying(2)
    site = await open_site(connection("eu", eu))
    async with site.pool.acquire() as slow, slow.transaction():
        await inbox.store(
            slow, site.runtime.keyring, [Arrival("late", "eu", b"{}")], Origin.POLL, dispatch=False
        )
        await site.deliver("eu", eu.webhooks)
        assert [await advance(site) for _ in range(3)] == [0, 0, 0]
    await site.settle()
    await until_equal(lambda: advance(site), 3)
    assert (await (await scraper(site))())["deliveries_received_total eu"] == 3


async def test_redriven_deliveries_are_counted_under_their_new_states(open_site):
    eu = paying(4)
    site = await open_site(connection("eu", eu))
    await send(f"{site.url}/webhooks/eu", eu.webhooks)
    await site.pool.execute(
        "UPDATE deliveries SET state = (ARRAY['ignored', 'ignored', 'duplicate', 'ignored'])[id]"
    )
    await until_equal(lambda: advance(site), 4)
    async with site.runtime.transaction() as db:
        await inbox.redrive(db, State.IGNORED, [2, 4], None, None)
    await site.settle()

    scrape = await scraper(site)
    for _ in ("before the next tally", "after it"):
        seen = await scrape()
        states = [seen[f"deliveries eu {state}"] for state in ("applied", "ignored", "duplicate")]
        assert (seen["deliveries_received_total eu"], states) == (4, [2, 1, 1])
        await until_equal(lambda: advance(site), 4)


async def test_findings_and_holds(open_site):
    site = await open_site()
    await site.pool.execute(
        """INSERT INTO findings (connection, subject, provider_ref, kind, severity, holds, detail,
                                 healable, first_seen)
           SELECT 'eu', 'P1', 'P1', kind, 'break', true, '', false, now() - interval '2 days'
           FROM unnest(ARRAY['amount_mismatch', 'status_mismatch']) kind"""
    )
    seen = await (await scraper(site))()
    assert (seen["findings break"], seen["findings critical"], seen["holds blocked"]) == (2, 0, 1)
    assert seen["findings_oldest_age_seconds break"] >= 2 * 86_400


async def test_unknown_payments(open_site):
    async with open_checkout(open_site, worker=False) as checkout:
        await checkout.ask()
        await checkout.site.pool.execute("UPDATE requests SET state = 'unknown'")
        seen = await (await scraper(checkout.site))()
    assert (seen["unknown_requests payment"], seen["unknown_requests refund"]) == (1, 0)


async def test_pending_payouts(open_site, tmp_path):
    shop = await Seller().open(open_site, tmp_path)
    shop.pay(1000)
    await shop.prove()
    batch = await shop.cut()
    await shop.instruct(batch)
    seen = await (await scraper(shop.site))()
    assert (seen["pending_payouts pending"], seen["pending_payouts sent"]) == (1, 0)


async def test_the_rules_and_the_docs_name_the_metrics_that_exist(open_site):
    site = await open_site(connection("eu", AdyenAccount()))
    served = {name.split()[0] for name in await (await scraper(site))()}
    groups = yaml.safe_load((ROOT / "deploy" / "alerts.yml").read_text())["groups"]
    expressions = " ".join(rule["expr"] for group in groups for rule in group["rules"])
    assert set(re.findall(r"tallygate_(\w+)", expressions)) - served == {"cell_up"}  # tests/cells/
    assert served <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "operations.md").read_text()))
