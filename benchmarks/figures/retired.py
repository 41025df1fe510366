"""What stays in the database for each retired payment, in every table and index, by kind.

Each kind is played at two sizes. The difference leaves out what a month costs in any case, such as
its payouts and its totals by day.
"""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from click.testing import CliRunner

from benchmarks.harness.bench import Bench, expect
from benchmarks.harness.figure import Figure, Target
from benchmarks.harness.history import store_and_book
from benchmarks.harness.kinds import CONNECTION, END, KINDS, START, Kind, Scene
from benchmarks.harness.site import Sections, Site, open_site
from benchmarks.harness.traffic import ADYEN, STRIPE
from cli.main import tallygate
from services.archive.nightly import run_archive
from services.orders import reconciling as orders
from services.reconciliation import running
from simulator import DAY, AdyenAccount, Period, Server
from simulator.adyen import reports as adyen_reports
from simulator.stripe import marketplace, reports as stripe_reports

_PAYMENTS = 10_000
_REQUESTED = 2000  # each takes a call to the provider
_LEAST_MORE = 400
_FEW = 100
_EMPTY = "scratch_migrated"
_SETTLED = END + 15 * DAY
_TABLES_NAMED = 4
# Rebuilt, an index is as full as it is told. One that grew by random keys is ln 2 full.
_AS_IF_GROWN = """
    SELECT string_agg(format('ALTER INDEX %s SET (fillfactor = 69)', indexrelid::regclass), ';')
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am ON pg_am.oid = relam
    WHERE indrelid = 'retired_payments'::regclass AND amname = 'btree' AND NOT indisprimary"""
_TABLES = """SELECT relname, pg_total_relation_size(oid) FROM pg_class
             WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"""


@dataclass(frozen=True)
class _Left:
    retired: int
    stayed: int
    bytes_by_table: Counter[str]


def _settings(kind: Kind, account: Any, url: str, store: str) -> Sections:
    own = dict(STRIPE["connections.stripe"]) | {"requests_per_second": 100_000}
    if isinstance(account, AdyenAccount):
        named = [account.profile.merchant_account]
        own = {**ADYEN, "capture": "automatic", "merchant_accounts": named}
    if kind.has_key:
        own |= {"api_key": account.api_key, "api_base": url}
    return {
        f"connections.{CONNECTION}": own,
        "requests": {"calls_per_second": 100_000},
        "deliveries": {"workflow_per_delivery": "exceptions"},
        "archive": {"store": store, "keep_bodies_for": "0s", "keep_payments_for": "60d"},
    }


async def _command(site: Site, *words: object) -> None:
    """In this process, since starting another takes longer than most of these."""
    arguments = [*site.options, *map(str, words)]
    done = await asyncio.to_thread(CliRunner().invoke, tallygate, arguments, catch_exceptions=False)
    expect(f"{words[0]}: {done.output[-500:]}", done.exit_code, 0)


def _reports(account: Any) -> list[bytes]:
    period = Period(START, _SETTLED + 10 * DAY)
    if isinstance(account, AdyenAccount):
        account.settle(until=_SETTLED)
        writers: Any = (adyen_reports.payment_accounting, adyen_reports.settlement_details)
    else:
        marketplace.settle(account, until=_SETTLED)
        writers = (stripe_reports.balance_change, stripe_reports.sellers_balance_change)
        writers = writers[: 1 + bool(account.connected)]
    return [write(account, period) for write in writers]


async def _deliver(site: Site, account: Any) -> None:
    signed = [each.signed() for each in account.webhooks]
    account.webhooks.clear()
    await store_and_book(site, CONNECTION, (s for s in signed if b"REPORT_AVAILABLE" not in s[0]))


async def _prove_and_close(scene: Scene) -> None:
    site, reports = scene.site, _reports(scene.account)
    await scene.deliver()
    files = [site.folder / f"{n}.csv" for n in range(len(reports))]
    for file, content in zip(files, reports, strict=True):
        file.write_bytes(content)
    await _command(site, "import", *files)
    if scene.orders:
        (file := site.folder / "orders.csv").write_text(scene.orders)
        await _command(site, "orders", "import", file)
    runtime = site.runtime
    checks = await running.compare(
        runtime, await running.read_provider(runtime, CONNECTION), full=False
    )
    checks += await orders.reconcile(runtime, full=False) if scene.orders else []
    await running.finish(runtime, await running.begin(runtime, uuid4().hex), checks)
    for month in ("2024-03", "2024-04"):
        await _command(
            site, "close", month, "--accept-difference", "--by", "x", "--note", "No bank"
        )


async def _left(bench: Bench, kind: Kind, payments: int) -> _Left:
    server = Server(account := kind.account())
    async with AsyncExitStack() as held:
        store = held.enter_context(TemporaryDirectory(dir=bench.folder))
        settings = _settings(kind, account, await held.enter_async_context(server), store)
        opening = open_site(bench, "retired", settings, template=_EMPTY, with_temporal=False)
        site = await held.enter_async_context(opening)
        scene = Scene(site, server, account, payments, partial(_deliver, site, account))
        await scene.receive_at(END)
        await kind.play(scene)
        await _prove_and_close(scene)
        # As a worker would have.
        await site.pool.execute("TRUNCATE outbox; UPDATE deliveries SET workflow_due_at = NULL")
        retired = (await run_archive(site.runtime)).payments
        await site.pool.execute(await site.value(_AS_IF_GROWN))
        used = [row[0] for row in await site.pool.fetch(f"{_TABLES} AND pg_relation_size(oid) > 0")]
        await site.pool.execute(f"VACUUM FULL {', '.join(used)}")
        return _Left(retired, await site.value("SELECT count(*) FROM payments"), await _sizes(site))


async def _sizes(site: Site) -> Counter[str]:
    return Counter({row[0]: row[1] for row in await site.pool.fetch(_TABLES)})


async def run(bench: Bench) -> list[Figure]:
    figures = []
    async with open_site(bench, "retired", {}, keep_as=_EMPTY, with_temporal=False):
        pass
    for kind in KINDS:
        payments = _REQUESTED if kind.has_key else _PAYMENTS
        few = await _left(bench, kind, _FEW)
        many = await _left(bench, kind, _FEW + bench.sized(payments, _LEAST_MORE))
        more, grown = many.retired - few.retired, many.bytes_by_table.copy()
        grown.subtract(few.bytes_by_table)
        most = ", ".join(f"{t} {size / more:.0f}" for t, size in grown.most_common(_TABLES_NAMED))
        note = f"{many.retired:,} retire and {many.stayed:,} stay; {most}"
        target = Target("value", "<=", 300)
        figures.append(Figure(f"Kept: {kind.name}", grown.total() / more, "B", None, target, note))
    return figures
