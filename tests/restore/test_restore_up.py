"""Put an older copy of `up`'s whole folder back, and start plain `up`."""

import asyncio
import subprocess
from contextlib import asynccontextmanager

import aiohttp
import pytest

from services.database import open_database
from settings.loading import Locations
from simulator import DAY, AdyenAccount, Server, StripeAccount, send
from simulator.adyen import reports
from simulator.bank import IBAN, Bank
from tests.operations.test_stack import up
from tests.restore.test_restore import ACCEPT, charge_and_refund
from tests.support.approving import agreed, new_operator
from tests.support.checkout import Checkout
from tests.support.console import Client
from tests.support.settling import PAYEE
from tests.support.site import Site, connection, eventually, section
from tests.support.traffic import NOW, day


class Up:
    """What the helpers for a Site need of a running `up`."""

    run, json, reconcile, file = Site.run, Site.json, Site.reconcile, Site.file
    clock = None  # its commands use the real time

    def __init__(self, folder, url, http):
        self.config, self.folder = folder / "shop.toml", folder / "data"
        self.url, self.http = url, http
        self.banner = (folder / "up.log").read_text()


@asynccontextmanager
async def running(folder):
    async with up(folder) as (stack, url), aiohttp.ClientSession(url) as http:
        site = Up(folder, url, http)
        try:
            async with open_database(Locations(site.config, site.folder)) as site.runtime:
                site.pool = site.runtime.pool
                yield site
        finally:
            stack.terminate()
            await asyncio.to_thread(stack.wait, 60)


def copy(source, target):
    subprocess.run(["cp", "-a", source, target], check=True)


@pytest.mark.slow
async def test_nothing_is_paid_charged_or_refunded_twice(tmp_path):
    stripe, eu, bank = StripeAccount(1), AdyenAccount(2), Bank(tmp_path / "out", tmp_path / "in")
    bank.detects_duplicates = False
    eu.pay(7000, "EUR", at=NOW - 9 * DAY)
    eu.settle(until=NOW - DAY)
    server = Server(stripe, seed=3)
    async with server as stripe_url:
        settings = [
            connection("shop", stripe, stripe_url),
            connection("eu", eu),
            section("bank", outgoing=str(bank.outgoing), incoming=str(bank.incoming)),
            section("bank.accounts.EUR", holder="Platform", iban=IBAN),
        ]
        (tmp_path / "shop.toml").write_text("".join(settings))

        def checkout(site):
            client = Checkout(site, server, {"shop": stripe})
            client.key = key
            return client

        async def payouts(site, *states):
            async def reached():
                return [each["state"] for each in await site.json("payouts", "list")] == [*states]

            await eventually(reached)

        async with running(tmp_path) as site:
            terms = ("--paid-by", "us", "--paid-from", day(NOW - 20 * DAY))
            await site.json("merchants", "update", "default", *terms)
            both = [await new_operator(site, name) for name in ("clerk", "treasurer")]
            await agreed(site, both, "merchants", "update", "default", "--bank-iban", PAYEE)
            key = (await site.json("keys", "create", "--role", "merchant"))["key"]
            await send(f"{site.url}/webhooks/eu", eu.webhooks)
            await eventually(lambda: site.json("payments", "list"))
            report = site.file("report.csv", reports.settlement_details(eu))
            await site.json("import", report, "--connection", "eu")
            await site.reconcile()

        # A folder that is moved by copying it has lost nothing, and its witness can tell.
        (tmp_path / "data").rename(tmp_path / "backup")
        copy(tmp_path / "backup", tmp_path / "data")
        async with running(tmp_path) as site:
            assert "restore" not in site.banner
            await site.json("settlements", "run")
            ids = await charge_and_refund(checkout(site), "shop")
            await checkout(site).until(ids[1], of="refunds")
            await payouts(site, "sent")
            bank.work(at=NOW)
            await payouts(site, "paid")

        (tmp_path / "data").rename(tmp_path / "lost")
        (tmp_path / "backup").rename(tmp_path / "data")
        server.key_lifetime_seconds = 0
        async with running(tmp_path) as site:
            assert "restore accept" in site.banner
            checks = (await site.json("doctor", exits=(1,)))["checks"]
            assert {each["check"]: each["status"] for each in checks}["restore"] == "fault"
            console = await Client.signed_in(site, "viewer")
            assert "until the restore is accepted" in str(await console.get(""))
            client = checkout(site)
            status, answer = await client.call("POST", "/v1/payments", client.body())
            assert (status, answer["code"]) == (503, "restore_not_accepted")
            await site.json("settlements", "run")

            async def waits():
                return (await site.json("settlements", "list"))[0]["waiting_for"]

            assert "restored" in await eventually(waits)

            assert (await site.json(*ACCEPT))["payouts_found"] == 1
            assert await charge_and_refund(client, "shop") == ids
            assert (await client.until(ids[1], of="refunds"))["state"] == "approved"
            await payouts(site, "paid")
            await site.reconcile()
            unpaid = "SELECT NOT EXISTS (SELECT FROM settlements WHERE state <> 'nothing_due')"
            await eventually(lambda: site.pool.fetchval(unpaid))
            assert (await site.json("ledger", "verify"))["ok"]

    bank.work(at=NOW)
    assert bank.paid_to() == {(PAYEE, "EUR"): 7000}
    assert [(p.captured, p.refunded) for p in stripe.payments.values()] == [(1000, 100)]
