"""Check the hash chains in stretches of journals, which can be read side by side.

An account's entries are in the order of their journals, since a posting takes its journals' ids
while it has the account locked.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from asyncpg import Record

from db.ledger import verifying
from db.postgres.pool import Db
from domain.ledger.journals import GENESIS, Journal, Posting, link

_PAGE = 2000


@dataclass(slots=True)
class Chain:
    merchant: str
    name: str
    scope: str
    currency: str
    seq: int = 0
    hash: bytes = GENESIS
    balance: int = 0
    fault: str | None = None  # only the first, since every later hash depends on it

    def extend(self, row: Record | tuple[Any, ...]) -> None:
        _, seq, id_, line, currency, amount, hashed, paid, merchant, day, payment, cause, memo = row
        journal = Journal(merchant, day, [], payment, cause, memo)
        entry = Posting(line, self.name, self.scope, currency, amount)
        if merchant != self.merchant or currency != self.currency:
            self.fault = self.fault or f"entry {seq} is of another merchant or currency"
        elif seq != self.seq + 1:
            self.fault = self.fault or f"entry {self.seq + 1} is missing"
        elif hashed != link(self.hash, seq, id_, journal, entry) or paid != payment:
            self.fault = self.fault or f"entry {seq}, of journal {id_}, has been changed"
        self.seq, self.hash = seq, hashed
        self.balance += amount

    def join(self, first: tuple[Any, ...], rest: "Chain") -> None:
        """Add the next stretch. Its first entry is checked here, where the one before is known."""
        self.extend(first)
        self.seq, self.hash, self.fault = rest.seq, rest.hash, self.fault or rest.fault
        self.balance += rest.balance


@dataclass
class Stretch:
    entries: int = 0
    # By account: its first entry here, and the chain that the others make from that one.
    chains: dict[int, tuple[tuple[Any, ...], Chain]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


async def check_stretch(first_journal: int, last_journal: int, most_faults: int, db: Db) -> Stretch:
    stretch, chains = Stretch(), dict[int, Chain]()
    unbalanced: dict[tuple[int, str], int] = {}  # so far, by journal and currency
    async for page in verifying.entries(db, _PAGE, first_journal, last_journal):
        new = {row[0] for row in page}.difference(chains)
        named = await verifying.account_names(db, new) if new else {}
        for row in page:
            if off := unbalanced.pop(key := (row[2], row[4]), 0) + row[5]:
                unbalanced[key] = off
            if chain := chains.get(row[0]):
                chain.extend(row)
            else:
                merchant, name, scope, currency = named.get(row[0], ("", "", "", ""))
                chains[row[0]] = Chain(merchant, name, scope, currency, seq=row[1], hash=row[6])
                stretch.chains[row[0]] = (tuple(row), chains[row[0]])
        stretch.entries += len(page)
    stretch.faults = [
        f"journal {id_} is off by {off} {currency}" for (id_, currency), off in unbalanced.items()
    ][:most_faults]
    return stretch


async def check_sums(
    check: Callable[[Db, int], Awaitable[list[str]]], most: int, db: Db
) -> Stretch:
    return Stretch(faults=await check(db, most))
