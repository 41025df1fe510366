"""All that a service may ask about the rest of the business. cells/peers.py answers it.

Answers are plain data, so a service never holds another cell's database. import-linter lets this
module name only what is in domain/.
"""

from collections.abc import AsyncIterator, Collection, Mapping
from datetime import date
from typing import Any, Protocol, TypeVar

from domain.bank.reconciliation import BankBooks
from domain.orders.matching import Group

T = TypeVar("T")
ByCell = Mapping[str, T | None]  # None for a cell that is down


class OtherCells(Protocol):
    async def count_breaks(self, most: int) -> ByCell[int]:
        """Open breaks. Each cell stops counting once it is past `most`."""

    async def merchants_of(self, routes: Collection[str]) -> ByCell[dict[str, str]]:
        """The merchant that each route leads to."""

    async def found_twice(self, provider: str) -> ByCell[list[str]]:
        """The payments that each has already found to be booked in another cell too."""

    async def twins_of(self, provider: str, accounts: Mapping[str, str]) -> ByCell[dict[str, str]]:
        """Given payments and their provider accounts, the connection that has booked each."""

    async def bank_books(self, day: date) -> list[BankBooks]:
        """Raises CellDownError unless every cell answers."""

    async def for_orders(self) -> "OtherPayments":
        """Those that are up now. If one of them then fails, so does the comparison."""


class OtherPayments(Protocol):
    """What comparing orders needs of the other cells. A name is an order's or a payment's."""

    why_lacking: str | None  # which cells are down

    async def states(self) -> list[dict[str, Any]]:
        """Each one's epochs, when its payments begin, and when it was last restored."""

    def changed(self, since: Mapping[str, int]) -> AsyncIterator[list[str]]:
        """Pages of the names of what has changed since each connection's epoch."""

    async def groups_around(self, names: Collection[str]) -> list[Group]:
        """Each cell's own groups, so an order appears once for each."""

    async def retired_as_stated(self, digests: Mapping[str, int]) -> set[str]:
        """Those of the orders that have retired in some cell, just as they are stated here."""

    async def with_findings(self, order_ids: Collection[str]) -> list[tuple[str, bool]]:
        """Those that a cell judges in every run, each with whether its finding there is open."""

    async def hand_over(self, cell: str, names: Collection[str]) -> None:
        """Have that cell's next run judge these."""
