"""SIGTERM, sent to real processes that have work in hand."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager, suppress

import aiohttp

from simulator import AdyenAccount
from tests.support.checkout import open_checkout
from tests.support.scenes import NOW, process, relayed_site
from tests.support.site import connection, eventually
from workers.local.ports import LOOPBACK, reserve_first_free


async def readiness(port):
    async with aiohttp.ClientSession() as http:
        with suppress(aiohttp.ClientConnectionError):
            async with http.get(f"http://{LOOPBACK}:{port}/readyz") as response:
                return response.status
    return None


@asynccontextmanager
async def started(site, *words):
    """The last word is an option that takes a port. Yields the process and that port."""
    log = site.folder / "log"
    where = ("--config", site.config, "--data", site.folder)
    with reserve_first_free([]) as port, process(*where, *words, port, log=log) as running:

        async def is_ready():
            assert running.poll() is None, log.read_text()
            return await readiness(port) == 200

        await eventually(is_ready, 60)
        try:
            yield running, port
        finally:
            if running.poll() is None:
                running.kill()


async def test_serve_stops_accepting_and_answers_what_it_has(open_site):
    async with open_checkout(open_site, worker=False) as checkout:
        site, eu = checkout.site, AdyenAccount(2)
        eu.pay(1000, "EUR", at=NOW)
        body, _ = eu.webhooks[0].signed()
        undecided = await checkout.ask()

        async def begin(request_line, *headers):
            reader, writer = await asyncio.open_connection(LOOPBACK, port)
            lines = [f"{request_line} HTTP/1.1", "Host: shop", "Expect: 100-continue", *headers]
            writer.write("\r\n".join([*lines, "", ""]).encode())
            assert b" 100 " in await reader.readuntil(b"\r\n\r\n")  # so it is in hand
            return reader, writer

        async def refuses():
            with socket.socket() as probe:
                return probe.connect_ex((LOOPBACK, port)) != 0

        async with started(site, "serve", "--port") as (serve, port):
            key = f"Authorization: Bearer {checkout.key}"
            polled, poll = await begin(f"GET /v1/payments/{undecided}?wait=30s", key)
            posted, post = await begin("POST /webhooks/eu", f"Content-Length: {len(body)}")
            post.write(body[:100])

            serve.terminate()
            await eventually(refuses)
            serve.terminate()  # a second one cuts nothing short
            head, _, answer = (await polled.read()).partition(b"\r\n\r\n")
            assert (head.split()[1], json.loads(answer)["status"]) == (b"200", "processing")
            post.write(body[100:])
            assert (await posted.read()).endswith(b"[accepted]")
            assert await asyncio.to_thread(serve.wait, 60) == 0
            poll.close(), post.close()
        assert await site.pool.fetchval("SELECT count(*) FROM deliveries") == 1


async def test_a_worker_finishes_the_call_in_hand(open_site, monkeypatch):
    monkeypatch.setenv("TALLYGATE_TEMPORAL__STOP_GRACE", "50s")
    async with open_checkout(open_site, worker=False, timeout="40s") as checkout:
        site = checkout.site
        await site.temporal()
        checkout.faults.script("payment", "hang_then_execute", "lose_webhook", seconds=2.5)

        async def is_calling():
            return checkout.calls("payment")

        async with started(site, "worker", "--health-port") as (worker, _):
            payment_id = await checkout.ask()
            await eventually(is_calling)
            worker.terminate()
            assert await asyncio.to_thread(worker.wait, 60) == 0

        _, paid = await checkout.call("GET", f"/v1/payments/{payment_id}")
        assert (paid["state"], checkout.books.standing(payment_id)) == ("approved", 1000)
        assert "heartbeat failed" not in (site.folder / "log").read_text()


async def test_a_worker_without_temporal_is_not_ready_and_still_stops(
    tmp_path, postgres, temporal, monkeypatch
):
    monkeypatch.setenv("TALLYGATE_TEMPORAL__STOP_GRACE", "0")
    settings = connection("eu", AdyenAccount())
    async with relayed_site(tmp_path, postgres, temporal, settings) as (site, _, to_temporal):
        await site.temporal()
        async with started(site, "worker", "--health-port") as (worker, port):
            to_temporal.cut()
            assert await readiness(port) == 503
            worker.terminate()
            assert await asyncio.to_thread(worker.wait, 60) == 0
