"""Check the ledger: every chain, every journal, every payment's entries, and every anchor."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from db.archive import retired
from db.ledger import day_totals, journals, verifying
from db.postgres.pool import Db, session
from domain.archive import account_title
from domain.errors import DamagedError
from services.archive.anchors import check_anchors, files_expected, list_anchors
from services.archive.retired import show_chains
from services.archive.store import open_archive
from services.database import Database
from services.ledger.chains import Chain, Stretch, check_stretch, check_sums
from services.ledger.parallel import Job, open_readers, ranges

_NAMED_BY = ("merchant", "name", "scope", "currency")
_JOURNALS_IN_A_STRETCH = 40_000
_ENTRIES_TO_A_ROW = 5  # an entry is checked that much faster than a delivery is replayed
_FAULTS_SHOWN = 100


@dataclass
class Verified:
    accounts: int = 0
    entries: int = 0
    faults: list[str] = field(default_factory=list)
    anchors: int | None = None  # None where there is no archive
    files: int = 0  # of months, bodies and payments
    files_lost: int = 0
    newest_anchor_at: datetime | None = None
    newest_anchor_age_seconds: int | None = None
    restores: list[dict[str, Any]] = field(default_factory=list)


async def verify(
    database: Database,
    on_entries: Callable[[int], None] = lambda count: None,
    *,
    with_archive: bool = True,
) -> Verified:
    archive = database.settings.archive
    async with session(database.url) as db:
        snapshot = db.transaction(isolation="repeatable_read")
        if archive.store is None or not with_archive:
            async with snapshot:
                return await _verify_books(db, database, on_entries)
        async with open_archive(archive) as store:
            listed = await list_anchors(db, store)
            async with snapshot:
                try:
                    result = await _verify_books(db, database, on_entries)
                except DamagedError as error:  # no chain is whole without its retired entries
                    return Verified(faults=[str(error)], anchors=0)
                checked = await check_anchors(db, store, listed, every=True)
                files = await files_expected(db, checked)
            damaged = await store.damaged(files)
    result.anchors, result.files, result.files_lost = checked.count, len(files), len(checked.lost)
    result.faults += list((damaged | checked.faults).values())[:_FAULTS_SHOWN]
    if newest := checked.newest:
        result.newest_anchor_at = newest.at
        result.newest_anchor_age_seconds = max(0, int((database.now() - newest.at).total_seconds()))
    result.restores = [
        {
            "at": each.at,
            "by": restore.by,
            "reason": restore.reason,
            "sets_aside": restore.sets_aside,
        }
        for each in checked.restores
        if (restore := each.restore)
    ]
    return result


async def _verify_books(db: Db, database: Database, on_entries: Callable[[int], None]) -> Verified:
    only_entries: list[int] = []
    if await retired.through(db):
        async with open_archive(database.settings.archive) as store:
            only_entries = await show_chains(db, store, retired.LEDGER)
    await db.execute("SET TRANSACTION READ ONLY")
    accounts = await journals.accounts(db)
    chains = {row["id"]: Chain(*(row[key] for key in _NAMED_BY)) for row in accounts}
    result, of_sums, lost = Verified(len(accounts)), list[str](), Chain("", "", "", "")
    entries, *journal_ids = await verifying.extent(db)
    jobs: list[Job[Stretch]] = [
        partial(check_sums, partial(verifying.unposted, without=only_entries), _FAULTS_SHOWN),
        partial(check_sums, day_totals.faults, _FAULTS_SHOWN),
        *(
            partial(check_stretch, first, last, _FAULTS_SHOWN)
            for first, last in ranges(journal_ids[0], journal_ids[1], _JOURNALS_IN_A_STRETCH)
        ),
    ]
    async with open_readers(db, database.url, entries // _ENTRIES_TO_A_ROW) as readers:
        async for stretch in readers.run(jobs):
            for account_id, (first, rest) in stretch.chains.items():
                chains.get(account_id, lost).join(first, rest)
            of_sums = (of_sums + stretch.faults)[:_FAULTS_SHOWN]
            result.entries += stretch.entries
            on_entries(stretch.entries)
    if lost.fault:
        result.faults.append("some entries belong to no account")
    for account in accounts:
        chain = chains[account["id"]]
        head = (account["seq"], account["hash"], account["balance"])
        if chain.fault or head != (chain.seq, chain.hash, chain.balance):
            fault = chain.fault or "its last entry or balance is not what its entries give"
            result.faults.append(f"{account_title(*(account[key] for key in _NAMED_BY))}: {fault}")
    result.faults = (result.faults + of_sums)[:_FAULTS_SHOWN]
    return result
