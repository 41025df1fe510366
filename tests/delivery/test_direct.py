"""However a webhook is framed, it is stored once and answered in turn, directly or by aiohttp."""

import asyncio
import re
from contextlib import asynccontextmanager
from itertools import count
from urllib.parse import urlsplit

from simulator import StripeAccount
from tests.support.scenes import NOW, booked, books
from tests.support.site import connection

# Only aiohttp names itself in its answers.
DIRECT, BY_AIOHTTP = (200, False), (200, True)


class Client:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def send(self, *pieces):
        for piece in pieces:
            self.writer.write(piece)
            await asyncio.sleep(0.005)  # so that each is read by itself

    async def answer(self):
        async with asyncio.timeout(10):
            head = await self.reader.readuntil(b"\r\n\r\n")
            if length := re.search(rb"Content-Length: (\d+)", head):
                await self.reader.readexactly(int(length[1]))
        return int(head[9:12]), b"\r\nServer: " in head


@asynccontextmanager
async def client_of(site):
    address = urlsplit(site.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    try:
        yield Client(reader, writer)
    finally:
        writer.close()


def head_of(signed, *more, version="1.1", length=True):
    lines = [f"POST /webhooks/shop HTTP/{version}", "Host: shop.example", *more]
    lines += [f"{name.lower()}: {value}" for name, value in signed.headers.items()]
    lines += [f"Content-Length: {len(signed.body)}"] * length
    return "\r\n".join([*lines, "", ""]).encode()


def whole(signed, *more, **options):
    return head_of(signed, *more, **options) + signed.body


async def test_every_framing_is_stored_once_and_answered_in_turn(open_site):
    shop, amounts = StripeAccount(), count(1000)
    site = await open_site(connection("shop", shop))

    def new():
        shop.pay(next(amounts), "USD", at=NOW, with_intent=False)
        return shop.webhooks[-1].signed()

    async with client_of(site) as client:
        slow = whole(new())
        for pieces in ([whole(new())], [slow[:-900], slow[-900:-1], slow[-1:]], [slow]):
            await client.send(*pieces)
            assert await client.answer() == DIRECT
        await client.send(whole(new()) + b"GET /nothing HTTP/1.1\r\nHost: a\r\n\r\n", whole(new()))
        assert [await client.answer() for _ in range(3)] == [DIRECT, (404, True), BY_AIOHTTP]

    async with client_of(site) as client:  # the second comes while the first waits for its commit
        async with site.runtime.transaction() as db:
            await db.execute("LOCK deliveries")
            await client.send(whole(new()), whole(new()), whole(new()))
        assert [await client.answer() for _ in range(3)] == [DIRECT, BY_AIOHTTP, BY_AIOHTTP]

    torn, chunked = whole(new()), new()
    chunks = b"%x\r\n%b\r\n0\r\n\r\n" % (len(chunked.body), chunked.body)
    for pieces in (
        [torn[:40], torn[40:]],
        [head_of(chunked, "Transfer-Encoding: chunked", length=False), chunks],
        [whole(new(), "Connection: close")],
        [whole(new(), version="1.0")],
        [whole(new(), "Via: a", "via: b")],
        [whole(new(), "X-Name: Zoë")],
    ):
        async with client_of(site) as client:
            await client.send(*pieces)
            assert await client.answer() == BY_AIOHTTP

    async with client_of(site) as client:
        await client.send(head_of(polite := new(), "Expect: 100-continue"))
        assert (await client.answer())[0] == 100
        await client.send(polite.body)
        assert await client.answer() == BY_AIOHTTP

    assert await site.pool.fetchval("SELECT count(*) FROM deliveries") == len(shop.webhooks)
    await site.settle()
    assert await booked(site) == books(shop)


async def test_a_signed_body_of_unclear_length_is_refused_and_not_stored(open_site):
    shop = StripeAccount()
    shop.pay(1000, "USD", at=NOW, with_intent=False)
    site, signed = await open_site(connection("shop", shop)), shop.webhooks[0].signed()
    size = len(signed.body)

    for request in (
        whole(signed, "Transfer-Encoding: chunked"),
        whole(signed, "transfer-encoding : chunked"),
        whole(signed, f"content-length: {size}"),
        whole(signed, f"Content-Length: +{size}", length=False),
        whole(signed, "X-Folded: a", " Transfer-Encoding: chunked"),
        whole(signed, "X-Bare: a\nTransfer-Encoding: chunked"),
        whole(signed).replace(b"Host: shop.example\r\n", b""),
    ):
        async with client_of(site) as client:
            await client.send(request)
            assert await client.answer() == (400, True), request[:200]

    assert await site.pool.fetchval("SELECT count(*) FROM deliveries") == 0
