"""What a reconciliation does for splits: read the platform, raise findings, and count them."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from asyncpg import Record

from db.delivery import connections
from db.ledger import calendar as calendar_db, journals as journals_db, payments
from db.postgres.pool import Db
from db.splits import listings, transfers, unclaimed, verdicts
from domain.delivery.inbox import DeliveryError, Origin, Received
from domain.errors import RefusedError
from domain.findings.kinds import Difference, FindingKind, Grading, ObservedFinding, finding
from domain.ledger.journals import HOUSE, scope_of
from domain.money import with_currency
from domain.splits.legs import Transfer
from domain.splits.platform_share import share_journal
from domain.splits.postings import fees_reported_twice
from providers.base import BalancePlatform
from services.archive.retired import recall
from services.delivery.apply import apply_updates, store_and_apply
from services.runtime import ProviderConnection, Runtime
from services.splits import debits
from services.splits.judging import as_finding, judge_payments
from services.splits.reading import MISMATCHED, waiting_over

SAMPLES = 10
_PAGE = 1000
_MARGIN = timedelta(days=1)  # a transfer may be created a little before its event is dated


async def ask_provider(runtime: Runtime, connection: ProviderConnection) -> None:
    """Called in each run, before the comparison. May raise UnreachableError."""
    if connection.adapter.splits_payments:
        try:
            await _read_platform(runtime, connection)
        finally:  # the reports are at hand, whether or not the provider answers
            await _use_reports(runtime, connection)


async def follow_sellers(runtime: Runtime, connection: ProviderConnection) -> None:
    """Called in each run, once its transfers are in and before the comparison."""
    if connection.adapter.has_connected_accounts:
        await _use_reports(runtime, connection)
        async with runtime.transaction() as db:
            await connections.lock(db, connection.name)
            await unclaimed.cover_oldest_first(db, connection.name)
            await debits.settle(db, connection.name, runtime.now())


async def _use_reports(runtime: Runtime, connection: ProviderConnection) -> None:
    """Settlement reports give the rates of converted legs, and state fees that legs have too.

    The platform's shares are posted here as well, so that no delivery locks accounts for them.
    """
    name = connection.name
    async with runtime.pool.acquire() as db:
        for to_judge in (verdicts.converted_and_reported, verdicts.with_unposted_shares):
            after = ""
            while refs := await to_judge(db, name, after, _PAGE):
                async with db.transaction():
                    await connections.lock(db, name)
                    await apply_updates(db, connection, await judge_payments(db, connection, refs))
                    shares = await verdicts.take_unposted_shares(db, name, refs)
                    await journals_db.post(db, [share_journal(share) for share in shares])
                after = refs[-1]
        async with db.transaction():
            await connections.lock(db, name)
            costs = await transfers.take_reported_costs(db, name)
            await journals_db.post(
                db, fees_reported_twice(name, costs, await calendar_db.today(db, runtime.now()))
            )


async def follow_restated_rates(db: Db, connection: ProviderConnection, import_id: int) -> None:
    """Called in an import that restates rows, since a run does not return to a reached verdict."""
    if not connection.adapter.splits_payments:
        return
    await connections.lock(db, connection.name)
    refs = await verdicts.converted_in_import(db, connection.name, import_id)
    for start in range(0, len(refs), _PAGE):
        updates = await judge_payments(db, connection, refs[start : start + _PAGE])
        await apply_updates(db, connection, updates)


async def findings_of(
    db: Db, runtime: Runtime, connection: ProviderConnection, grading: Grading
) -> AsyncIterator[list[ObservedFinding]]:
    """Called in each run, on its snapshot. An open finding that is not yielded closes."""
    overdue = runtime.now() - runtime.settings.splits.overdue_after
    async for page in listings.breaks(db, connection.name, overdue, _PAGE):
        yield [as_finding(row, grading) for row in page]
    beyond = await unclaimed.beyond_what_is_owed(db, connection.name, overdue)
    yield [_sent_beyond(row, grading) for row in beyond if row["sent"] > row["owed"]]
    found = {}
    kind = FindingKind.BALANCE_MISMATCH
    for account, refusal, sides in await transfers.readings(db, connection.name):
        if refusal:
            found[account] = Difference(kind, f"{account} could not be compared: {refusal}")
        for currency, ours, theirs in sides:
            detail = f"the provider's balance of {account} is not ours"
            found[f"{account}:{currency}"] = Difference(kind, detail, currency, ours, theirs)
    yield [finding(f"balance_account:{about}", [d], grading) for about, d in found.items()]


def _sent_beyond(row: Record, grading: Grading) -> ObservedFinding:
    merchant, currency, sent, owed = row[:4]
    detail = (
        f"sent too much, so we are {with_currency(sent - owed, currency)} out of pocket: transfers "
        f"to {merchant} that name no booked charge, such as {row['ref']}, are more than it is owed"
    )
    difference = Difference(FindingKind.SPLIT_MISMATCH, detail, currency, owed, sent)
    found = finding(f"seller:{merchant}:{currency}", [difference], grading)
    return found._replace(merchant=merchant)


async def sweep(runtime: Runtime) -> dict[str, object]:
    """Called at the end of each run. The result is stored with the run, and reported."""
    overdue = waiting_over(runtime, runtime.settings.splits.overdue_after)
    swept: dict[str, object] = {}
    async with runtime.pool.acquire() as db:
        for check, which in (("split_mismatches", MISMATCHED), ("splits_overdue", overdue)):
            refs = [row["provider_ref"] async for row in listings.listing(db, which, None, SAMPLES)]
            count = await listings.count(db, which)
            swept[check] = {"count": count, "samples": list(dict.fromkeys(refs))}
        readings = await transfers.readings(db, None)
    differing = [account for account, refusal, sides in readings if refusal or sides]
    accounts = {"compared": len(readings), "count": len(differing), "samples": differing[:SAMPLES]}
    return swept | {"balance_accounts": accounts}


async def _read_platform(runtime: Runtime, connection: ProviderConnection) -> None:
    """Fetch the transfers that no webhook brought, and compare each account's balance."""
    client = connection.adapter.balance_platform(runtime.settings.splits.requests_per_second)
    accounts = []
    if client is not None:
        async with runtime.pool.acquire() as db:
            accounts = await transfers.accounts_to_read(db, connection.name)
            earliest = await payments.earliest(db, connection.name)
        now, settings = runtime.now(), connection.settings
        first = datetime.fromtimestamp(earliest, UTC) - _MARGIN if earliest else None
        history_from = connection.books_open_at or first or now - settings.lookback
        reader = _AccountReader(runtime, connection, client, now, history_from)
        async with aclosing(client):
            refusals = [await reader.read_account(account) for account in accounts]
        # One refused account becomes a finding. If all are refused, the API key is at fault.
        if refusals and all(refusals):
            raise RefusedError(refusals[0] or "")
    asked = [row["account"] for row in accounts]
    await transfers.forget_readings(runtime.pool, connection.name, asked)


@dataclass
class _AccountReader:
    _runtime: Runtime
    _connection: ProviderConnection
    _client: BalancePlatform
    _began: datetime
    _history_from: datetime

    async def read_account(self, row: Record) -> str | None:
        """Returns the provider's refusal, if any."""
        account, listed_until = row["account"], row["listed_until"]
        refusal, differences = None, []
        try:
            if listed_until is None:
                await self._fetch_transfers(account, self._history_from, Origin.BACKFILL)
            else:
                since = listed_until - self._connection.settings.lookback
                owed = row["owed_since"] - _MARGIN if row["owed_since"] else since
                await self._fetch_transfers(account, min(since, owed), Origin.HEAL)
            if differences := await self._differences(account):
                # Money may have moved between the two readings.
                await self._fetch_transfers(account, self._began - _MARGIN, Origin.HEAL)
                differences = await self._differences(account)
            listed_until = self._began
        except RefusedError as error:
            refusal = str(error)
        await transfers.record_reading(
            self._runtime.pool, self._connection.name, account, listed_until, refusal, differences
        )
        return refusal

    async def _fetch_transfers(self, account: str, since: datetime, origin: Origin) -> None:
        until = self._runtime.now() + timedelta(seconds=1)
        async for page in self._client.transfers(account, since, until):
            legs = {item: self._leg(item) for item in page}
            ids = [leg.id for leg in legs.values() if leg]
            async with self._runtime.transaction() as db:
                refs = [leg.payment_ref for leg in legs.values() if leg and leg.payment_ref]
                await recall(db, self._connection.archive, self._connection.name, refs)
                known = await transfers.load(db, self._connection.name, ids)
                new = [item for item, leg in legs.items() if not (leg and _is_known(leg, known))]
                await store_and_apply(db, self._connection, new, origin)

    def _leg(self, item: Received) -> Transfer | None:
        with suppress(DeliveryError):  # it is stored all the same, and becomes a dead letter
            return self._connection.translate(item.body).leg
        return None

    async def _differences(self, account: str) -> list[tuple[str, int, int]]:
        theirs = await self._client.balances(account)
        scope = scope_of(self._connection.name, account)
        ours = await transfers.ledger_balances(self._runtime.pool, HOUSE, scope)
        opening = self._runtime.settings.splits.opening_balances.get(account, {})
        sides = [
            (code, opening.get(code, 0) + ours.get(code, 0), theirs.get(code, 0))
            for code in sorted({*opening, *ours, *theirs})
        ]
        return [side for side in sides if side[1] != side[2]]


def _is_known(leg: Transfer, known: dict[str, Transfer]) -> bool:
    stored = known.get(leg.id)
    return bool(
        stored and stored.sequence >= leg.sequence and len(stored.mutations) >= len(leg.mutations)
    )
