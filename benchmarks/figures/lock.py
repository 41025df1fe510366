"""How much one connection can apply under its lock, against the largest merchant's peak."""

import asyncio
from collections import Counter

from benchmarks.harness.bench import Bench
from benchmarks.harness.books import Books, add_payments, check_ledger
from benchmarks.harness.figure import Figure, Target, Timed
from benchmarks.harness.load import render, send
from benchmarks.harness.site import Site, open_site
from benchmarks.harness.traffic import FIRST_DAY, STRIPE
from simulator import DAY, StripeAccount

_PAYMENTS = 30_000
_WEBHOOKS_EACH = 3
_PEAK_PER_SECOND = 10_000_000 * _WEBHOOKS_EACH * 10 / DAY  # ten times the day's mean
_ROOM_TO_SPARE = Target("ratio", ">=", 1.5)
_PAYMENTS_APART = 1000  # so that each webhook of a payment is in another batch, and rewrites it
_SAMPLE_SECONDS = 0.01
# A row's xmax names the last transaction that locked it.
_IS_LOCKED = """SELECT EXISTS (SELECT FROM connections c JOIN pg_locks l ON l.transactionid = c.xmax
                               WHERE c.name = 'stripe' AND l.granted)"""


async def run(bench: Bench) -> list[Figure]:
    requests, books = _sales(bench.sized(_PAYMENTS, least=100))
    async with open_site(bench, "lock", STRIPE) as site:
        site.serve()
        await send(site.port, requests)
        began = site.work()
        settling = asyncio.create_task(site.settled())
        locked = await _share_locked(site, settling)
        timed = Timed(len(requests), await settling - began, site.memory_mb())
        await check_ledger(site, books)
    peak = "baseline: 10 million payments a day, at ten times the mean"
    held = f"held for {1e6 * locked / timed.rate:.0f} microseconds a delivery"
    return [
        Figure(
            "One connection, applying",
            timed.rate,
            "/s",
            _PEAK_PER_SECOND,
            _ROOM_TO_SPARE,
            f"{timed.count:,} deliveries, {_WEBHOOKS_EACH} for each payment; {peak}",
            timed.memory_mb,
        ),
        Figure(
            "One connection, the most that its lock allows",
            timed.rate / locked,
            "/s",
            _PEAK_PER_SECOND,
            _ROOM_TO_SPARE,
            f"{held}; {peak}",
        ),
    ]


def _sales(payments: int) -> tuple[list[bytes], Books]:
    """Each is a charge, its intent's success, and a partial refund."""
    shop, books, placed = StripeAccount(), Counter[str](), []
    for index in range(payments):
        at = FIRST_DAY + index * DAY // payments
        shop.refund(shop.pay(1000 + index, "USD", at=at), 100, at=at + 60)
        wanted = ("charge.succeeded", "payment_intent.succeeded", "charge.refunded")
        for stage, webhook in enumerate(each for each in shop.webhooks if each.type in wanted):
            body, headers = webhook.signed()
            request = render("POST", "/webhooks/stripe", headers, body)
            placed.append((index + stage * _PAYMENTS_APART, request))
        shop.webhooks.clear()
    add_payments(shop, books)
    return [request for _, request in sorted(placed)], books


async def _share_locked(site: Site, settling: asyncio.Task[float]) -> float:
    """The share of the time in which some batch holds the connection's lock, by sampling."""
    samples = []
    while not settling.done():
        samples.append(bool(await site.value(_IS_LOCKED)))
        await asyncio.sleep(_SAMPLE_SECONDS)
    return max(1, sum(samples)) / len(samples)
