"""Saves real workflows' histories: `pytest tests/releases/record_histories.py`.

A history that is saved already is never replaced, since it stands for workflows in flight.
To record a new workflow or a new path, add a scene that saves under a new name.
"""

import json
from contextlib import suppress
from pathlib import Path

from temporalio.service import RPCError

from simulator import AdyenAccount, Server, StripeAccount, send
from tests.gate.test_gate import Shop
from tests.support.checkout import open_checkout
from tests.support.long_lived import lengthen, until_continued
from tests.support.running_clock import running_clock
from tests.support.scenes import NOW, fail_writes, failed_writes, mend
from tests.support.settling import Seller
from tests.support.site import connection, eventually, section
from tests.support.traffic import Processor, receiver, sale

pytestmark = running_clock
FOLDER = Path(__file__).with_name("histories")
# What describes the machine, or plays no part in a replay.
DROPPED = {"identity", "stackTrace", "workerVersion", "binaryChecksum", "taskId"}
DROPPED |= {"meteringMetadata", "requestId", "prevAutoResetPoints"}


async def save(site, name, status="Completed", where=""):
    """The first run of the workflow type that `name` begins with, once one has ended so."""
    client = await site.temporal()
    query = f"WorkflowType = '{name.partition('.')[0]}' AND ExecutionStatus = '{status}' {where}"

    async def ended():
        return [each async for each in client.list_workflows(query)]

    run = (await eventually(ended))[-1]
    history = await client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()
    events = json.loads(history.to_json(), object_hook=tidied)["events"]
    lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
    if not (path := FOLDER / f"{name}.json").exists():
        path.write_text(f'{{"events":[\n{lines}\n]}}\n')


def tidied(values):
    if values.get("signalName") == "changed":
        values.pop("input", None)  # only ever padding
    if "normalName" in values:  # a worker's own queue, which is named after its host
        values["name"] = "sticky"
    return {key: value for key, value in values.items() if key not in DROPPED}


async def test_deliveries(open_site):
    eu = AdyenAccount()
    quick = section("deliveries", first_retry="200ms", longest_retry="200ms", catch_up=False)
    site = await open_site(connection("eu", eu) + quick, worker=True)
    eu.pay(1000, "EUR", at=NOW)
    await site.deliver("eu", [eu.webhooks.pop()])
    await save(site, "Delivery.applied")

    await fail_writes(site, "%")
    eu.pay(1000, "EUR", at=NOW)
    await site.deliver("eu", [eu.webhooks.pop()])
    await save(site, "Delivery.dead", "Failed")
    await save(site, "Delivery.capped", "Failed")

    before, ref = await failed_writes(site), eu.pay(1000, "EUR", at=NOW)
    await send(f"{site.url}/webhooks/eu", eu.webhooks)

    async def failed_twice():
        return await failed_writes(site) > before + 1

    await eventually(failed_twice)
    await mend(site)
    identity = await site.pool.fetchval("SELECT identity FROM deliveries ORDER BY id DESC LIMIT 1")
    await save(site, "Delivery.retried", where=f"AND WorkflowId = 'delivery:eu:{identity}'")
    assert ref in await site.positions()


async def test_a_backlog(open_site):
    eu = AdyenAccount()
    for _ in range(50):
        eu.pay(1000, "EUR", at=NOW)
    site = await open_site(connection("eu", eu))
    await send(f"{site.url}/webhooks/eu", eu.webhooks)
    await site.start_worker()
    await save(site, "CatchUp.applied")
    await save(site, "Delivery.outcome-given", where="AND HistoryLength < 6")


async def test_a_run(open_site):
    processor, site = await Processor.open(open_site)
    await processor.lists(*sale("first", 1000))
    await site.reconcile()
    await save(site, "Reconciliation.finished")


async def test_a_fetch_that_keeps_failing(open_site):
    stripe = StripeAccount()
    stripe.thin_events = True
    stripe.pay(1000, "USD", at=NOW, with_intent=False)
    server = Server(stripe)
    async with server as base_url:
        server.down = True
        settings = connection("shop", stripe, base_url) + section("deliveries", max_attempts=2)
        site = await open_site(settings, worker=True)
        await site.deliver("shop", stripe.webhooks)
        await save(site, "Errand.capped", "Failed", "AND WorkflowId STARTS_WITH 'errand:object'")

        running = "WorkflowType = 'BrokenDelivery' AND DeliveryState = 'dead'"
        client = await site.temporal()
        await eventually(lambda: anext(client.list_workflows(running), None))
        server.down = False
        await site.json("deliveries", "redrive")
        await save(site, "BrokenDelivery.mended")
        await site.reconcile()
        await save(site, "Reconciliation.with-verdict")


async def test_a_run_that_cannot_compare(open_site):
    _, site = await Processor.open(open_site)
    await site.pool.execute("ALTER TABLE report_rows RENAME TO away")
    await site.reconcile()
    await save(site, "Reconciliation.degraded")


async def test_a_gate(open_site):
    shop = await Shop().open(open_site)
    await shop.reconcile(stating="20.01")
    await shop.override("2s")

    async def lapsed():
        return ("treasurer", "override_lapsed") in await shop.trail()

    await eventually(lapsed)
    await shop.override("2h")
    await until_continued(await lengthen(await shop.site.temporal(), f"gate:eu:{shop.drifting}"))
    await save(shop.site, "Gate.overridden-lapsed-continued", "ContinuedAsNew")
    await shop.reconcile()
    await save(shop.site, "Gate.released")


async def test_requests(open_site):
    async with open_checkout(open_site) as checkout:
        paths = {
            "approved": (),
            "inquired": ("drop_after", "lose_webhook"),
            "throttled": ("throttle",),
            "reversed": ("error",),
        }
        for name, faults in paths.items():
            checkout.faults.script("payment", *faults)
            paid = await checkout.pay()
            its_own = f"AND WorkflowId = 'payment:{paid['payment_id']}'"
            await save(checkout.site, f"Request.{name}", where=its_own)
        waiting = await checkout.ask(token="requires_action")
        await checkout.until(waiting, "requires_action")
        await until_continued(await lengthen(await checkout.site.temporal(), f"payment:{waiting}"))
        await save(checkout.site, "Request.continued", "ContinuedAsNew")


async def test_settling_paying_and_telling(open_site, tmp_path):
    loopback = section("outgoing", allow_networks=["127.0.0.1"])
    seller = await Seller().open(open_site, tmp_path, settings=loopback)
    site = seller.site
    seller.pay(1000), seller.pay(2000)
    await seller.prove()
    await seller.instruct(await seller.cut())
    await seller.prove(misstating="20.00")  # so the instruction is voided, and another is made
    await site.json("merchants", "add", "late", "--paid-by", "us", "--paid-from", "2020-01-01")
    await site.pool.execute("INSERT INTO settlement_days VALUES ('late', current_date - 3)")
    async with receiver() as (url, _):
        await site.json("webhooks", "add", url)
        await site.start_worker()
        await save(site, "Settlement.days", where="AND WorkflowId STARTS_WITH 'settlement:late'")
        await save(site, "Payout.voided-then-sent")
        seller.bank.work(at=NOW)
        await save(site, "BankFolder.read")
        await save(site, "Webhooks.sent")


async def test_the_archive(open_site, tmp_path):
    (store := tmp_path / "store").mkdir()
    site = await open_site(section("archive", store=str(store)), worker=True)
    schedule = (await site.temporal()).get_schedule_handle("archive")

    async def triggered():
        with suppress(RPCError):  # until the worker has made the schedule
            await schedule.trigger()
            return True

    await eventually(triggered)
    await save(site, "Archive.anchored")
