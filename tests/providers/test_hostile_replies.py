"""A provider's API answers nonsense: it is taken in, refused or called unknown, and no more."""

import inspect
import zlib
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
from aiohttp import web
from temporalio.testing import ActivityEnvironment

from activities.payment import RequestActivities
from domain.delivery.inbox import Origin
from domain.errors import BadInputError, UnreachableError
from domain.evidence.reports import Source
from providers.adyen.platform import PlatformClient
from providers.base import Lists
from providers.calls import CallOutcome, Poster
from providers.http import Reader
from services.delivery.apply import store_and_apply
from services.disputes import tracking as disputes
from services.evidence import listing, sellers
from services.runtime import open_runtime
from services.startup import prepare
from settings.loading import Locations
from simulator import DAY, AdyenAccount, Connect, Server, StripeAccount, traffic
from simulator.adyen.platform import LIABLE, Deal, Platform, PlatformServer
from tests.support.capped import MEMORY_CAP, capped
from tests.support.checkout import TOKENS, Checkout
from tests.support.running_clock import running_clock
from tests.support.site import connection, section
from tests.support.spoiling import DEEP, ROUNDS, examples, spoil_json
from tests.support.stopped_clock import NOW, OLD
from tests.support.traffic import answering

END = datetime.fromtimestamp(NOW + 3600, UTC)
START = END - timedelta(days=40)


@asynccontextmanager
async def spoiling(simulator, name):
    """Stands before a simulated provider, and spoils two of its answers in three."""
    randoms = examples(name, 10**6)

    async def relay(request):
        names = ("Authorization", "X-API-Key", "Content-Type", "Idempotency-Key")
        headers = {name: request.headers[name] for name in names if name in request.headers}
        asked = {"headers": headers, "data": await request.read()}
        async with client.request(request.method, request.rel_url, **asked) as answer:
            body, random = await answer.read(), next(randoms)
        if body.startswith(b"{") and random.randrange(3):
            body = spoil_json(random, body)
        return web.Response(status=answer.status, body=body)

    async with simulator as url, aiohttp.ClientSession(url) as client, answering(relay) as own:
        yield own


async def store(runtime, received):
    async with runtime.pool.acquire() as db, db.transaction():
        await store_and_apply(db, runtime.connection("shop"), received, Origin.FETCH)


async def store_rows(runtime, source, pages):
    await listing.store_pages(runtime, runtime.connection("shop"), source, pages, ("list", ""))


async def one_page(rows):
    yield rows


async def read_stripe(runtime, lists, method, ref):
    match method:
        case "rows":
            for source in (Source.SETTLEMENT, Source.PAYMENTS):
                with suppress(BadInputError, UnreachableError):
                    await store_rows(runtime, source, lists.rows(source, "", START, END))
        case "payment_rows":
            await store_rows(runtime, Source.PAYMENTS, one_page(await lists.payment_rows(ref, "")))
        case "payment_objects":
            await store(runtime, await lists.payment_objects(ref, ""))
        case "keys_paid_by":
            await lists.keys_paid_by(ref)
        case "one_object":
            await store(runtime, [await lists.one_object(f"payment_intent:{ref}", "")])
        case "events" | "invoice_events":
            async for events in getattr(lists, method)("", START):
                await store(runtime, events)
        case "history":
            async for page in lists.history("", START, END, None):
                await store(runtime, page.objects)
        case _:
            shop = runtime.connection("shop")
            await {
                "missing_permissions": lists.missing_permissions,
                "balance": lambda: lists.balance(""),
                "newest_row": lambda: lists.newest_row(""),
                "sellers": lambda: sellers.discover(runtime, shop, lists, full=True),
                "disputes": lambda: disputes.ask_provider(runtime, shop, lists),
            }[method]()


async def read_platform(runtime, client, method, account):
    match method:
        case "balances":
            await client.balances(account)
        case "transfers":
            async for page in client.transfers(account, START, END):
                await store(runtime, page)
        case _:
            raise NotImplementedError(method)


async def read_often(config, method, name, platform_url=None):
    """How many readings ended well."""
    async with open_runtime(Locations(config, config.parent)) as runtime:
        await prepare(runtime)
        read, client, succeeded = read_stripe, runtime.connection("shop").adapter.lists, 0
        if platform_url:
            read, client = read_platform, PlatformClient("platform_simulated", platform_url, 10_000)
        # A reading of many lists is seldom left whole, so it gets more tries.
        for _ in range(30 if method == "history" else 6):
            with suppress(BadInputError, UnreachableError):
                await read(runtime, client, method, name)
                succeeded += 1
        await (client.aclose() if platform_url else client.close())
    return succeeded


def methods_of(client):
    functions = inspect.getmembers(client, inspect.isfunction)
    return [
        name for name, _ in functions if not name.startswith("_") and not name.endswith("close")
    ]


async def assert_each_is_read(site, client, name, *more, **name_for):
    for method in methods_of(client):
        arguments = name_for.get(method, name), *more
        assert sum(
            [await capped(read_often, site.config, method, *arguments) for _ in range(ROUNDS)]
        ), method
    assert (await site.json("ledger", "verify"))["ok"]


@pytest.mark.slow
async def test_stripes_lists_and_objects(open_site):
    account = StripeAccount(1)
    traffic.generate(account, 4, now=NOW)
    account.connect("acct_ann")
    ref = account.pay(1000, "GBP", at=OLD, terms=Connect("acct_ann", fee=100))
    account.refund(ref, 100, at=OLD)
    account.dispute(ref, at=OLD)
    account.pay(90_000, "USD", at=NOW)
    payout = account.pay_out(at=NOW + 10 * DAY)[0]
    async with spoiling(Server(account), "lists") as url:
        site = await open_site(connection("shop", account, url))
        await assert_each_is_read(site, Lists, ref, keys_paid_by=payout)


async def test_adyens_balance_platform(open_site):
    platform = Platform(AdyenAccount(1))
    platform.sell(Deal(), 10_000, "EUR", at=OLD)
    site = await open_site(connection("shop", platform.account))
    async with spoiling(PlatformServer(platform), "platform") as url:
        await assert_each_is_read(site, PlatformClient, LIABLE, url)


async def send_and_inquire(config, request_id):
    async with open_runtime(Locations(config, config.parent)) as runtime:
        await prepare(runtime)
        steps = RequestActivities(runtime)
        await ActivityEnvironment().run(steps.send, request_id)
        await ActivityEnvironment().run(steps.inquire, request_id)


@pytest.fixture
async def checkout(open_site):
    accounts = {"shop": StripeAccount(1), "eu": AdyenAccount(2)}
    server, own = Server(*accounts.values()), [accounts["eu"].profile.merchant_account]
    async with spoiling(server, "calls") as url:
        site = await open_site(
            connection("shop", accounts["shop"], url)
            + connection("eu", accounts["eu"], url, merchant_accounts=own)
            + section("requests", calls_per_second=10_000, breaker_least_calls=10**6)
        )
        checkout = Checkout(site, server, accounts)
        checkout.key = await checkout.key_for("merchant", "--per-second", "100000")
        yield checkout


@running_clock
async def test_answers_to_payments(checkout):
    for random in examples("payments", 16):
        name = random.choice(list(TOKENS))
        asked = await checkout.ask(name, token=random.choice(list(TOKENS[name])))
        await capped(send_and_inquire, checkout.site.config, asked)
        assert (await checkout.call("GET", f"/v1/payments/{asked}"))[0] == 200
    assert {call.operation for call in checkout.books.calls} >= {"payment", "search"}


async def read_and_post(url):
    reader, poster = Reader("The provider", {}, 10_000), Poster({})
    try:
        with pytest.raises(UnreachableError, match="over the limit"):
            await reader.read(url)
        return (await poster.post(url, "", {})).outcome
    finally:
        await reader.close()
        await poster.close()


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_an_answer_larger_than_the_cap_is_not_read_whole(encoding):
    packer = zlib.compressobj(wbits=31)
    start, part = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")

    async def flood(request):
        response = web.StreamResponse(headers={"Content-Encoding": encoding})
        await response.prepare(request)
        with suppress(ConnectionError):
            for count in range(2 * MEMORY_CAP >> 20):
                await response.write(
                    b" " * 2**20 if encoding != "gzip" else part if count else start
                )
        return response

    async with answering(flood) as url:
        assert await capped(read_and_post, url) == CallOutcome.UNKNOWN


@pytest.mark.parametrize(
    ("action", "state", "shown"),
    [(b'{"a\\u0000":"b\\u0000"}', "requires_action", {"a": "b"}), (DEEP[2], "unknown", None)],
    ids=["NUL", "deep"],
)
@running_clock
async def test_an_action_is_stored_only_in_a_form_that_can_be_shown(
    open_site, action, state, shown
):
    async def redirect(request):
        return web.Response(body=b'{"resultCode":"RedirectShopper","action":%b}' % action)

    async with answering(redirect) as url:
        site = await open_site(connection("eu", AdyenAccount(), url, merchant_accounts=["Shop"]))
        checkout = Checkout(site, Server(), {})
        checkout.key = await checkout.key_for("merchant")
        await capped(send_and_inquire, site.config, asked := await checkout.ask("eu"))
    _, payment = await checkout.call("GET", f"/v1/payments/{asked}")
    assert (payment["state"], payment["action"]) == (state, shown)
