"""Move the settled payments of old, archived months out of the database."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from asyncpg import LockNotAvailableError

from db.accounting import proof_of_cash, proved_months
from db.archive import contents, leaving, orders, retiring, totals
from db.ledger import calendar
from db.operations import metrics
from db.orders import loading, statements
from db.postgres.pool import Db
from domain import retirement
from domain.archive import PAYMENTS
from domain.errors import BadInputError
from domain.ledger.calendar import end_of_previous_month
from domain.retirement import Tie
from services import fees
from services.archive.retired import by_table
from services.archive.store import ArchiveFiles
from services.database import Database

# A file is read whole to bring one payment back, and its connection waits while it is deleted.
_MOST_IN_A_FILE = 1000
_TRIES = 30
_PAUSE_SECONDS = 2


class _ChangedError(Exception):
    """The payments are no longer as their file has them."""


async def retire_payments(db: Db, store: ArchiveFiles, database: Database) -> int:
    """Needs the archive's lock, and an anchor of the ledger as it is. Returns how many retired."""
    keep_for = database.settings.archive.keep_payments_for
    archived = await retiring.archived_through(db)
    if keep_for is None or archived is None:
        return 0
    await retiring.allow(db, keep_for)
    if not await retiring.is_allowed(db, keep_for):
        raise BadInputError(
            "no payment left the database: its owner must agree to archive.keep_payments_for. "
            "Run `tallygate migrate` as the owner, or restart `tallygate up`."
        )
    last = min(archived, end_of_previous_month(await calendar.today(db, database.now() - keep_for)))
    for _ in range(2):  # the first marks how far the second may count
        async with db.transaction():
            await metrics.advance_tallies(db)
    return sum(
        [
            await _Retirement(db, store, database, name, last).run(archived)
            for name in await proof_of_cash.connections(db)
        ]
    )


@dataclass
class _Retirement:
    """Of one connection's payments up to the day `last`."""

    db: Db
    store: ArchiveFiles
    database: Database
    connection: str
    last: date

    async def run(self, archived: date) -> int:
        db, name, last = self.db, self.connection, self.last
        async with db.transaction(isolation="repeatable_read"):
            staying = await proved_months.open_payments(db, name, last)
            staying.difference_update(await leaving.with_resolved_findings(db, name))
            staying.update(await fees.overcharged(db, self.database, name, last))
            await leaving.plan(db, name, last, archived, staying)
        count = after = 0
        while planned := await leaving.planned(db, after, _MOST_IN_A_FILE):
            after = max(planned.values())
            try:
                count += await self._retire(planned)
            except _ChangedError:
                continue  # they wait for the next run
            except LockNotAvailableError:
                break  # as during a long import
        return count

    async def _ties(self, payments: Mapping[str, int]) -> list[Tie]:
        db, name, in_cell = self.db, self.connection, bool(self.database.settings.cells)
        shared = await leaving.transfer_groups_of(db, name, payments)
        has_orders = await statements.any_stored(db)
        groups = await loading.groups_around(db, payments) if has_orders else []
        of_orders = (retirement.tie_of(group, name, in_cell=in_cell) for group in groups)
        return [*(Tie(frozenset(refs)) for refs in shared), *filter(None, of_orders)]

    async def _needed_elsewhere(self, ids: set[str]) -> set[str]:
        """The orders that another cell's next run would only bring back.

        Of two cells that each have a resolved finding, neither waits for the other.
        """
        if not (ids and self.database.other_cells):
            return set()
        if (others := await self.database.other_cells.for_orders()).why_lacking:
            return ids
        own, theirs = (
            dict(await orders.with_findings(self.db, ids)),
            await others.with_findings(ids),
        )
        return {order for order, is_open in theirs if is_open or order not in own}

    async def _choose(self, wanted: Mapping[str, int], *, widen: bool) -> dict[str, int]:
        """Those that may leave now.

        With `widen`, those tied to them are considered too, and the other cells are asked.
        """
        db, ties = self.db, await self._ties(wanted)
        tied = {ref for tie in ties for ref in tie.refs} - wanted.keys() if widen else ()
        if tied and (more := await leaving.planned_among(db, tied)):
            wanted, ties = {**wanted, **more}, ties + await self._ties(more)
        now, ids = self.database.now(), wanted.values()
        allowed = await leaving.may_retire(db, self.connection, self.last, now, ids)
        order_ids = {order for tie in ties for order in tie.orders}
        staying = await self._needed_elsewhere(order_ids) if widen else set()
        staying.update(await leaving.orders_that_stay(db, self.last, order_ids))
        chosen, firsts, with_orders = {}, [], []
        for tie in retirement.leaving(allowed, ties, staying):
            chosen.update(together := {ref: allowed[ref] for ref in tie.refs})
            first = min(together.values())
            firsts += [(each, first) for each in together.values() if len(together) > 1]
            with_orders += [(first, each) for each in tie.orders]
        await leaving.note_together(db, firsts, with_orders)
        return chosen

    async def _retire(self, planned: Mapping[str, int]) -> int:
        db = self.db
        async with db.transaction(isolation="repeatable_read"):
            if not (chosen := await self._choose(planned, widen=True)):
                return 0
            rows = await retiring.rows_of(db, ids := sorted(chosen.values()))

        async def whole() -> AsyncIterator[list[dict[str, Any]]]:
            yield [{"payment": payment, "table": table, "row": row} for payment, table, row in rows]

        permit = await retiring.permit(db, self.database.keyring)
        about = {"connection": self.connection}
        file = await self.store.write(f"{PAYMENTS}{ids[0]:012}-{ids[-1]:012}", about, whole())
        for tries_left in reversed(range(_TRIES)):
            try:
                async with db.transaction():
                    await retiring.lock(db, self.connection)
                    if await self._choose(chosen, widen=False) != chosen:
                        raise _ChangedError
                    file_id = await contents.add_file(db, file.name, None, len(ids), file.size)
                    await retiring.note_retired(db, self.connection, ids, file_id)
                    await totals.add(db, file_id, by_table(rows), 1)
                    if await retiring.remove(db, ids, permit) != rows:
                        raise _ChangedError
                break
            except LockNotAvailableError:
                if not tries_left:
                    raise
                await asyncio.sleep(_PAUSE_SECONDS)
        return len(ids)
