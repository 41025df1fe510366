"""Small scripts of traffic: simulated accounts, a neutral processor, and a receiver of calls."""

import csv
import io
import itertools
import json
import uuid
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from random import Random

from aiohttp import web
from standardwebhooks import Webhook

from simulator import DAY, Server
from tests.support.site import connection, figures, section
from tests.support.stopped_clock import NOW, OLD

SECRET = "whsec_" + "c2VjcmV0" * 4
QUICK = section("deliveries", workflow_per_delivery="exceptions")


def day(at):
    return f"{datetime.fromtimestamp(at, UTC):%F}"


def stamp(at):
    return datetime.fromtimestamp(at, UTC).isoformat()


def orders(items, most=720):
    """Every order of the items or, where there are too many, a seeded sample of them."""
    if len(items) <= 6:
        return itertools.permutations(items)
    random = Random(0)
    return (random.sample(items, len(items)) for _ in range(most))


async def open_shop(open_site, account, api_base=None, *, worker=False, **more):
    """A site whose connection `shop` has been sent all that the account has to tell."""
    site = await open_site(QUICK + connection("shop", account, api_base, **more))
    await tell(site, account)
    if worker:
        await site.start_worker()
    return site


@asynccontextmanager
async def keyed_shop(open_site, account, **more):
    """The same with an API key and a worker. Yields the site and the provider's server."""
    server = Server(account)
    async with server as base_url:
        site = await open_shop(open_site, account, base_url, worker=True, **more)
        yield site, server
        await site.stop_worker()


async def tell(site, account):
    """Deliver, and forget, the account's waiting webhooks."""
    assert set(await site.deliver("shop", account.webhooks)) <= {200}
    account.webhooks.clear()


async def load(site, content, *options):
    (result,) = await site.json("import", site.file("report.csv", content), *options)
    return result


async def outcomes(site):
    """How many deliveries have each state and reason."""
    rows = await site.json("deliveries", "list", "--all")
    return Counter((row["state"], row["reason"]) for row in rows)


async def assert_books_agree(site, account):
    ours = {ref: figures(row) for ref, row in (await site.positions()).items()}
    theirs = {ref: figures(position) for ref, position in account.payments.items()}
    differing = {ref for ref in ours | theirs if ours.get(ref) != theirs.get(ref)}
    assert not differing, [(ref, ours.get(ref), theirs.get(ref)) for ref in sorted(differing)]


async def assert_funds_agree(site, account):
    balances = await site.balances()
    for currency, funds in account.funds().items():
        assert balances.get(("processor_receivable", currency), 0) == funds.balance


def found(report):
    return {(finding["provider_ref"], finding["kind"]) for finding in report["findings"]}


def row(kind, payment, amount, at=OLD, *, fee=0, **more):
    """One row of a neutral file, from minor units of EUR. Money that leaves is negative."""
    cells = {"id": f"{kind}-{payment}", "type": kind, "payment_id": payment, "currency": "EUR"}
    money = {"amount": amount, "fee": fee, "net": more.pop("net", amount - fee)}
    shown = {name: f"{minor / 100:.2f}" for name, minor in money.items()}
    return {**cells, **shown, "occurred_at": stamp(at), **more}


def sale(payment, amount, at=OLD, **more):
    """The rows of a payment that was authorised and captured at once."""
    return [row(kind, payment, amount, at, **more) for kind in ("authorization", "capture")]


def neutral_file(rows, without=()):
    names = [name for name in {n: None for each in rows for n in each} if name not in without]
    text = io.StringIO()
    writer = csv.DictWriter(text, names, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


class Processor:
    """A third processor, which speaks the neutral events and files to the connection `shop`."""

    def __init__(self, site, name="shop"):
        self.site, self.name = site, name

    @staticmethod
    def settings(extra="", **more):
        values = {"provider": "standard", "webhook_secrets": [SECRET], "livemode": False, **more}
        return QUICK + section("connections.shop", **values) + extra

    @classmethod
    async def open(cls, open_site, extra="", *, worker=True, **more):
        site = await open_site(cls.settings(extra, **more), worker=worker)
        return cls(site), site

    async def post(self, event, secret=SECRET, message_id=None):
        body, now = json.dumps(event), datetime.now(UTC)
        message_id = message_id or f"msg_{uuid.uuid4().hex}"
        headers = {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(message_id, now, body),
        }
        status, _ = await self.site.post(self.name, body, headers)
        return status

    async def tell(self, what, payment, amount, at=OLD, **more):
        data = {"payment_id": payment, "amount": amount, "currency": "EUR", **more}
        event = {"type": f"payment.{what}", "timestamp": stamp(at), "data": data}
        assert await self.post(event) == 200

    async def lists(self, *rows, first=NOW - 30 * DAY, last=NOW):
        """Import the provider's payments, as covering those days."""
        content = neutral_file(rows, without=("fee", "net"))
        return await load(self.site, content, "--from", day(first), "--to", day(last))

    async def settles(self, *rows, first=NOW - 30 * DAY, last=NOW):
        """Import the settlement report, as covering those days."""
        return await load(self.site, neutral_file(rows), "--from", day(first), "--to", day(last))


@asynccontextmanager
async def answering(handler):
    """A loopback server. Yields its address."""
    runner = web.ServerRunner(web.Server(handler))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def receiver(*statuses):
    """A loopback server. Yields its address, and the headers and body of each request to it.

    It answers with `statuses` in turn, and then with 200.
    """
    requests, answers = [], iter(statuses)

    async def receive(request):
        requests.append((dict(request.headers), await request.read()))
        return web.Response(status=next(answers, 200))

    async with answering(receive) as url:
        yield url, requests
