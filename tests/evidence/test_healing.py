"""Taking in the provider's own record of webhooks that never came."""

import pytest

from simulator import DAY, HOUR, AdyenAccount, StripeAccount, faults, traffic
from simulator.adyen import reports as adyen_reports
from simulator.stripe import reports
from tests.support.console import compare
from tests.support.site import figures
from tests.support.stopped_clock import NOW, OLD
from tests.support.traffic import (
    Processor,
    assert_books_agree,
    assert_funds_agree,
    found,
    keyed_shop,
    load,
    open_shop,
    row,
    sale,
    tell,
)


async def test_heal_fetches_the_record_and_the_late_webhooks_change_nothing(open_site):
    stripe = StripeAccount()
    async with keyed_shop(open_site, stripe) as (site, _):
        ref = stripe.pay(5000, "USD", at=OLD)
        stripe.refund(ref, 1000, at=OLD + HOUR)
        stripe.dispute(ref, 4000, at=OLD + DAY)
        assert (await site.reconcile())["blocked"] == [ref]
        assert await site.json("heal") == {"healed": 1}
        story = await site.json("payments", "explain", ref)
        assert {each["origin"] for each in story["deliveries"]} == {"heal"}
        assert (await site.reconcile())["findings"] == []
        await tell(site, stripe)
        await assert_books_agree(site, stripe)
        await assert_funds_agree(site, stripe)
        assert (await site.json("replay"))["ok"]


async def test_the_setting_heals_what_is_lost_but_never_a_conflict(open_site):
    stripe = StripeAccount()
    names = (
        "all_webhooks_lost",
        "capture_webhook_lost",
        "refund_webhooks_lost",
        "listed_amount_off",
    )
    *_, conflict = traffic.generate(stripe, 0, now=NOW, faults=names)
    async with keyed_shop(open_site, stripe, heal=True) as (site, _):
        assert (await site.reconcile())["blocked"] == [conflict.provider_ref]
        assert await site.json("heal", conflict.provider_ref) == {"healed": 0}
        await assert_books_agree(site, stripe)


async def test_a_webhook_within_its_grace_is_healed_only_by_name(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.lists(*sale("young", 1000, NOW - HOUR))
    assert await site.json("heal") == {"healed": 0}
    assert await site.json("heal", "young") == {"healed": 1}


async def test_after_a_run_a_named_payment_is_healed_without_comparing_the_rest(
    open_site, monkeypatch
):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.lists(*sale("named", 1000), *sale("other", 2000))
    await compare(site)
    monkeypatch.delattr("services.evidence.healing.snapshot")
    assert await site.json("heal", "named", "unheard-of") == {"healed": 1}
    assert {ref: row["captured"] for ref, row in (await site.positions()).items()} == {
        "named": 1000
    }


@pytest.mark.parametrize(
    ("account", "files"),
    [
        (
            AdyenAccount(capture="manual"),
            [adyen_reports.payment_accounting, adyen_reports.settlement_details],
        ),
        (AdyenAccount(), [adyen_reports.payment_accounting, adyen_reports.settlement_details]),
        (AdyenAccount(capture="manual"), [adyen_reports.settlement_details]),
        (AdyenAccount(), [adyen_reports.settlement_details]),
        (StripeAccount(), [reports.balance_change]),
        (StripeAccount(api_version="2020-08-27"), [reports.balance_change]),
        (StripeAccount(), [reports.balance_history]),
    ],
)
async def test_webhooks_that_come_after_healing_from_files_count_once(open_site, account, files):
    # Stripe's files cannot tell a bank debit that is on its way from one that has come in.
    traffic.generate(account, 150, now=NOW, without=["thin", "bank_debit"])
    faults.reorder(account)
    late = account.webhooks[::2]
    del account.webhooks[::2]
    site = await open_shop(open_site, account)
    for report in files:
        await load(site, report(account))
    assert (await site.json("heal"))["healed"]
    await site.deliver("shop", late)
    await assert_books_agree(site, account)
    assert (await site.json("replay"))["ok"]


async def test_instalments_healed_batch_by_batch_count_once_with_their_capture(open_site):
    adyen = AdyenAccount(capture="manual")
    ref = adyen.pay_in_instalments(30_000, "EUR", 4, at=OLD, every=DAY)
    for days in range(1, 10):
        adyen.pay_out(at=OLD + days * DAY)
    late = [each for each in adyen.webhooks if each.type == "CAPTURE"]
    adyen.webhooks[:] = [each for each in adyen.webhooks if each not in late]
    site = await open_shop(open_site, adyen)
    batches = [b for b in adyen_reports.settlement_batches(adyen).values() if ref.encode() in b]
    for some, captured in ((batches[:2], 15_000), (batches[2:3], 22_500)):
        for batch in some:
            await load(site, batch)
        assert await site.json("heal") == {"healed": 1}
        assert (await site.positions())[ref]["captured"] == captured
    await site.deliver("shop", late)
    await assert_books_agree(site, adyen)


@pytest.mark.parametrize("in_file", [{}, {"movement_id": "c1"}])
@pytest.mark.parametrize("in_event", [{}, {"movement_id": "c1"}])
async def test_a_healed_movement_counts_once_though_a_side_gives_it_no_id(
    open_site, in_file, in_event
):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.lists(*sale("p1", 1000, **in_file), row("refund", "p1", -300, OLD + HOUR))
    await site.json("heal")
    await processor.tell("succeeded", "p1", 1000, **in_event)
    await processor.tell("refunded", "p1", 300, OLD + HOUR, movement_id="r1")
    await processor.tell("refunded", "p1", 300, OLD + 2 * HOUR, movement_id="r2")
    await site.settle()
    assert figures((await site.positions())["p1"]) == ("EUR", 1000, 1000, 600, 0)


async def test_a_payment_that_the_two_sources_state_differently_is_not_healed(open_site):
    processor, site = await Processor.open(open_site, heal=True)
    await processor.lists(*sale("p1", 1000, OLD), first=OLD)
    await processor.settles(row("capture", "p1", 999, OLD), first=OLD)
    assert found(await site.reconcile()) == {("p1", "missing_locally")}
    assert await site.positions() == {}


async def test_a_refund_under_two_references_is_not_booked_twice(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.tell("succeeded", "p1", 1000)
    await processor.tell("refunded", "p1", 300, movement_id="ours")
    await site.settle()
    await processor.lists(*sale("p1", 1000), row("refund", "p1", -301, movement_id="theirs"))
    assert await site.json("heal") == {"healed": 0}
