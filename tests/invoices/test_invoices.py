"""Payments made through Stripe Billing and Checkout get their reference and tax by every road."""

import json
from random import Random

import pytest

from db.postgres.migrate import scripts
from services.delivery.background_calls import attempt_call, poll_events
from services.reconciliation.running import read_provider
from services.runtime import ProviderConnection
from settings.connections import Connection
from simulator import DAY, Server, StripeAccount
from simulator.stripe import api
from simulator.stripe.objects import CURRENT_VERSION
from tests.support.site import connection
from tests.support.stopped_clock import OLD
from tests.support.stripe_types import departures
from tests.support.traffic import QUICK, assert_books_agree, keyed_shop, open_shop, stamp, tell

BEFORE_BASIL = "2024-06-20"
WITHOUT_PAYMENT = {"SIM-0005": 400, "SIM-0006": 900, "wired": 5000}


def billed(version=CURRENT_VERSION):
    """An account, and each payment's reference and tax."""
    stripe, at = StripeAccount(api_version=version), OLD
    pay, bill = stripe.pay_invoice, stripe.invoice
    named = {"order_id": "named"}
    expected = {
        stripe.check_out(1190, "EUR", at=at, reference="cart-1", tax=190): ("cart-1", 190),
        stripe.check_out(1200, "USD", at=at, reference="cart-2", tax=200, mode="subscription"): (
            "cart-2",
            200,
        ),
        pay(bill(1100, "ISK", at=at - 9 * DAY, tax=100), at=at): ("SIM-0002", 100),
        pay(bill(700, "USD", at=at, metadata=named), at=at): ("named", None),
        pay(bill(800, "USD", at=at), at=at, metadata={"order_id": "own"}): ("own", None),
        pay(bill(1000, "USD", at=at, tax=100, credit=400), at=at): ("SIM-0005", 60),
        stripe.pay(300, "USD", at=at): (None, None),
    }
    bill(900, "USD", at=at, credit=900)
    stripe.pay_out_of_band(bill(5000, "USD", at=at, metadata={"order_id": "wired"}), at=at + DAY)
    bill(600, "USD", at=at)  # never paid
    return stripe, expected


async def assert_invoiced(site, stripe, expected):
    taxes = dict(await site.pool.fetch("SELECT payment_ref, tax FROM invoiced_payments"))
    positions = await site.positions()
    assert {r: (p["merchant_reference"], taxes.get(r)) for r, p in positions.items()} == expected
    query = "SELECT reference, without_payment FROM invoices WHERE without_payment <> 0"
    assert dict(await site.pool.fetch(query)) == WITHOUT_PAYMENT
    await assert_books_agree(site, stripe)


def is_billing(webhook):
    return webhook.type.startswith(("invoice", "checkout"))


@pytest.mark.parametrize("version", [BEFORE_BASIL, CURRENT_VERSION])
@pytest.mark.parametrize("first", ["payments", "invoices", "shuffled"])
async def test_webhooks_in_any_order(open_site, version, first):
    stripe, expected = billed(version)
    site = await open_site(QUICK + connection("shop", stripe))
    webhooks = Random(1).sample(stripe.webhooks, len(stripe.webhooks))
    if first != "shuffled":
        webhooks.sort(key=is_billing, reverse=first == "invoices")
    for start in range(0, len(webhooks), 7):
        await site.deliver("shop", webhooks[start : start + 7])
    await assert_invoiced(site, stripe, expected)
    (invoice,) = (await site.json("payments", "explain", list(expected)[5]))["invoices"]
    assert (invoice["number"], invoice["amount"], invoice["tax"]) == ("SIM-0005", 1000, 60)


async def test_a_payments_own_reference_replaces_its_invoices(open_site):
    stripe = StripeAccount()
    ref = stripe.pay_invoice(stripe.invoice(800, "USD", at=OLD), at=OLD, metadata={"order_id": "o"})
    stripe.refund(ref, 100, at=OLD)
    own = [each for each in stripe.webhooks if each.type.startswith(("charge", "payment_intent"))]
    stripe.webhooks[:] = [each for each in stripe.webhooks if each not in own]
    site = await open_shop(open_site, stripe)
    assert (await site.positions())[ref]["merchant_reference"] == "SIM-0001"
    await site.deliver("shop", own)
    assert (await site.positions())[ref]["merchant_reference"] == "o"
    assert (await site.json("replay"))["ok"]


@pytest.mark.parametrize("road", ["backfill", "poll", "run", "fetch"])
async def test_a_key_finds_what_no_webhook_told(open_site, road):
    stripe, expected = billed()
    async with Server(stripe) as url:
        site = await open_site(QUICK + connection("shop", stripe, url))
        shop = site.runtime.connection("shop")
        if road == "backfill":
            await site.json("backfill")
        elif road == "poll":
            await poll_events(site.runtime, shop, shop.adapter.lists)
            await site.settle()
        elif road == "run":
            await site.deliver("shop", [each for each in stripe.webhooks if not is_billing(each)])
            assert (await read_provider(site.runtime, "shop")).error is None
        else:
            await site.deliver(
                "shop", [each for each in stripe.webhooks if each.type != "invoice_payment.paid"]
            )
            calls = await site.pool.fetch("SELECT * FROM errands")
            assert len(calls) == 6  # not for the one that credit paid
            assert [await attempt_call(site.runtime, call, 1) for call in calls] == [None] * 6
        await assert_invoiced(site, stripe, expected)


async def test_a_key_that_may_not_read_invoices_still_works(open_site):
    stripe, _ = billed()
    readable = "charge payment_intent dispute payout event balance_transaction_source"
    stripe.permissions = {f"{name}_read" for name in readable.split()}
    async with Server(stripe) as url:
        site = await open_site(QUICK + connection("shop", stripe, url))
        assert await site.runtime.connection("shop").adapter.lists.missing_permissions() == []
        await site.json("backfill")
        await assert_books_agree(site, stripe)
        await site.deliver("shop", [e for e in stripe.webhooks if e.type == "invoice.paid"])
        for call in await site.pool.fetch("SELECT * FROM errands"):
            assert await attempt_call(site.runtime, call, 1) == "fetch_refused"
        assert (await read_provider(site.runtime, "shop")).error is None
    assert await site.json("deliveries", "list", "--state", "dead") == []


async def test_events_that_were_ignored_before_the_upgrade_are_read_by_the_next_run(open_site):
    stripe, expected = billed(BEFORE_BASIL)
    site = await open_site(QUICK + connection("shop", stripe))
    await tell(site, stripe)
    marking = dict(scripts())[40].partition("INSERT INTO deliveries_to_reread")[1:]
    await site.pool.execute(
        """TRUNCATE invoices, invoice_payments;
           UPDATE payments SET reference = NULL WHERE reference_is_invoiced;"""
        + "".join(marking)
    )
    await read_provider(site.runtime, "shop")
    await assert_invoiced(site, stripe, expected)


def test_the_simulators_objects_are_as_stripe_publishes_them():
    stripe, _ = billed()
    sent = [each.with_snapshot() for each in stripe.webhooks if is_billing(each)]
    listed = api.get(stripe, "invoices", None, api.Query([("expand[]", "data.payments")]))
    assert len({each["data"]["object"]["object"] for each in sent}) == 3
    assert [fault for each in (*sent, listed) for fault in departures(each)] == []


def read(event_type, livemode=False, **item):
    event = {"type": event_type, "created": 9, "livemode": livemode, "data": {"object": item}}
    settings = Connection(provider="stripe", livemode=False)
    parsed = ProviderConnection("shop", settings).translate(json.dumps(event).encode())
    assert parsed.ignored == "moves_no_money"
    return parsed.invoice


PAID = {"id": "in_1", "currency": "usd", "status": "paid", "total": 900, "amount_due": 900}


def test_only_a_subscriptions_first_invoice_pays_its_order():
    details = {"subscription_details": {"metadata": {"order_id": "o-1"}}}
    for shape in (details, {"parent": details}):
        references = [
            read("invoice.paid", **PAID, **shape, number="A-1", billing_reason=why).reference[1]
            for why in ("subscription_create", "subscription_cycle")
        ]
        assert references == ["o-1", "A-1"]


def test_each_way_of_saying_that_an_invoice_was_paid_elsewhere():
    for fields, elsewhere in (
        ({"amount_paid": 900}, 0),
        ({"amount_paid": 0}, 900),
        ({"amount_paid": 900, "paid_out_of_band": True, "payment_intent": "pi_cancelled"}, 900),
        ({"amount_paid": 900, "amount_paid_off_stripe": 300}, 300),
        ({"amount_paid": 900, "payments": {"data": []}}, 900),
        ({"amount_paid": 900, "payments": {"data": [], "has_more": True}}, 0),
    ):
        invoice = read("invoice.paid", **PAID, **fields)
        assert (invoice.without_payment, invoice.payments) == (elsewhere, {})


def test_an_invoice_of_the_other_mode_or_that_cannot_be_read_is_passed_over():
    assert read("invoice.paid", livemode=True, **PAID) is None
    assert read("invoice.paid", **PAID | {"currency": "???"}) is None
    assert read("invoice.paid", **PAID | {"total": 10**30}) is None
    assert read("checkout.session.completed", id="cs_1", mode="setup") is None


async def test_orders_match_by_invoice_and_one_paid_without_a_payment_is_no_break(open_site):
    stripe, _ = billed()
    twice = {stripe.check_out(500, "USD", at=OLD, reference="cart-3") for _ in range(2)}
    orders = """cart-1 11.90 EUR, cart-2 12.00 USD, SIM-0002 1100 ISK, named 7.00 USD, own 8.00 USD,
        SIM-0005 10.00 USD, SIM-0006 9.00 USD, wired 50.00 USD, SIM-0008 6.00 USD,
        cart-3 5.00 USD"""
    lines = [",".join([*order.split(), "paid", stamp(OLD)]) for order in orders.split(",")]
    async with keyed_shop(open_site, stripe) as (site, _):
        text = "\n".join(["order_id,amount,currency,status,created_at", *lines])
        await site.json("orders", "import", site.file("orders.csv", text))
        report = await site.reconcile()
    found = {(each["kind"], each["merchant_reference"]) for each in report["findings"]}
    assert found == {
        ("order_unpaid", "SIM-0008"),
        ("order_paid_twice", "cart-3"),
        ("order_missing", None),
    }
    assert twice & set(report["blocked"])


async def test_thin_events_are_fetched(open_site):
    stripe = StripeAccount()
    stripe.thin_events = True
    ref = stripe.check_out(500, "USD", at=OLD, reference="cart-1", mode="subscription")
    async with keyed_shop(open_site, stripe) as (site, _):
        await site.settle()
        assert (await site.positions())[ref]["merchant_reference"] == "cart-1"
