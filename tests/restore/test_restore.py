"""Back up and restore with the commands in docs/archive.md, and carry on."""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from db.outgoing import outbox
from db.payment import requests
from domain.errors import UnreachableError
from domain.payment.requests import Request, new_id
from services.bank import reconciling
from services.startup import prepare, refresh_settings
from simulator import DAY, HOUR, send
from tests.ledger.test_ledger import tamper
from tests.support.archiving import MARCH, UNPROVED, Shop
from tests.support.checkout import Checkout, open_checkout
from tests.support.scenes import TALLYGATE, booked, books, outcomes
from tests.support.settling import OTHER_PAYEE, PAYEE, START, WHY, Seller
from tests.support.site import eventually, figures
from tests.support.traffic import NOW, Processor, day, sale
from workers.local.programs import find_postgres

MANUAL = (Path(__file__).parents[2] / "docs" / "archive.md").read_text()
ACCEPT = ("restore", "accept", "--by", "treasurer", "--reason", "the disk was lost")


async def as_documented(first_word, site, folder):
    (commands,) = re.findall(rf"```sh\n({first_word} .*?)```", MANUAL, re.DOTALL)
    env = os.environ | {
        "PATH": os.pathsep.join([str(find_postgres()), str(TALLYGATE.parent), os.defpath]),
        "OWNER_URL": site.database_url,
        "TALLYGATE_CONFIG": str(site.config),
        "TALLYGATE_DATA": str(site.folder),
    }
    done = await asyncio.to_thread(
        subprocess.run, ["sh", "-ec", commands], cwd=folder, env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr


async def restored(open_site, lost, folder):
    """A new database and a new Temporal namespace, with the same settings, key and witness."""
    site = await open_site(clock=lost.clock)
    async with lost.pool.acquire() as db:
        await db.execute(f"DROP DATABASE {site.name} (FORCE)")
        await db.execute(f"CREATE DATABASE {site.name}")
    witness = str(lost.folder / "witness")
    parts = [part.replace(lost.name, site.name) for part in lost.config.read_text().split(witness)]
    site.config.write_text(witness.join(parts))
    await as_documented("pg_restore", site, folder)
    await refresh_settings(site.runtime)
    await prepare(site.runtime)
    return site


async def test_the_books_carry_on_and_the_anchors_tell_what_was_lost(open_site, tmp_path):
    (archive := tmp_path / "archive").mkdir()
    shop = await Shop().open(open_site, store=str(archive))
    await shop.age(91)
    assert (await shop.archive())["bodies"] == 4
    shop.eu.pay(70, "EUR", at=MARCH)
    await send(f"{shop.site.url}/webhooks/shop", [shop.eu.webhooks.pop()])
    await as_documented("pg_dump", shop.site, tmp_path)
    shop.eu.pay(80, "EUR", at=MARCH)
    await shop.site.deliver("shop", shop.eu.webhooks)
    await shop.site.json("close", "2024-03", *UNPROVED)
    await shop.archive()
    await outbox.add(shop.site.pool, "payment.updated", "default", {})
    last_event = await shop.site.pool.fetchval("SELECT max(id) FROM outbox")

    site = shop.site = await restored(open_site, shop.site, tmp_path)
    assert sum("cut short" in fault for fault in await shop.faults()) == 2
    assert "restore accept" in await shop.refusal("archive", "run", code=1)
    await tamper(site, "UPDATE journals SET memo = 'changed' WHERE id = 1")
    assert "has been changed" in await shop.refusal(*ACCEPT, code=1)
    await tamper(site, "UPDATE journals SET memo = '' WHERE id = 1")
    assert (await site.json(*ACCEPT))["sets_aside"] == [2]
    assert (await site.json("audit"))[0]["action"] == "restore.accept"
    assert await site.pool.fetchval("SELECT nextval('outbox_id_seq')") > last_event

    await site.start_worker()
    await site.settle()
    assert len(await booked(site)) == 4
    await site.deliver("shop", [*shop.sent, *shop.eu.webhooks])
    assert (await booked(site), len(await outcomes(site))) == (books(shop.eu), 6)
    assert (await site.json("replay"))["deliveries"] == 6
    await site.json("close", "2024-03", *UNPROVED)
    assert (await shop.archive())["months"] == ["2024-01", "2024-02", "2024-03"]
    verified = await site.run("ledger", "verify")
    assert verified.exit_code == 0
    assert re.search("3 anchor.*treasurer.*the disk was lost", verified.stdout, re.DOTALL)


async def test_the_documented_heal_books_the_last_hours_too(open_site):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.lists(*sale("old", 500), *sale("young", 1000, NOW - HOUR))
    assert re.search("Healed 1 .* Left 1 still within grace", (await site.run("heal")).stdout)
    (command,) = re.findall("`tallygate (heal.*?)`", MANUAL)
    assert await site.json(*command.split()) == {"healed": 1}
    assert (await site.positions()).keys() == {"old", "young"}


async def back_up(site, folder):
    await site.runtime.witness.check(sends=True)  # as a running worker does
    await as_documented("pg_dump", site, folder)


async def paid_after_a_backup(open_site, folder):
    """Of three payouts, the backup has one instructed, one's batch, and only the sale of one."""
    shop = await Seller().open(open_site, folder)
    shop.bank.detects_duplicates = False
    batches = []
    for amount in (1000, 200):
        shop.pay(amount)
        await shop.prove()
        batches.append(await shop.cut())
    await shop.instruct(batches[0])
    shop.pay(30)
    await shop.prove()
    await back_up(shop.site, folder)
    for batch in (*batches, await shop.cut()):
        await shop.send(batch)
    return shop, batches


async def sell_and_settle_once_more(shop, batches):
    shop.pay(4)
    await shop.prove()
    for batch in (*batches, await shop.cut()):
        await shop.send(batch)
        if (await shop.batch(batch["id"]))["state"] == "needs_release":
            await shop.agreed("payouts", "release", batch["id"], *WHY)
            await shop.send(batch)
    await shop.hear_bank()


async def test_no_merchant_is_paid_twice(open_site, tmp_path):
    shop, batches = await paid_after_a_backup(open_site, tmp_path)
    await shop.hear_bank()
    shop.pay(500)
    lost_sale = list(shop.eu.webhooks)
    await shop.prove()
    shop.bank.reject_next()
    await shop.send(await shop.cut())
    await shop.hear_bank()
    assert shop.bank.paid_to() == {(PAYEE, "EUR"): 1230}

    site = shop.site = await restored(open_site, shop.site, tmp_path)
    with pytest.raises(UnreachableError, match="older than its witness"):
        await shop.send(batches[0])
    await shop.send(batches[1])
    assert (await shop.states(), list(shop.bank.outgoing.iterdir())) == (["pending"], [])
    status = await site.json("restore", "status", exits=(1,))
    assert [each["amount"] for each in status["payouts"]] == [1000, 200, 30, 500]
    assert "restore accept" in (await site.json("findings", "list"))[0]["detail"]

    assert (await site.json(*ACCEPT))["payouts_found"] == 4
    assert (await site.json("restore", "status"))["held_because"] is None
    await reconciling.read_incoming(
        site.runtime
    )  # the bank's old files, which nobody has to fetch again
    assert await shop.states() == ["paid", "paid", "paid", "failed"]
    await site.deliver("shop", lost_sale)
    await sell_and_settle_once_more(shop, batches)
    await shop.assert_books(paid=1734)
    assert await shop.troubles() == []
    assert await site.json("findings", "list", "--connection", "(restore)") == []


@pytest.mark.slow
async def test_what_people_decided_after_the_backup_is_checked_before_a_payout(open_site, tmp_path):
    shop = await Seller().open(open_site, tmp_path)
    await back_up(shop.site, tmp_path)
    await shop.update("--paid-from", day(START - 9 * DAY))
    await shop.agreed("merchants", "update", "default", "--bank-iban", OTHER_PAYEE)
    shop.eu.pay(4000, "EUR", at=START - DAY)
    lost_sale = list(shop.eu.webhooks)
    await shop.prove()
    shop.bank.reject_next()
    await shop.send(batch := await shop.cut())
    await shop.hear_bank()
    await shop.agreed("payouts", "release", batch["id"], *WHY)
    await shop.send(batch)
    await shop.hear_bank()
    await shop.site.json("merchants", "add", "unpaid")
    await shop.site.json("operators", "disable", "clerk")
    await shop.site.runtime.witness.check(sends=True)

    site = shop.site = await restored(open_site, shop.site, tmp_path)
    lost = (await site.json("restore", "status", exits=(1,)))["decisions"]
    assert [each["action"] for each in lost] == [
        *("merchant_saved", "bank_account_approved", "merchant_saved", "operator_disabled")
    ]
    assert "Add them again first: unpaid" in (await site.run(*ACCEPT)).output
    await site.json("merchants", "add", "unpaid")
    status = await site.run("restore", "status")
    assert re.search("replaced .*…6819.* sent .*…6819.*Disable again", status.stdout, re.DOTALL)
    assert "restore_noticed" not in status.output
    assert "Who pays default is put back" in (await site.run(*ACCEPT)).stdout
    assert "No restore waits" in (await site.run(*ACCEPT)).stdout
    await site.deliver("shop", lost_sale)
    await reconciling.read_incoming(site.runtime)
    shop.pay(500)
    await shop.prove()
    await shop.send(batch := await shop.cut())
    batch = await shop.batch(batch["id"])
    assert (batch["state"], batch["net"], batch["payouts"]) == ("needs_release", 500, [])
    assert re.search("pays the account …4300, but .* went to …6819", batch["waiting_for"])

    await shop.agreed("merchants", "update", "default", "--bank-iban", OTHER_PAYEE)
    assert "pays the account …6819. " in (await shop.batch(batch["id"]))["waiting_for"]
    release = await shop.agreed("payouts", "release", batch["id"], *WHY)
    await shop.send(batch)
    assert await shop.agreed("payouts", "release", batch["id"], *WHY) == release
    shop.pay(60)
    await shop.prove()
    await shop.send(await shop.cut())
    await shop.hear_bank()
    assert shop.bank.paid_to() == {(OTHER_PAYEE, "EUR"): 4560}


async def test_a_merchant_that_is_added_again_is_paid_as_it_was(open_site, tmp_path):
    shop = await Seller(merchant_account="Main").open(open_site, tmp_path)
    shop.pay(2000)
    await shop.prove(misstating="20.00")
    await shop.site.pool.execute("DELETE FROM gate_signals")  # as a worker does
    await back_up(shop.site, tmp_path)
    terms = ("--paid-by", "us", "--paid-from", day(START), "--bank-iban", OTHER_PAYEE)
    await shop.agreed("merchants", "add", "new", *terms, "--account", "Main")
    shop.pay(4000)
    await shop.prove()
    await shop.send((await shop.site.json("settlements", "run", "new"))["settlements"][0])

    site = await restored(open_site, shop.site, tmp_path)
    await site.json("merchants", "add", "new")
    lost = ("restore", "payout", "X", "--merchant", "new", "--paid", "1", "EUR", "--by", "ann")
    assert "first give new --paid-by us" in (await site.run(*lost)).output
    assert (await site.json(*ACCEPT))["payers_put_back"] == ["new"]
    new = (await site.json("merchants", "list"))[1]
    assert (new["paid_by"], new["paid_from"]) == ("us", day(START))
    assert await site.pool.fetchval("SELECT count(*) FROM gate_signals") == 1


async def test_a_refund_that_is_not_yet_booked_is_kept_back_until_it_fails(open_site, tmp_path):
    shop = await Seller().open(open_site, tmp_path)
    ref = shop.pay(1000)
    await shop.prove()
    refund = Request(new_id("0" * 24), "refund", "default", "shop", 400, "EUR", payment_ref=ref)
    async with shop.site.pool.acquire() as db, db.transaction():
        await requests.add(db, [requests.KeyedRequest(refund)])
        await db.execute("UPDATE requests SET state = 'submitted'")
    await shop.send(await shop.cut())
    await shop.hear_bank()
    await shop.assert_books(paid=600, owed=400)
    assert await shop.cut() is None

    await shop.site.pool.execute("UPDATE requests SET state = 'declined'")
    await shop.send(await shop.cut())
    await shop.hear_bank()
    await shop.assert_books(paid=1000)


@pytest.mark.slow
async def test_without_the_witness_a_person_books_the_payouts(open_site, tmp_path):
    shop, batches = await paid_after_a_backup(open_site, tmp_path)
    paid = shop.bank.work(at=shop.at)
    shutil.rmtree(shop.site.folder / "witness")

    site = shop.site = await restored(open_site, shop.site, tmp_path)
    assert "--without-witness" in (await site.run(*ACCEPT)).output
    answers = {}
    for each in paid * 2:
        money = ("--paid", f"{each.amount / 100:.2f}", "EUR")
        words = ("restore", "payout", each.id, "--merchant", "default", *money, "--by", "treasurer")
        answers[each.amount] = (await site.run(*words)).exit_code
    assert answers == {1000: 2, 200: 0, 30: 0}
    assert (await site.json(*ACCEPT, "--without-witness"))["payouts_in_doubt"] == 1
    await sell_and_settle_once_more(shop, batches)
    await shop.assert_books(paid=1234)


async def test_a_payout_waits_while_the_witness_cannot_be_written(open_site, tmp_path):
    shop = await Seller().open(open_site, tmp_path)
    shop.pay(1000)
    await shop.prove()
    batch, obstacle = await shop.cut(), shop.site.file("witness", "not a folder")
    with pytest.raises(UnreachableError, match=r"the witness in .* cannot be used"):
        await shop.send(batch)
    assert (await shop.states(), list(shop.bank.outgoing.iterdir())) == (["pending"], [])
    obstacle.unlink()
    await shop.send(batch)
    await shop.hear_bank()
    await shop.assert_books(paid=1000)


async def charge_and_refund(checkout, name):
    """As a client does, and does again: the ids that it is given."""
    body, key = checkout.body(name), f"order-{name}"
    status, payment = await checkout.call("POST", "/v1/payments", body, idempotency_key=key)
    assert status == 202, payment
    assert (await checkout.until(payment["payment_id"]))["state"] == "approved"
    path = f"/v1/payments/{payment['payment_id']}/refunds"
    status, refund = await checkout.call("POST", path, {"amount": 100}, idempotency_key=f"{key}-r")
    assert status == 202, refund
    return payment["payment_id"], refund["id"]


@pytest.mark.parametrize("has_witness", [True, False])
async def test_a_retry_is_one_charge_and_one_refund(open_site, tmp_path, has_witness):
    """Stripe has forgotten its keys by then. Adyen, which has no look-up, has not."""
    async with open_checkout(open_site, worker=False, timeout="5s") as checkout:
        lost, stripe = checkout.site, checkout.accounts["shop"]
        waiting = [await checkout.ask(name) for name in checkout.accounts]
        await back_up(lost, tmp_path)
        await lost.start_worker()
        ids = [await charge_and_refund(checkout, name) for name in checkout.accounts]
        await checkout.at_rest()
        await lost.stop_worker()
        uses = checkout.server._desk._uses
        for used in [used for used in uses if used[1] in (waiting[0], *ids[0])]:
            del uses[used]
        if not has_witness:
            shutil.rmtree(lost.folder / "witness")

        site = await restored(open_site, lost, tmp_path)
        again = Checkout(site, checkout.server, checkout.accounts)
        again.key, calls = checkout.key, len(checkout.books.calls)
        await site.start_worker()
        await eventually(site.runtime.witness.is_held)
        for asked in (("POST", "/v1/payments", again.body()), ("GET", f"/v1/refunds/{ids[0][1]}")):
            status, answer = await again.call(*asked)
            assert (status, answer["code"]) == (503, "restore_not_accepted")
        assert await site.deliver("eu", checkout.accounts["eu"].webhooks[:1]) == [200]
        assert len(checkout.books.calls) == calls

        accepted = await site.json(*ACCEPT, *([] if has_witness else ["--without-witness"]))
        counts = accepted["requests_found"], accepted["requests_in_doubt"]
        assert counts == ((6, 0) if has_witness else (0, 1))
        assert [await charge_and_refund(again, name) for name in again.accounts] == ids
        await again.until(ids[1][1], "submitted", of="refunds")
        await site.deliver("eu", checkout.accounts["eu"].webhooks)
        for each in waiting:
            assert (await again.until(each))["state"] == "approved"
        await again.at_rest()
        await site.stop_worker()
        theirs = stripe.payments | checkout.accounts["eu"].payments
        assert sorted((p.captured, p.refunded) for p in theirs.values()) == sorted(
            2 * [(1000, 0), (1000, 100)]
        )
        assert {ref: figures(p) for ref, p in (await site.positions()).items()} == {
            ref: figures(p) for ref, p in theirs.items()
        }


async def test_a_payment_that_adyen_cannot_be_asked_about_is_neither_sent_nor_reversed(
    open_site, tmp_path
):
    """Its key has lapsed, and it is past the time at which an unknown payment is reversed."""
    timers = {"timeout": "5s", "key_lifetime": "5s", "reverse_after": "1ms"}
    async with open_checkout(open_site, worker=False, **timers) as checkout:
        lost, eu = checkout.site, checkout.accounts["eu"]
        checkout.key = await checkout.key_for("operator")
        await back_up(lost, tmp_path)
        await lost.json("merchants", "add", "newcomer")
        await lost.start_worker()
        asking = ("POST", "/v1/payments", checkout.body("eu", merchant="newcomer"))
        payment_id = (await checkout.call(*asking, idempotency_key="k"))[1]["payment_id"]
        await checkout.at_rest()
        await lost.stop_worker()
        checkout.server.key_lifetime_seconds = 0

        site = checkout.site = await restored(open_site, lost, tmp_path)
        assert "Add them again first: newcomer" in (await site.run(*ACCEPT)).output
        await site.json("merchants", "add", "newcomer")
        await site.json(*ACCEPT)
        await site.start_worker()
        await eventually(lambda: site.pool.fetchval("SELECT inquired_at FROM requests"))
        _, again = await checkout.call(*asking, idempotency_key="k")
        assert (again["payment_id"], again["state"]) == (payment_id, "unknown")
        await site.deliver("eu", eu.webhooks)
        assert (await checkout.until(payment_id))["state"] == "approved"
        await site.stop_worker()
        assert [each["merchant"] for each in (await site.positions()).values()] == ["newcomer"]
        assert len(checkout.books.calls) == 1
