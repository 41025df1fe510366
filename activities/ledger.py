"""Check the ledger: every chain, every journal, and every payment's entries."""

from collections.abc import Callable
from dataclasses import dataclass, field

from asyncpg import Record

from db import ledger
from db.pool import session
from domain.ledger import GENESIS, Journal, Posting, link

_NAMED_BY = ("merchant", "name", "scope", "currency")
_PAGE = 5000
_FAULTS_SHOWN = 100


@dataclass
class Verified:
    accounts: int = 0
    entries: int = 0
    faults: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Chain:
    merchant: str
    name: str
    scope: str
    currency: str
    seq: int = 0
    hash: bytes = GENESIS
    balance: int = 0
    fault: str | None = None  # the first: all that follow it are suspect anyway

    def extend(self, row: Record) -> None:
        _, seq, journal_id, line, currency, amount, hashed, entry_payment, merchant, *rest = row
        effective_on, payment_id, delivery_id, memo = rest
        journal = Journal(merchant, effective_on, [], payment_id, delivery_id, memo)
        entry = Posting(line, self.name, self.scope, currency, amount)
        if (merchant, currency) != (self.merchant, self.currency):
            self.fault = self.fault or f"entry {seq} is of another merchant or currency"
        elif seq != self.seq + 1:
            self.fault = self.fault or f"entry {self.seq + 1} is missing"
        elif (
            hashed != link(self.hash, seq, journal_id, journal, entry)
            or entry_payment != payment_id
        ):
            self.fault = self.fault or f"entry {seq}, of journal {journal_id}, has been changed"
        self.seq, self.hash = seq, hashed
        self.balance += amount


async def verify(url: str, on_entries: Callable[[int], None] = lambda count: None) -> Verified:
    async with session(url) as db, db.transaction(isolation="repeatable_read", readonly=True):
        accounts = await ledger.accounts(db)
        chains = {row["id"]: _Chain(*(row[key] for key in _NAMED_BY)) for row in accounts}
        result = Verified(len(accounts))
        lost = _Chain("", "", "", "")
        async for page in ledger.chains(db, _PAGE):
            for row in page:
                chains.get(row[0], lost).extend(row)
            result.entries += len(page)
            on_entries(len(page))
        if lost.seq:
            result.faults.append("some entries belong to no account")
        for account in accounts:
            chain = chains[account["id"]]
            head = (account["seq"], account["hash"], account["balance"])
            if chain.fault or head != (chain.seq, chain.hash, chain.balance):
                fault = chain.fault or "its last entry or balance is not what its entries give"
                name = " ".join(account[key] for key in _NAMED_BY)
                result.faults.append(f"account {' '.join(name.split())}: {fault}")
        result.faults = (result.faults + await ledger.sum_faults(db, _FAULTS_SHOWN))[:_FAULTS_SHOWN]
    return result
