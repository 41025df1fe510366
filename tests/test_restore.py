"""Back up and restore with the commands in docs/archive.md, and carry on."""

import asyncio
import os
import re
import subprocess
from pathlib import Path

from simulator import HOUR, send
from tests.archiving import MARCH, Shop
from tests.checkout import Checkout, open_checkout
from tests.scenes import TALLYGATE, booked, books, outcomes
from tests.settling import PAYEE, Seller
from tests.site import eventually
from tests.test_ledger import tamper
from tests.traffic import NOW, Processor, sale
from workers.local.programs import find_postgres

MANUAL = (Path(__file__).parents[1] / "docs" / "archive.md").read_text()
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
    """A new database and a new Temporal namespace, with the same settings and key."""
    site = await open_site()
    async with lost.pool.acquire() as db:
        await db.execute(f"DROP DATABASE {site.name} (FORCE)")
        await db.execute(f"CREATE DATABASE {site.name}")
    site.config.write_text(lost.config.read_text().replace(lost.name, site.name))
    await as_documented("pg_restore", site, folder)
    await site.runtime.refresh()
    await site.runtime.prepare()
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
    await shop.site.json("close", "2024-03")
    await shop.archive()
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
    await site.json("close", "2024-03")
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


async def test_no_merchant_is_paid_twice(open_site, tmp_path):
    shop = await Seller().open(open_site, tmp_path)
    shop.bank.detects_duplicates = False
    batches = []
    for amount in (1000, 200):
        shop.pay(amount)
        await shop.prove()
        batches.append(await shop.cut())
    await shop.instruct(batches[0])
    shop.pay(30)
    await shop.prove()
    await as_documented("pg_dump", shop.site, tmp_path)
    for batch in (*batches, await shop.cut()):
        await shop.send(batch)
    paid = shop.bank.work(at=shop.at)
    assert shop.bank.paid_to() == {(PAYEE, "EUR"): 1230}

    site = shop.site = await restored(open_site, shop.site, tmp_path)
    assert (await site.json(*ACCEPT))["payouts_in_doubt"] == 1
    answers = {}
    for each in paid * 2:
        money = ("--paid", f"{each.amount / 100:.2f}", "EUR")
        words = ("restore", "payout", each.id, "--merchant", "default", *money, "--by", "treasurer")
        answers[each.amount] = (await site.run(*words)).exit_code
    assert answers == {1000: 2, 200: 0, 30: 0}
    shop.pay(4)
    await shop.prove()
    for batch in batches:
        await shop.send(batch)
    await shop.send(await shop.cut())
    await shop.hear_bank()
    await shop.assert_books(paid=1234)


async def test_no_customer_is_charged_or_refunded_twice(open_site, tmp_path):
    async with open_checkout(open_site, timeout="5s", reverse_after="1h") as checkout:
        lost = checkout.site
        first = (await checkout.pay())["payment_id"]
        await checkout.at_rest()
        await lost.stop_worker()
        _, refund = await checkout.call("POST", f"/v1/payments/{first}/refunds", {"amount": 100})
        asked = [await checkout.ask(name) for name in ("shop", "eu")]
        # So long ago that Stripe would have forgotten its key by the time of the restore.
        await lost.pool.execute(
            "UPDATE requests SET created_at = now() - interval '2 days' WHERE kind = 'refund'"
        )
        await as_documented("pg_dump", lost, tmp_path)
        await lost.start_worker()
        await checkout.at_rest()
        await lost.stop_worker()

        site = await restored(open_site, lost, tmp_path)
        assert (await site.json(*ACCEPT))["requests_in_doubt"] == 3
        await site.start_worker()
        again = Checkout(site, checkout.server, checkout.accounts)
        again.key = checkout.key
        for each in asked:
            assert (await again.until(each))["state"] == "approved"
        asked_after = "SELECT inquired_at FROM requests WHERE id = $1"
        await eventually(lambda: site.pool.fetchval(asked_after, refund["id"]))
        await site.stop_worker()
        assert (len(checkout.calls("refund")), checkout.books.doubled()) == (1, [])
