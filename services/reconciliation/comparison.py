"""Compare one connection's payments with its sources, on one snapshot."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

from asyncpg import Record

import domain
from db.accounting import proof_of_cash
from db.archive import retired
from db.delivery import connections
from db.evidence import reports
from db.ledger import calendar as calendar_db, journals, payments as payments_db
from db.postgres import snapshots
from db.postgres.pool import Db, alongside, session
from db.reconciliation import comparison, final_judgements
from domain.accounting.reconciling_items import Booked, Item, payment_items
from domain.evidence.coverage import Coverage
from domain.evidence.reports import CONNECTION_SOURCES, Row, Source
from domain.findings.kinds import Difference, FindingKind, Grading
from domain.ledger.booking import Payment
from domain.ledger.history import History, history_of
from domain.reconciliation.integrity import own_faults
from domain.reconciliation.judgement import BookedPayment, Judgement, RunRules, TracedRules
from domain.reconciliation.judging import judge
from providers.base import adapter_class
from services.archive.comparing import show_to_compare
from services.reconciliation.rechecking import Recheck, rechecking
from services.runtime import ProviderConnection, Runtime
from services.statistics import refresh_statistics
from settings.connections import Connection

_PAGE = 1000
_OF_RETIRED = (*retired.BOOKS, "splits")


@dataclass
class ComparedPayment:
    ref: str
    payment: Payment | None
    rows: dict[Source, list[Row]]
    judgement: Judgement
    history: History | None = None
    items: list[Item] = field(default_factory=list)  # of the proof of cash
    is_final: bool = False  # neither time nor a report of other payments can change the result
    fingerprint: int | None = None  # of all that it was judged by, in a run

    @property
    def account(self) -> str:
        if self.payment:
            return self.payment.account
        return next((row.account for rows in self.rows.values() for row in rows), "")

    @property
    def healable(self) -> bool:
        return bool(self.judgement.lacking) and not self.judgement.conflicting

    @property
    def overdue(self) -> bool:
        return any(each.kind is not FindingKind.IN_FLIGHT for each in self.judgement.differences)


@dataclass
class Snapshot:
    url: str
    db: Db
    connection: str
    rules: RunRules
    at: datetime
    epoch: int
    imports: list[int]  # that no run has seen before
    only_changes: bool
    by_day: bool
    of_accounts: list[Item] | None = None  # if `prove` has been called
    basis: int | None = None  # the fingerprint of the rules, in a run
    recheck: Recheck | None = None  # if final judgements may stand
    shown: list[int] = field(default_factory=list)  # files of retired payments that are compared

    async def examined(self) -> AsyncIterator[list[ComparedPayment]]:
        """Every payment that may differ, judged, except those whose final judgement stands."""
        read = partial(_read, connection=self.connection, by_day=self.by_day, basis=self.basis)
        differing = comparison.differing(
            self.db, self.connection, _PAGE, with_final=not self.recheck
        )
        for refs in (differing, self._lapsed()):
            async with aclosing(snapshots.read_pages(self.url, self.db, refs, read)) as pages:
                async for page in pages:
                    yield await asyncio.to_thread(page.judged, self.rules)

    async def _lapsed(self) -> AsyncIterator[list[str]]:
        if self.recheck:
            await self.recheck.finish(self.db)
            refs = sorted(self.recheck.lapsed)
            await comparison.add_candidates(self.db, refs)
            for start in range(0, len(refs), _PAGE):
                yield refs[start : start + _PAGE]


Prove = Callable[[Snapshot, Db], Awaitable[list[Item]]]


@dataclass
class _Page:
    """All that some payments are judged by."""

    refs: list[str]
    payments: dict[str, Payment]
    rows: dict[str, dict[Source, list[Row]]]
    posted: dict[int, int]
    twins: dict[str, str]
    booked: dict[int, list[Booked]] | None  # None unless days are compared
    fingerprints: dict[str, int]

    def judged(self, rules: RunRules) -> list[ComparedPayment]:
        traced, page = TracedRules(**vars(rules)), []
        for ref in self.refs:
            traced.may_change = False
            ours, rows, twin = self.payments.get(ref), self.rows.get(ref, {}), self.twins.get(ref)
            each = _judge(ref, ours, rows, self.posted, twin, traced)
            if self.booked is not None:
                each.items = items_of(ref, ours, rows, self.booked, traced, each.history)
            each.is_final, each.fingerprint = not traced.may_change, self.fingerprints.get(ref)
            page.append(each)
        return page


async def _read(
    db: Db, refs: list[str], connection: str, *, by_day: bool = False, basis: int | None = None
) -> _Page:
    payments = await payments_db.load(db, connection, refs)
    ids = [each.id for each in payments.values()]
    return _Page(
        refs,
        payments,
        await reports.of_payments(db, connection, refs),
        await journals.posted_for(db, ids),
        await comparison.twins(db, connection, refs),
        await proof_of_cash.booked(db, connection, ids) if by_day else None,
        {} if basis is None else await final_judgements.fingerprints(db, connection, basis, refs),
    )


async def examine(
    db: Db, connection: str, refs: list[str], rules: RunRules
) -> list[ComparedPayment]:
    return (await _read(db, refs, connection)).judged(rules)


def _judge(
    ref: str,
    ours: Payment | None,
    rows: dict[Source, list[Row]],
    posted: dict[int, int],
    twin: str | None,
    rules: RunRules,
) -> ComparedPayment:
    if ours is None:
        return ComparedPayment(ref, None, rows, judge(None, rows, rules))
    history, position = history_of(ours.facts), ours.position
    if twin and position.captured:
        detail = f"it is also booked under {twin}"
        twice = Difference(FindingKind.DUPLICATE_LOCAL, detail, history.currency, position.captured)
        judgement = Judgement([twice], conflicting=True)
    else:
        judgement = judge(BookedPayment(history, ours.account, ours.method), rows, rules)
    judgement.differences += own_faults(history, position, posted.get(ours.id, 0), rules)
    return ComparedPayment(ref, ours, rows, judgement, history)


def items_of(
    ref: str,
    ours: Payment | None,
    rows: dict[Source, list[Row]],
    booked: dict[int, list[Booked]],
    rules: RunRules,
    history: History | None = None,
) -> list[Item]:
    if ours is None:
        return payment_items(ref, [], rows, None, None, rules)
    entries = booked.get(ours.id, [])
    return payment_items(ref, entries, rows, history or history_of(ours.facts), ours.method, rules)


@asynccontextmanager
async def snapshot(
    runtime: Runtime,
    connection: ProviderConnection,
    *,
    full: bool,
    for_run: bool = False,
    prove: Prove | None = None,
) -> AsyncIterator[Snapshot]:
    """Unless `full`, only what changed since the last run, or differed then, is compared.

    `for_run`, the days on which each side dates a payment's movements are compared too, and final
    judgements stand. A full pass calls `prove` in a second session, which has time to spare.
    """
    name = connection.name
    await refresh_statistics(runtime)
    async with session(runtime.url) as db:
        await comparison.lock(db, name)
        renamed = False
        while True:
            epoch = await connections.begin_epoch(db, name)
            async with db.transaction(isolation="repeatable_read"), AsyncExitStack() as held:
                state = await connections.state(db, name)
                rules = await run_rules(runtime, db, name)
                imports = await comparison.unchecked_imports(db, name)
                same_basis = basis_of(rules) == state["checked_sources"]
                since = state["checked_epoch"] if same_basis and not full else None
                few = bool(since) and await comparison.gather_candidates(
                    db, name, since or 0, imports, with_final=not for_run
                )
                ids = [row["id"] for row in imports]
                by_day = for_run and Source.SETTLEMENT in rules.coverage
                snap = Snapshot(runtime.url, db, name, rules, state["now"], epoch, ids, few, by_day)
                if for_run:
                    snap.basis = _rules_fingerprint(rules, runtime.settings.policy.grading)
                if full and for_run:
                    files = await retired.files(db, connection=name)
                    snap.shown = await show_to_compare(db, connection.archive, files, _OF_RETIRED)
                if not (few or snap.shown) and Source.PAYMENTS in rules.coverage:
                    await _find_differing_in_two(snap, prove)
                elif few and snap.basis is not None and await final_judgements.any_stored(db, name):
                    recheck = rechecking(runtime.url, db, name, snap.basis)
                    snap.recheck = await held.enter_async_context(recheck)
                    await _find_differing_but_final(snap, prove)
                else:
                    await _find_differing(snap)
                if not renamed and (renamed := await _resolve_aliases(runtime, db, name)):
                    continue
                yield snap
                return


async def _find_differing(snap: Snapshot, listed: Awaitable[Record] | None = None) -> None:
    await comparison.find_differing(
        *(snap.db, snap.connection, snap.rules.coverage),
        few=snap.only_changes,
        by_day=snap.by_day,
        listed_elsewhere=listed,
    )


async def _find_differing_in_two(snap: Snapshot, prove: Prove | None) -> None:
    async def in_second(exported: str) -> Record:
        async with snapshots.joined(snap.url, exported) as second:
            if prove and snap.by_day:
                snap.of_accounts = await prove(snap, second)
            return await comparison.differing_from_list(second, snap.connection)

    async with alongside(in_second(await snapshots.export(snap.db))) as listed:
        await _find_differing(snap, listed)


async def _find_differing_but_final(snap: Snapshot, prove: Prove | None) -> None:
    """It does all that it can before the recheck of the final judgements is waited for."""
    await _find_differing(snap)
    await comparison.add_finally_judged(snap.db, snap.connection)
    if prove and snap.by_day:
        snap.of_accounts = await prove(snap, snap.db)


def _rules_fingerprint(rules: RunRules, grading: Grading) -> int:
    """Of all that judges a payment, but for the time and for the growth of coverage."""
    edges = {source: (each.gaps, each.batch_starts()) for source, each in rules.coverage.items()}
    described = repr((vars(rules) | {"now": None, "coverage": edges}, grading, _code_digest()))
    return int.from_bytes(sha256(described.encode()).digest()[:8], signed=True)


@cache
def _code_digest() -> str:
    """After an upgrade that changes any rule, every payment that differs is judged again."""
    folders = (Path(domain.__file__).parent, Path(__file__).parent)
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


async def name_rows_by_payment(runtime: Runtime, connection: ProviderConnection) -> None:
    """Replace aliases in newly imported rows with payments' own ids, by taking a snapshot."""
    if not await comparison.unchecked_imports(runtime.pool, connection.name):
        return
    async with snapshot(runtime, connection, full=False):
        pass


def basis_of(rules: RunRules) -> list[str]:
    """The sources and settings compared under. If they change, every payment is compared again."""
    settings = (f"fees {rules.prices}", f"books_from {rules.books_from}")
    return [*rules.coverage, *settings, f"dated_by {rules.dated_by}"]


async def _resolve_aliases(runtime: Runtime, db: Db, connection: str) -> bool:
    """Some exports name a payment only by its charge or refund."""
    any_found = False
    async for page in comparison.aliases_in_use(db, connection, 20 * _PAGE):
        any_found = True
        async with runtime.transaction() as writer:
            await reports.lock(writer, connection)
            await comparison.rename_rows(writer, connection, page)
    return any_found


async def run_rules(runtime: Runtime, db: Db, name: str) -> RunRules:
    """A connection that has left the settings still has books, which are judged by the defaults."""
    stored = await connections.state(db, name)
    settings = runtime.settings.connections.get(name) or Connection(
        provider=stored["provider"], livemode=False
    )
    policy, opens = runtime.settings.policy, stored["books_from"]
    adapter = runtime.connections[name].adapter if name in runtime.connections else None
    had = await reports.last_imports(db, name)
    coverage = {
        source: Coverage.of(await reports.periods(db, name, source))
        for source in CONNECTION_SOURCES
        if source in had
    }
    return RunRules(
        now=int(runtime.now().timestamp()),
        grace=int(policy.grace.total_seconds()),
        settlement_days=policy.settlement_days,
        settlement_days_by_method=policy.settlement_days_by_method,
        coverage=coverage,
        books_from=int(opens.timestamp()) if opens else None,
        prices=settings.prices,
        dated_by=adapter_class(stored["provider"]).dated_by,
        files_alone=bool(adapter and not (adapter.receives_webhooks or adapter.lists)),
        reports_overdue_after=int(settings.reports_overdue_after.total_seconds()),
        calendar=await calendar_db.load(db),
    )
