"""Sequences that broke other products. Each gives its result in every order, with duplicates."""

import itertools
import tomllib
from collections import Counter

import pytest
from msgspec.structs import replace

from domain.ledger.booking import Booking
from services.runtime import ProviderConnection
from settings.connections import Connection
from simulator import DAY, HOUR, AdyenAccount, StripeAccount
from simulator.adyen import reports as adyen_reports
from simulator.stripe import reports
from tests.support.site import connection, figures
from tests.support.traffic import NOW, OLD, found, load, open_shop, orders, outcomes


@pytest.fixture(params=["2020-08-27", "2025-03-31.basil"])
def stripe(request):
    return StripeAccount(api_version=request.param)


@pytest.fixture
def adyen():
    return AdyenAccount(capture="manual")


def assert_in_every_order(account, expected):
    """`expected` has each payment's currency, authorized, captured, refunded and disputed."""
    settings = tomllib.loads(connection("shop", account))["connections"]["shop"]
    translate = ProviderConnection("shop", Connection.model_validate(settings)).translate
    bodies = [webhook.signed().body for webhook in account.webhooks]
    owed = sum(captured - refunded - lost for _, _, captured, refunded, lost in expected.values())
    for order in orders([body for body in bodies if translate(body).update]):
        payments = {}
        booking = Booking("shop", 1, "default", payments, {}, itertools.count(1), lambda *_: None)
        for delivery, body in enumerate([order[0], *order, *order]):
            booking.take(delivery, translate(body).update)
        assert {ref: figures(each.position) for ref, each in payments.items()} == expected
        assert not any(each.troubled for each in payments.values())
        posted = Counter()
        for posting in (p for journal in booking.journals for p in journal.postings):
            posted[posting.account] += posting.amount
        assert posted == Counter(processor_receivable=owed, merchant_payable=-owed)


def keep(account, *types):
    account.webhooks[:] = [webhook for webhook in account.webhooks if webhook.type in types]


def test_refund_totals_are_cumulative(stripe):
    ref = stripe.pay(1000, "USD", at=OLD)
    stripe.refund(ref, 300, at=OLD + 1)
    stripe.refund(ref, 200, at=OLD + 2)
    keep(stripe, "charge.succeeded", "charge.refunded")
    assert_in_every_order(stripe, {ref: ("USD", 1000, 1000, 500, 0)})


@pytest.mark.parametrize("follows", [(), ("refund.created",)])
def test_a_refund_counts_once_with_or_without_its_own_event(follows):
    stripe = StripeAccount()
    ref = stripe.pay(1000, "USD", at=OLD)
    stripe.refund(ref, at=OLD + 1)
    keep(stripe, "charge.succeeded", "charge.refunded", *follows)
    assert b'"refunds"' not in stripe.webhooks[-1].signed().body
    assert_in_every_order(stripe, {ref: ("USD", 1000, 1000, 1000, 0)})


@pytest.mark.parametrize("pending", [True, False])
def test_a_stale_snapshot_cannot_revive_a_cancelled_or_failed_refund(stripe, pending):
    ref = stripe.pay(1000, "USD", at=OLD)
    refund = stripe.refund(ref, 400, at=OLD + 1, pending=pending)
    stripe.fail_refund(refund, at=OLD + DAY, canceled=pending)
    assert_in_every_order(stripe, {ref: ("USD", 1000, 1000, 0, 0)})


def test_a_refund_made_again_after_it_failed_counts_once(stripe):
    ref = stripe.pay(1000, "USD", at=OLD)
    stripe.fail_refund(stripe.refund(ref, 400, at=OLD + 1), at=OLD + DAY)
    stripe.refund(ref, 400, at=OLD + 2 * DAY)
    assert_in_every_order(stripe, {ref: ("USD", 1000, 1000, 400, 0)})


def test_a_late_balance_transaction_is_no_second_capture(stripe):
    ref = stripe.pay(1000, "USD", at=OLD, late_fee=True)
    assert_in_every_order(stripe, {ref: ("USD", 1000, 1000, 0, 0)})


def test_a_bank_debit_is_withdrawn_by_a_dispute_weeks_later(stripe):
    ref = stripe.start_debit(1000, "EUR", at=OLD)
    stripe.finish_debit(ref, at=OLD + 3 * DAY)
    stripe.dispute(ref, at=OLD + 18 * DAY)
    assert_in_every_order(stripe, {ref: ("EUR", 1000, 1000, 0, 1000)})


def test_an_inquiry_posts_nothing(stripe):
    ref = stripe.pay(1000, "USD", at=OLD)
    stripe.close_dispute(stripe.dispute(ref, at=OLD + DAY, inquiry=True), at=OLD + 2 * DAY)
    assert_in_every_order(stripe, {ref: ("USD", 1000, 1000, 0, 0)})


@pytest.mark.parametrize("refunded", [100, 400, 600])
def test_a_released_hold_is_not_a_refund(stripe, refunded):
    ref = stripe.authorize(1000, "USD", at=OLD)
    stripe.capture(ref, 600, at=OLD + HOUR)
    stripe.refund(ref, refunded, at=OLD + DAY)
    assert_in_every_order(stripe, {ref: ("USD", 1000, 600, refunded, 0)})


def test_a_raised_authorisation_is_captured_in_steps(stripe):
    ref = stripe.authorize(1000, "USD", at=OLD)
    stripe.raise_authorization(ref, 1500, at=OLD + 1)
    stripe.capture(ref, 700, at=OLD + 2, final=False)
    stripe.capture(ref, at=OLD + 3)
    assert_in_every_order(stripe, {ref: ("USD", 1500, 1500, 0, 0)})


async def test_the_dashboard_export_may_gain_a_column_in_the_middle(open_site):
    stripe = StripeAccount()
    stripe.refund(stripe.pay(1000, "USD", at=OLD), 300, at=OLD + HOUR)
    lines = reports.balance_history(stripe).decode().splitlines()
    wider = [line.replace(",", ",9.99," if i else ",Novelty,", 1) for i, line in enumerate(lines)]
    site = await open_site()
    inspected = await site.json("inspect", site.file("wider.csv", "\n".join(wider)))
    assert (inspected["rows"], inspected["net"]) == (2, {"USD": stripe.funds()["USD"].balance})


async def test_a_row_of_an_unknown_category_is_counted_and_labelled(open_site):
    stripe = StripeAccount()
    stripe.pay(1000, "USD", at=OLD)
    stripe.book("moon_levy", -70, "USD", at=OLD)
    stripe.settle(until=NOW)
    site = await open_shop(open_site, stripe)
    path = site.file("payouts.csv", reports.payout_reconciliation(stripe))
    assert (await site.json("inspect", path))["labels"] == {"charge": 1, "moon_levy": 1}
    await site.json("import", path)
    balances = await site.balances()
    assert balances["adjustments", "USD"] == 70
    assert ("processor_receivable", "USD") not in balances


async def test_colons_in_a_reference_verify_and_a_repeat_posts_once(open_site):
    adyen = AdyenAccount()
    ref = adyen.authorize(1000, "EUR", at=OLD, order="03-02-2031-11:20:00")
    adyen.webhooks *= 2
    site = await open_shop(open_site, adyen)
    assert (await site.positions())[ref]["merchant_reference"] == "03-02-2031-11:20:00"
    assert await outcomes(site) == {("applied", None): 1}
    assert (await site.balances())["processor_receivable", "EUR"] == 1000


def test_two_attempts_at_one_order_are_two_payments(adyen):
    refused = adyen.refuse(1000, "EUR", at=OLD, order="order-1")
    granted = adyen.authorize(1000, "EUR", at=OLD + 1, order="order-1")
    assert_in_every_order(adyen, {refused: ("EUR", 0, 0, 0, 0), granted: ("EUR", 1000, 0, 0, 0)})


def recaptured(adyen):
    ref = adyen.authorize(1000, "EUR", at=OLD)
    first = adyen.capture(ref, at=OLD + 1)
    adyen.fail_capture(first, at=OLD + HOUR)
    return ref, first, adyen.capture(ref, at=OLD + 2 * HOUR)


def test_a_failed_capture_is_recovered_by_another(adyen):
    ref, _, _ = recaptured(adyen)
    assert_in_every_order(adyen, {ref: ("EUR", 1000, 1000, 0, 0)})


async def test_a_recovery_that_looks_like_a_redelivery_is_found_in_the_report(open_site, adyen):
    ref, first, second = recaptured(adyen)
    adyen.webhooks[-1] = replace(adyen.webhooks[-1], psp_reference=first)
    adyen.settle(until=NOW)
    site = await open_shop(open_site, adyen, worker=True)
    assert (await site.positions())[ref]["captured"] == 0
    for report in (adyen_reports.payment_accounting, adyen_reports.settlement_details):
        await load(site, report(adyen).replace(second.encode(), first.encode()))
    report = await site.reconcile()
    assert (found(report), report["blocked"]) == ({(ref, "amount_mismatch")}, [ref])
    await site.json("heal")
    assert (await site.positions())[ref]["captured"] == 1000


def test_a_rejected_refund_posts_nothing(adyen):
    ref = adyen.pay(1000, "EUR", at=OLD)
    adyen.reject("REFUND", ref, 400, at=OLD + 1)
    assert_in_every_order(adyen, {ref: ("EUR", 1000, 1000, 0, 0)})


def test_a_dispute_is_followed_without_its_payments_reference(adyen):
    ref = adyen.pay(1000, "EUR", at=OLD)
    dispute = adyen.chargeback(ref, at=OLD + DAY)
    adyen.reverse_chargeback(dispute, at=OLD + 2 * DAY, names_payment=False)
    adyen.second_chargeback(dispute, at=OLD + 3 * DAY, names_payment=False)
    assert_in_every_order(adyen, {ref: ("EUR", 1000, 1000, 0, 1000)})
