"""Twelve months in turn, of which the last three stay in the database."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from statistics import mean, median
from tempfile import TemporaryDirectory

from benchmarks.harness.bench import Bench, expect, say
from benchmarks.harness.books import Books, play, verify
from benchmarks.harness.figure import Figure, Target
from benchmarks.harness.history import CONNECTION, LOADING, load, reports_of
from benchmarks.harness.load import render, send
from benchmarks.harness.site import Site, open_site
from services.archive.nightly import run_archive
from simulator import DAY, AdyenAccount, Period, Stream

_PAYMENTS_A_MONTH = 100_000
_LAST_DAYS = 6  # of each month, which come as a burst and then have their own run
_YEAR = 2024
_HOT = 3  # months
_FLAT = Target("ratio", "<=", 1.25)


@dataclass(frozen=True)
class _Month:
    burst_per_second: float
    nightly_seconds: float
    retired: int
    archive_seconds: float
    database_bytes: int


def _start_of(month: int) -> datetime:
    return datetime(_YEAR + (month - 1) // 12, (month - 1) % 12 + 1, 1, tzinfo=UTC)


async def _reconcile(bench: Bench, site: Site, stream: Stream) -> float:
    """Import the stream's reports and run. Returns the seconds that both took."""
    first = await site.value("SELECT coalesce(max(batch), 0) + 1 FROM periods")
    reports = await reports_of(bench, replace(stream, first_batch_number=first))
    while await site.value("SELECT count(*) FROM outbox"):  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    importing = await site.command("import", *reports.files)
    reconciling = await site.command("reconcile")
    return importing.seconds + reconciling.seconds


async def _month(bench: Bench, site: Site, books: Books, number: int) -> _Month:
    payments = bench.sized(_PAYMENTS_A_MONTH, 100)
    start, end = (int(_start_of(each).timestamp()) for each in (number, number + 1))
    in_burst, late = payments * _LAST_DAYS // 30, end - _LAST_DAYS * DAY
    most = Stream(AdyenAccount, payments - in_burst, Period(start, late), seed=2 * number)
    books.update(await load(site, most))
    await _reconcile(bench, site, most)

    last = Stream(AdyenAccount, in_burst, Period(late, end), seed=2 * number + 1)
    signed = (webhook.signed() for webhook in play(last, books))
    requests = [render("POST", f"/webhooks/{CONNECTION}", head, body) for body, head in signed]
    await site.pool.execute("CHECKPOINT")
    sent = await send(site.port, requests)
    per_second = len(requests) / (await site.settled() - sent.began[0])
    nightly = await _reconcile(bench, site, last)

    accepted = ("--accept-difference", "--by", "bench", "--note", "No bank")
    await site.command("close", f"{_start_of(number):%Y-%m}", *accepted)
    site.runtime.now = lambda: _start_of(number + 1) + timedelta(hours=3)
    began = time.monotonic()
    archived = await run_archive(site.runtime)
    seconds = time.monotonic() - began
    for _ in range(2):  # as autovacuum would have in a month; the second frees indexes' pages
        await site.pool.execute("VACUUM ANALYZE")
    size = await site.value("SELECT pg_database_size(current_database())")
    month = _Month(per_second, nightly, archived.payments, seconds, size)
    say(f"month {number}: {month}")
    return month


async def run(bench: Bench) -> list[Figure]:
    books = Counter[str]()
    with TemporaryDirectory(dir=bench.folder) as store:
        # Deliveries are stamped by Postgres's clock, so their bodies cannot be given three months.
        archive = {"store": store, "keep_bodies_for": "0s", "keep_payments_for": "88d"}
        async with open_site(bench, "year", {**LOADING, "archive": archive}) as site:
            site.serve()
            site.work()
            months = [await _month(bench, site, books, number) for number in range(1, 13)]
            verified, replayed = await verify(site), await site.command("replay")
            expect("entries verified", verified.json()["entries"] > 2 * books["EUR payments"], True)
            expect("deliveries replayed", replayed.json()["deliveries"], books["EUR payments"])
            owed = "SELECT -sum(balance) FROM accounts WHERE name = 'merchant_payable'"
            expect("sales in the ledger", await site.value(owed), books["EUR captured"])
            narrow = await site.value(
                "SELECT pg_total_relation_size('retired_payments') / count(*) FROM retired_payments"
            )
    all_of = f"all {books['EUR payments']:,} payments"
    return [
        *_figures(months, narrow),
        Figure("ledger verify, across the archive", verified.seconds, "s", note=all_of),
        Figure("replay, across the archive", replayed.seconds, "s", note=all_of),
    ]


def _figures(months: list[_Month], narrow: int) -> list[Figure]:
    """The first month to retire leaves room that later ones fill, so growth counts from there."""
    early, late = months[_HOT : 2 * _HOT], months[-_HOT:]
    retired = sum(each.retired for each in months[_HOT + 1 :])
    grown = (months[-1].database_bytes - months[_HOT].database_bytes) / retired
    sizes = ", ".join(f"{each.database_bytes / 1e6:,.0f}" for each in months)
    bursts, nightlies = (
        [median(getattr(each, name) for each in some) for some in (late, early)]
        for name in ("burst_per_second", "nightly_seconds")
    )
    against, small = "months 10 to 12, against 4 to 6", Target("value", "<=", 300)
    return [
        Figure("Growth for each retired payment", grown, "B", None, small, f"MB by month: {sizes}"),
        Figure("Kept of each retired payment", narrow, "B", None, small),
        Figure(
            "Burst, after a year", bursts[0], "/s", bursts[1], Target("ratio", ">=", 0.8), against
        ),
        Figure("Import and run, after a year", nightlies[0], "s", nightlies[1], _FLAT, against),
        Figure(
            "archive run, of one month in and one out",
            mean(each.archive_seconds for each in late),
            "s",
            note=f"{months[-1].retired:,} payments retire",
        ),
    ]
