"""POST /v1/payments with the worker running, against a provider that answers and one that hangs."""

import json

from benchmarks.baselines import plain
from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.figure import Figure, Target, Timed, percentile_ms
from benchmarks.harness.load import render, send
from benchmarks.harness.site import open_site
from simulator import STRIPE_TOKENS, Server, StripeAccount

_REQUESTS = 40_000
_HANG_SECONDS = 60


async def _measure(bench: Bench, *, hangs: bool) -> tuple[Timed, list[float]]:
    count, account = bench.sized(_REQUESTS, 100), StripeAccount()
    server = Server(account)
    if hangs:
        server.faults.rates, server.faults.seconds = {"hang": 1}, _HANG_SECONDS
    async with server as url:
        shop = {
            "provider": "stripe",
            "livemode": False,
            "api_key": account.api_key,
            "api_base": url,
        }
        async with open_site(
            bench, "accepts", {"connections.shop": shop | {"poll_events": False}}
        ) as site:
            made = await site.command(
                "keys", "create", "--role", "merchant", "--per-second", "1000000"
            )
            requests = [_request(made.json()["key"], index) for index in range(count)]
            site.serve()
            site.work()
            sent = await send(site.port, requests)
            stored = await site.value("SELECT sum(amount) FROM requests WHERE kind = 'payment'")
            expect("the sum of the accepted payments", stored, count * (count + 1) // 2)
            expect("payments charged twice", len(server.books.doubled()), 0)
            return Timed(count, sent.seconds, site.memory_mb()), sent.latencies


def _request(key: str, index: int) -> bytes:
    body = {"connection": "shop", "amount": index + 1, "currency": "USD"}
    headers = {"Authorization": f"Bearer {key}", "Idempotency-Key": f"order-{index}"}
    token = {"payment_method": STRIPE_TOKENS["approved"]}
    return render("POST", "/v1/payments", headers, json.dumps(body | token).encode())


async def run(bench: Bench) -> list[Figure]:
    baseline, baseline_latencies = await bench.once(plain.measure)
    figures = []
    for name, hangs in (("Accepts", False), ("Accepts while the provider hangs", True)):
        ours, latencies = await _measure(bench, hangs=hangs)
        note = f"{ours.count:,} payments; baseline: plain"
        slowest = (percentile_ms(latencies, 99), "ms", percentile_ms(baseline_latencies, 99))
        figures += [
            Figure(
                name, ours.rate, "/s", baseline.rate, Target("ratio", ">=", 1), note, ours.memory_mb
            ),
            Figure(f"{name}, p99", *slowest, Target("value", "<", 100)),
        ]
    return figures
