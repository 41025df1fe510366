"""A ledger of past Adyen payments with both report files, made once and copied for each use."""

import asyncio
import json
import multiprocessing
import shutil
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from pathlib import Path

from benchmarks.harness import databases
from benchmarks.harness.bench import Bench, say
from benchmarks.harness.books import Books, check_positions, play
from benchmarks.harness.site import Sections, Site, open_site
from benchmarks.harness.traffic import ADYEN, FIRST_DAY
from db.delivery import inbox
from db.delivery.inbox import Arrival
from domain.delivery.inbox import Origin
from services.delivery.catch_up import apply_waiting
from simulator import DAY, AdyenAccount, Period, Stream

CONNECTION = "adyen"
_SETTINGS: Sections = {f"connections.{CONNECTION}": {**ADYEN, "capture": "automatic"}}
LOADING: Sections = {**_SETTINGS, "deliveries": {"workflow_per_delivery": "exceptions"}}
_BATCH = 1000
_ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Reports:
    accounting: Path
    settlement: Path
    drifting: list[str]

    @property
    def files(self) -> tuple[Path, Path]:
        return self.accounting, self.settlement


@dataclass(frozen=True)
class History:
    site: Site
    stream: Stream
    books: Books
    reports: Reports


@asynccontextmanager
async def open_history(
    bench: Bench, payments: int, days: int, drift: float, more_settings: Sections | None = None
) -> AsyncIterator[History]:
    """The payments are booked. The reports are written, and not yet imported."""
    stream = Stream(AdyenAccount, payments, Period(FIRST_DAY, FIRST_DAY + days * DAY), drift=drift)
    template, reports = await asyncio.gather(_template(bench, stream), reports_of(bench, stream))
    books = Counter[str](json.loads((bench.folder / f"{template}.json").read_text()))
    settings = {**_SETTINGS, **(more_settings or {})}
    async with open_site(bench, f"ledger-{payments}", settings, template=template) as site:
        yield History(site, stream, books, reports)


async def load(site: Site, stream: Stream) -> Books:
    books = Counter[str]()
    await store_and_book(site, CONNECTION, (webhook.signed() for webhook in play(stream, books)))
    return books


async def store_and_book(
    site: Site, name: str, requests: Iterable[tuple[bytes, Mapping[str, str]]]
) -> None:
    """Through the receiver's own insert and the batch path, without HTTP or workflows."""
    connection = site.runtime.connection(name)
    arrivals = (
        Arrival(identity, name, stored)
        for body, headers in requests
        for identity, stored in connection.adapter.authenticate(headers, body, time.time())
    )

    async def keep_loading() -> None:
        while batch := list(islice(arrivals, _BATCH)):
            async with site.pool.acquire() as db:
                await inbox.store(db, connection.keyring, batch, Origin.WEBHOOK, dispatch=False)
            await apply_waiting(site.runtime, connection)

    await asyncio.gather(keep_loading(), keep_loading())  # one plays while the other writes
    while await apply_waiting(site.runtime, connection):
        pass


async def reports_of(bench: Bench, stream: Stream) -> Reports:
    folder = bench.folder / "reports" / _fingerprint(stream, "simulator/**/*.py")
    if not folder.exists():
        say(f"writing the reports of {stream.payments:,} payments")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            await asyncio.wrap_future(process.submit(_write_reports, stream, folder))
    accounting, settlement = sorted(folder.glob("*.csv"))
    return Reports(accounting, settlement, (folder / "drifting.txt").read_text().split())


def _write_reports(stream: Stream, folder: Path) -> None:
    draft = folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    stream.write_reports(draft)
    (draft / "drifting.txt").write_text("\n".join(stream.drifting()))
    draft.rename(folder)


async def _template(bench: Bench, stream: Stream) -> str:
    kind = f"ledger_{_fingerprint(stream)}_"
    name = kind + _fingerprint(stream, "simulator/**/*.py", "db/migrations/*.sql")
    kept = await databases.named(bench, kind)
    if name in kept:
        return name
    for outdated in kept:
        await databases.administer(bench, f"DROP DATABASE {outdated}")
    say(f"loading {stream.payments:,} payments")
    async with open_site(bench, "loading", LOADING, keep_as=name) as site:
        books = await load(site, stream)
        await check_positions(site, books)  # a wrong ledger must not be kept
        (bench.folder / f"{name}.json").write_text(json.dumps(books))
        # As a worker and autovacuum would have, over the months.
        await site.pool.execute("TRUNCATE outbox")
        await site.pool.execute("VACUUM ANALYZE")
    return name


def _fingerprint(stream: Stream, *sources: str) -> str:
    """What is kept is made again when the code that shapes it changes."""
    digest = sha256(repr(stream).encode())
    for path in sorted(path for pattern in sources for path in _ROOT.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
