"""What a run with orders does about the payments that have retired, and their orders.

They agreed when they left, and whatever restates such an order brings it back. So a run needs only
those that a changed payment leads to, unless it is full or its rules have changed.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from db.archive import findings, orders, retired
from db.orders.comparison import LIVE_FINDINGS
from db.postgres.pool import Db
from domain.findings.kinds import ObservedFinding
from domain.orders.matching import Group
from services.archive.comparing import recallable, show_to_compare
from services.archive.orders import lacking
from services.database import Database
from services.orders import across_cells
from services.other_cells import OtherPayments


class RetiredError(Exception):
    """The comparison must begin again, once these payments have come back."""

    def __init__(self, ids: list[int]) -> None:
        self.ids = ids


@dataclass
class RetiredOrders:
    """Of one snapshot."""

    _database: Database
    _db: Db
    _others: OtherPayments | None
    is_of_all: bool = False  # the names are of all that may differ, and not only of what changed
    _are_any: bool = False
    _shown: list[int] = field(default_factory=list)
    _needed: set[int] = field(default_factory=set)

    async def begin(self, epochs: Mapping[str, int], start: int, *, show: bool) -> None:
        """`epochs` are those of the last run, and `start` is when the orders begin."""
        db, self._are_any = self._db, await retired.any_file(self._db)
        if self._are_any:
            if show:
                files = await orders.files_to_compare(db, start)
                archive, tables = self._database.settings.archive, ("payments", *retired.ORDERS)
                self._shown = await show_to_compare(db, archive, files, tables)
            self._needed.update(await orders.reached_from_changes(db, epochs))
            await self.check()

    async def _to_judge(self, db: Db, names: Collection[str]) -> list[str]:
        """Less what a standing finding is about, and our copies of what other cells retired."""
        wanted = set(names)
        if self._are_any:
            wanted.difference_update(await findings.names_standing(db, self._shown, names))
        if self._others and self.is_of_all:
            digests = await orders.settled_as_stated(db, wanted, LIVE_FINDINGS)
            wanted -= await self._others.retired_as_stated(digests)
        return sorted(wanted)

    async def groups(self, db: Db, names: Collection[str]) -> list[Group]:
        """The groups around gathered names. What they lack is noted for `check`."""
        names = await self._to_judge(db, names)
        groups = await across_cells.groups_around(self._database.settings, db, self._others, names)
        if self._are_any:
            self._needed.update(await lacking(db, names, groups))
        return groups

    async def check(self) -> None:
        """Call it before the findings are stored."""
        archive = self._database.settings.archive
        if ids := await recallable(self._db, archive, self._needed, self._shown):
            raise RetiredError(ids)

    async def standing(self) -> list[tuple[str, ObservedFinding]]:
        return await findings.standing(self._db, self._shown, None) if self._are_any else []
