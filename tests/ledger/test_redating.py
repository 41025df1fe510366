"""Two months of history by key, and the same history as schema 13 misdated and closed it."""

import json
from pathlib import Path

import pytest

from domain.ledger.facts import Movement
from domain.ledger.history import history_of
from providers.stripe.client import as_delivery
from services.delivery.apply import interpret
from services.ledger.redating import redate
from services.runtime import ProviderConnection
from settings.connections import Connection
from simulator import Server, StripeAccount
from tests.support.daily import ledger_days, on, only
from tests.support.older_site import migrated_site
from tests.support.site import connection, section
from tests.support.traffic import QUICK

FOLDER = Path(__file__).with_name("schema_13_misdated")
KNOWN = json.loads((FOLDER / "known.json").read_text())
MOVEMENTS = {
    ("2025-11-12", "capture", "USD"): 50_000,
    ("2025-11-30", "capture", "USD"): 3000,
    ("2025-12-02", "capture", "USD"): 20_000,
    ("2025-12-03", "capture", "USD"): 7000,
    ("2025-12-07", "refund", "USD"): -25_000,
}
# Each capture less 2.9% and 30 cents, paid out two business days later, and there on the next.
ARRIVALS = {
    ("2025-11-17", "arrival", "USD"): 48_520,
    ("2025-12-03", "arrival", "USD"): 2883,
    ("2025-12-05", "arrival", "USD"): 19_390,
}


def two_months():
    stripe = StripeAccount()
    stripe.refund(stripe.pay(50_000, "USD", at=on(11, 12)), 25_000, at=on(12, 7))
    stripe.capture(stripe.authorize(20_000, "USD", at=on(11, 28)), at=on(12, 2))
    in_parts = stripe.authorize(10_000, "USD", at=on(11, 29))
    stripe.capture(in_parts, 3000, at=on(11, 30), final=False)
    stripe.capture(in_parts, at=on(12, 3))
    stripe.settle(until=on(12, 6))
    return stripe


async def test_backfill_by_key_gives_each_movement_its_own_day(open_site):
    stripe = two_months()
    async with Server(stripe) as base_url:
        site = await open_site(connection("shop", stripe, base_url, books_from="2025-11-01"))
        await site.json("backfill")
    assert only(await ledger_days(site), "capture", "refund") == MOVEMENTS
    assert await ledger_days(site, "bank") == ARRIVALS
    closed = await site.json("close", "2025-11")
    closing = {each["account"]: each["closing"] for each in closed["accounts"]}
    assert (closing["processor_receivable"], closing["bank"]) == (2883, 48_520)
    assert (await site.json("replay"))["ok"]


@pytest.fixture
async def misdated(postgres, temporal, tmp_path):
    """`two_months` by key, and Adyen's webhooks for a refund, its capture and its authorisation.

    No report covers Adyen's payment, and Stripe's key has since been taken out of the settings.
    """
    settings = (
        QUICK
        + section("connections.shop", provider="stripe", livemode=False, books_from="2025-11-01")
        + section("connections.eu", provider="adyen", livemode=False, capture="manual")
    )
    dump, key = (FOLDER / "dump.sql").read_text(), KNOWN["encryption_key"]
    async with migrated_site(dump, key, settings, tmp_path, postgres, temporal) as site:
        yield site


async def test_a_run_puts_misdated_books_right_and_leaves_the_closed_month(misdated):
    site = misdated
    balances, before = await site.balances(), await ledger_days(site, dated="effective_on")
    assert before["2025-11-12", "refund", "USD"] == -25_000
    assert (await site.json("replay"))["ok"]
    await site.start_worker()
    await site.reconcile()

    adyen = {("2025-11-25", "capture", "EUR"): 9000, ("2025-12-05", "refund", "EUR"): -2000}
    assert only(await ledger_days(site), "capture", "refund") == MOVEMENTS | adyen
    assert await ledger_days(site, "bank") == ARRIVALS
    assert await site.balances() == balances
    after = await ledger_days(site, dated="effective_on")
    november = [{k: n for k, n in days.items() if k[0] < "2025-12"} for days in (before, after)]
    assert november[0] == november[1]
    assert only({k: n for k, n in after.items() if k[0] == "2025-12-01"}, "capture", "refund") == {
        ("2025-12-01", "capture", "USD"): -27_000,
        ("2025-12-01", "refund", "USD"): 25_000,
        ("2025-12-01", "refund", "EUR"): 2000,
    }
    audited = await site.pool.fetch("SELECT detail FROM audit WHERE action = 'redated'")
    assert sum(len(row[0].get("payments", ())) for row in audited) == 4
    assert (await site.json("replay"))["ok"]
    assert (await site.json("ledger", "verify"))["ok"]

    journals = await site.pool.fetchval("SELECT count(*) FROM journals")
    await site.reconcile()
    for name, each in site.runtime.connections.items():
        refs = await site.pool.fetch("SELECT ref FROM payments WHERE connection = $1", name)
        assert await redate(site.runtime, each, [row[0] for row in refs]) == 0
    assert await site.pool.fetchval("SELECT count(*) FROM journals") == journals


def test_a_capture_in_a_reply_is_dated_by_the_reply_and_not_by_its_intent():
    intent = {"id": "pi_1", "amount": 900, "currency": "usd", "status": "succeeded"}
    body = as_delivery("payment_intent", json.dumps({**intent, "created": on(11, 28)}).encode(), "")
    translate = ProviderConnection("shop", Connection(provider="stripe", livemode=False)).translate
    meant = interpret({"origin": "reply", "received": on(12, 2)}, body.body, translate, None)
    assert history_of(meant.update.facts).captures == [Movement(900, on(12, 2))]
