"""A batch pays what is owed and proven, once, and says what it kept back."""

import asyncio
import csv
import io
from collections import Counter

import pytest

from services.settlement.batches import settle_now
from simulator import DAY, HOUR, Server, StripeAccount, faults, traffic
from tests.support.running_clock import running_clock
from tests.support.settling import START, Seller, lines
from tests.support.site import connection, section
from tests.support.traffic import NOW, QUICK, day, tell


@pytest.fixture
async def seller(open_site, tmp_path):
    return await Seller().open(open_site, tmp_path)


async def test_a_batch_nets_every_kind_of_line(open_site, tmp_path):
    terms = ("--fee-basis-points", 200, "--reserve-basis-points", 1000, "--terms-from", day(START))
    seller = await Seller().open(open_site, tmp_path, *terms)
    _, refunded, disputed = (seller.pay(amount) for amount in (50_000, 10_000, 5000))
    seller.eu.refund(refunded, 2000, at=seller.at + HOUR)
    seller.eu.chargeback(disputed, at=seller.at + HOUR)
    await seller.prove()

    batch = await seller.cut()

    # The refund and the dispute have used up their own payments' reserves.
    totals = {"gross": 65_000, "refunds": -2000, "disputes": -5000, "fees": -1300, "reserve": -4900}
    assert {name: batch[name] for name in totals} == totals
    assert (batch["net"], batch["state"]) == (sum(totals.values()), "due")
    assert await seller.cut() is None


async def test_a_held_payment_is_withheld_and_then_released_once(seller):
    sound, drifting = seller.pay(1000), seller.pay(2000)
    await seller.prove(misstating="20.00")

    first = await seller.cut()
    assert (first["net"], lines(first)) == (1000, [("withheld", drifting, -2000)])
    assert first["items"][-1]["reason"] == "held"
    await seller.send(first)
    assert await seller.cut() is None
    assert [(h["provider_ref"], h["mode"]) for h in await seller.site.json("gate", "list")] == [
        (drifting, "enforced")
    ]

    await seller.prove(misstating="10.00")
    second = await seller.cut()
    assert (second["net"], lines(second)) == (2000, [("released", drifting, 2000)])
    assert [(h["provider_ref"], h["mode"]) for h in await seller.site.json("gate", "list")] == [
        (sound, "too_late")
    ]
    assert await seller.cut() is None
    assert await seller.site.json("settlements", "withheld") == []


async def test_a_credit_waits_for_proof_and_a_debit_does_not(seller):
    paid, kept = seller.pay(1000), seller.pay(9000)
    await seller.prove()
    await seller.cut()
    new = seller.pay(4000)
    seller.eu.refund(paid, 300, at=seller.at + HOUR)

    second = await seller.cut()
    assert lines(second) == [("withheld", new, -4000)]
    assert (second["refunds"], second["carried_forward"], second["net"]) == (-300, 300, 0)
    assert (second["state"], await seller.troubles()) == (
        "nothing_due",
        [("negative_balance", -300)],
    )

    seller.eu.refund(new, 1500, at=seller.at + HOUR)
    third = await seller.cut()
    assert (lines(third), third["carried_forward"]) == ([("released", new, 1500)], 300)

    await seller.prove()
    last = await seller.cut()
    assert (lines(last), last["net"]) == ([("released", new, 2500)], 2200)
    assert kept not in {item["provider_ref"] for item in last["items"]}
    assert await seller.troubles() == []


async def test_a_debt_alerts_only_past_its_threshold(open_site, tmp_path):
    settings = section("settlement", alert_above_debt={"EUR": 500})
    seller = await Seller().open(open_site, tmp_path, settings=settings)
    ref = seller.pay(1000)
    await seller.prove()
    await seller.cut()
    for amount, expected in ((500, []), (1, [("negative_balance", -501)])):
        seller.eu.refund(ref, amount, at=seller.at)
        await seller.cut()
        assert await seller.troubles() == expected


async def test_a_stale_reconciliation_withholds_everything_and_alerts(seller):
    ref = seller.pay(1000)
    await seller.prove()
    await seller.site.pool.execute(
        "UPDATE connections SET complete_run_at = now() - interval '37h'"
    )

    batch = await seller.cut()
    assert (batch["net"], batch["items"][-1]["reason"]) == (0, "reconciliation_stale")
    assert await seller.troubles() == [("stuck", None)]

    await seller.compare()
    assert lines(await seller.cut()) == [("released", ref, 1000)]
    assert await seller.troubles() == []


@running_clock
async def test_an_override_releases_and_a_missing_journal_withholds(seller):
    damaged, drifting = seller.pay(1000), seller.pay(2000)
    await tell(seller.site, seller.eu)
    await seller.site.pool.execute("UPDATE payments SET before_books = 1 WHERE ref = $1", damaged)
    await seller.prove(misstating="20.00")
    kept = {("withheld", damaged, -1000), ("withheld", drifting, -2000)}
    assert set(lines(await seller.cut())) == kept

    await seller.site.start_worker()
    signed = ("--approver", "treasurer", "--reason", "checked", "--for", "1h")
    await seller.site.json("gate", "override", drifting, *signed)
    assert lines(await seller.cut()) == [("released", drifting, 2000)]


async def test_the_batch_and_the_single_check_agree_on_every_payment(open_site, tmp_path):
    seller = Seller(capture="manual")
    traffic.generate(seller.eu, 120, now=NOW, faults=faults.available(seller.eu))
    await seller.open(open_site, tmp_path)
    seller.at = NOW - 7 * DAY
    await seller.prove()
    seller.pay(777)
    await tell(seller.site, seller.eu)

    batches = (await seller.site.json("settlements", "run"))["settlements"]

    key = (await seller.site.json("keys", "create", "--role", "viewer"))["key"]
    owed, paid = Counter(), Counter()
    for each in batches:
        for item in (await seller.batch(each["id"]))["items"]:
            paid[item["provider_ref"]] += item["amount"]
            owed[item["provider_ref"]] += item["amount"] * (item["kind"] != "withheld")
    reasons = set()
    for ref in filter(None, owed):
        answer = await (await get(seller, f"/v1/gate/{ref}", key)).json()
        assert paid[ref] == (owed[ref] if answer["allowed"] else min(0, owed[ref])), ref
        reasons.add(answer["reason"])
    assert reasons == {None, "held", "not_proven"}


async def test_a_backfill_pays_only_what_moved_after_the_start(open_site):
    stripe, start = StripeAccount(), (NOW // DAY - 20) * DAY
    with faults.webhooks_lost(stripe):
        old, older = (stripe.pay(n, "USD", at=start - 9 * DAY) for n in (7000, 9000))
        stripe.refund(older, 400, at=start - 8 * DAY)
        stripe.refund(old, 100, at=start - HOUR)
        stripe.refund(old, 250, at=start + DAY)
        straddling = stripe.authorize(3000, "USD", at=start - DAY)
        stripe.capture(straddling, at=start + HOUR)
        new = stripe.pay(1000, "USD", at=start)
    async with Server(stripe) as base_url:
        site = await open_site(QUICK + connection("shop", stripe, base_url), worker=True)
        await site.json("merchants", "update", "default", "--paid-by=us", "--paid-from", day(start))
        await site.json("backfill")
        await site.reconcile()
        await site.stop_worker()

    (batch,) = (await site.json("settlements", "run"))["settlements"]

    paid = Counter()
    for item in (await site.json("settlements", "show", batch["id"]))["items"]:
        paid[item["provider_ref"]] += item["amount"]
    assert paid == {older: 0, old: -250, straddling: 3000, new: 1000}
    assert batch["net"] == 3750


async def test_a_merchant_that_the_provider_pays_gets_no_batch(seller):
    await seller.site.json("merchants", "add", "theirs")

    assert (await seller.site.json("settlements", "run"))["settlements"] == []
    for merchant, said in (("theirs", "the provider pays"), ("nobody", "no merchant has")):
        result = await seller.site.run("settlements", "run", merchant)
        assert (result.exit_code, said in result.output) == (2, True)


async def test_a_dry_run_shows_the_batch_and_changes_nothing(seller):
    _, drifting = seller.pay(1000), seller.pay(2000)
    await seller.prove(misstating="20.00")

    dry = await seller.site.json("settlements", "run", "--dry-run")
    assert [each["net"] for each in dry["settlements"]] == [1000]
    assert [(w["provider_ref"], w["amount"]) for w in dry["withheld"]] == [(drifting, 2000)]
    assert "-20.00" in (await seller.site.run("settlements", "run", "--dry-run")).output
    assert await seller.site.json("settlements", "list") == []
    assert await seller.site.json("settlements", "withheld") == []

    assert (await seller.site.json("settlements", "run"))["withheld"] == dry["withheld"]
    assert (await seller.site.json("settlements", "run"))["settlements"] == []
    assert "10.00" in (await seller.site.run("settlements", "list")).output


async def test_cuts_that_race_each_other_and_intake_take_each_entry_once(seller):
    async def cut():
        async with seller.site.pool.acquire() as db, db.transaction():
            await settle_now(db, seller.site.runtime.settings, "default", seller.now, "test")

    for _ in range(4):
        for _ in range(10):
            seller.pay(100)
        await asyncio.gather(tell(seller.site, seller.eu), cut(), cut(), cut())
        assert await seller.cut() is None
    await seller.prove()
    await seller.cut()

    batches = (await seller.site.json("settlements", "list"))[::-1]
    assert [b["from_seq"] for b in batches] == [0, *(b["to_seq"] for b in batches[:-1])]
    assert sum(b["gross"] for b in batches) == sum(b["net"] for b in batches) == 4000


async def get(seller, path, key):
    async with seller.site.http.get(path, headers={"Authorization": f"Bearer {key}"}) as response:
        await response.read()
        return response


async def test_the_api_gives_a_batch_with_items_that_add_up_to_its_payout(seller):
    for amount in (1000, 2000, 3000):
        seller.pay(amount)
    await seller.prove(misstating="20.00")
    batch = await seller.cut()
    await seller.send(batch)
    key = (await seller.site.json("keys", "create", "--role", "merchant"))["key"]
    of_the_day = f"/v1/merchants/default/settlements?date={batch['date']}"

    (shown,) = (await (await get(seller, of_the_day, key)).json())["data"]
    assert shown["items"] == {"data": batch["items"], "next_after": None}
    assert [payout["amount"] for payout in shown["payouts"]] == [shown["net"]] == [4000]

    paged, after = [], 0
    while after is not None:
        path = f"/v1/settlements/{batch['id']}/items?limit=1&after={after}"
        page = await (await get(seller, path, key)).json()
        paged, after = paged + page["data"], page["next_after"]
    assert paged == batch["items"]

    by_http = await (await get(seller, f"{of_the_day}&format=csv", key)).text()
    by_command = (await seller.site.run("settlements", "show", batch["id"], "--csv")).stdout
    assert by_http.splitlines() == by_command.splitlines()
    assert sum(int(row["amount"]) for row in csv.DictReader(io.StringIO(by_http))) == 4000
    assert "withheld" in (await seller.site.run("settlements", "show", batch["id"])).output

    await seller.site.json("merchants", "add", "other")
    theirs = (await seller.site.json("keys", "create", "--role=merchant", "--merchant=other"))[
        "key"
    ]
    assert (await (await get(seller, "/v1/payouts", theirs)).json())["data"] == []
    for path, holder, status in (
        (of_the_day, theirs, 404),
        (f"/v1/settlements/{batch['id']}/items", theirs, 404),
        (f"/v1/settlements/{10**30}/items", key, 404),
        ("/v1/merchants/default/settlements?date=soon", key, 400),
        ("/v1/merchants/default/settlements?format=csv", key, 422),
    ):
        assert (await get(seller, path, holder)).status == status, path
