"""What passes between us and a bank: instructions one way, statuses and statements the other."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum

from msgspec import Struct

BANK = "(bank)"  # stands where a connection's name would, in findings and in a run's sources
BANK_SOURCE = "C"


class BankAccount(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Named by its IBAN, or else by its number at a bank that a clearing code or a BIC names."""

    holder: str
    iban: str | None = None
    number: str | None = None
    clearing_system: str | None = None  # such as USABA or GBDSC
    clearing_code: str | None = None
    bic: str | None = None
    town: str | None = None  # the holder's, and given together with `country`
    country: str | None = None

    @property
    def identifier(self) -> str:
        """As a statement names the account."""
        return self.iban or self.number or ""


class Transfer(Struct, frozen=True, kw_only=True):
    """One payment in a message of its own, so that one id names message, batch and payment."""

    id: str
    created_at: datetime
    execute_on: date
    currency: str
    amount: int
    debtor: BankAccount
    creditor: BankAccount
    remittance: str  # what the payee sees on its statement


class Outcome(StrEnum):
    ACCEPTED = "accepted"  # any status short of a refusal: only a booked debit proves payment
    REJECTED = "rejected"  # final: the money did not move
    DUPLICATE = "duplicate"  # this copy was refused, and the first may well be paid


class PaymentStatus(Struct, frozen=True):
    reference: str  # the id of the payment, batch or message: the narrowest that the bank named
    outcome: Outcome
    code: str  # the bank's own, such as ACSP or RJCT
    reason: str = ""  # its reason code and words


class Line(Struct, gc=False):
    """One booked movement: an entry, or one of the details that add up to it."""

    entry: int  # its entry's place in the statement, from 1
    booked_on: date
    currency: str
    amount: int  # a credit to our account is positive
    reference: str = ""  # the end-to-end id, else the id of the batch
    bank_reference: str = ""  # the bank's own: it may repeat, or be absent
    code: str = ""  # the bank's kind of transaction, such as PMNT/ICDT/ESCT
    party: str = ""  # who paid, or who was paid
    text: str = ""
    is_return: bool = False  # a payment coming back, or an entry being reversed


class Balance(Struct, frozen=True):
    currency: str
    amount: int
    on: date


@dataclass
class BankStatement:
    """One page of one account's statement. It is complete once its lines have been read."""

    account: str
    id: str
    page: int = 1
    is_notification: bool = False  # a camt.054: a statement will list its entries again
    sequence: int | None = None
    first_day: date | None = None
    last_day: date | None = None
    opening: Balance | None = None
    closing: Balance | None = None
    entries: int = 0  # booked or not
    net: dict[str, int] = field(default_factory=dict)  # of the booked ones

    def count(self, lines: Iterable[Line]) -> None:
        """Add one entry. One that is not booked has no lines."""
        self.entries += 1
        for line in lines:
            self.net[line.currency] = self.net.get(line.currency, 0) + line.amount
