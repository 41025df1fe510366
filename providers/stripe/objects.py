"""The fields that we read of Stripe's objects, over old and new API versions."""

import re
from typing import Generic, TypeVar

from msgspec import UNSET, Struct, UnsetType

from domain.money import from_provider
from providers.wire import UNDATED, Amount, Id, Seconds

# Where Stripe's decimal places are not ISO's.
SCALES = {"ISK": 2, "UGX": 2, "MGA": 0}
ACCOUNT_PREFIX = "acct_"
ACCOUNT_ID = re.compile(r"acct_\w{1,59}", re.ASCII)
T = TypeVar("T")


def minor(amount: int, currency: str) -> int:
    return from_provider(amount, currency.upper(), SCALES)


class Named(Struct, gc=False):
    id: Id


Link = Id | Named | None  # an id, or the whole object where it was expanded


def id_of(link: "Id | Named | Charge | BalanceTransaction | Origin | None") -> str | None:
    return link if link is None or isinstance(link, str) else link.id


def account_of(source: Link) -> str:
    """The account that a charge was paid from, if it was."""
    name = id_of(source) or ""
    return name if name.startswith(ACCOUNT_PREFIX) else ""


def date_of(link: "Id | BalanceTransaction | None", otherwise: int) -> int:
    """A balance transaction's date is known only where it was expanded."""
    return link.created if isinstance(link, BalanceTransaction) else otherwise


class Listed(Struct, Generic[T], gc=False):
    data: list[T] = []
    has_more: bool = False


class DisputeRow(Struct, gc=False):
    """One of a dispute's balance transactions, as far as it tells the size of the others."""

    amount: int


class Origin(Struct, gc=False):
    """The expanded source of a balance transaction."""

    id: Id
    payment_intent: Link = None
    charge: Link = None
    currency: str | None = None
    amount: int | None = None
    amount_captured: int | None = None
    balance_transactions: list[DisputeRow] | None = None
    source_transfer: Link = None
    source_transfer_reversal: Link = None
    source: Link = None  # of a charge: the card, or the account that it debited
    destination: Link = None  # of a transfer
    account: Link = None  # of an application fee
    transfer: Link = None  # of a reversal
    fee: Link = None  # of a fee's refund


class BalanceTransaction(Struct, gc=False):
    id: Id
    amount: int
    currency: str
    fee: int = 0
    net: int | None = None
    created: Seconds = UNDATED
    type: Id = "unknown"
    reporting_category: Id | None = None
    balance_type: str | None = None
    exchange_rate: float | None = None
    source: Id | Origin | None = None


class Refund(Struct, gc=False):
    id: Id
    amount: Amount
    currency: str
    created: Seconds = UNDATED
    status: str | None = None
    charge: Link = None
    payment_intent: Link = None
    balance_transaction: Id | BalanceTransaction | UnsetType | None = UNSET
    failure_balance_transaction: Id | BalanceTransaction | None = None
    metadata: dict[str, object] | None = None
    transfer_reversal: Link = None
    source_transfer_reversal: Link = None  # set on the seller's copy of a reversal

    @property
    def undone(self) -> bool:
        return self.status in ("failed", "canceled")

    @property
    def has_moved_money(self) -> bool:
        """Stripe debits a refund when it is begun, unless it waits for funds or for the customer.

        One with no payment and no balance transaction comes out of a customer's cash balance.
        """
        if self.balance_transaction is not None or self.failure_balance_transaction:
            return True
        return self.status in ("succeeded", None) and bool(self.charge or self.payment_intent)


class Card(Struct, gc=False):
    capture_before: Seconds | None = None


class MethodDetails(Struct, gc=False):
    type: str | None = None
    card: Card | None = None


class TransferData(Struct, gc=False):
    destination: Link = None
    amount: Amount | None = None


class Charge(Struct, gc=False):
    id: Id
    amount: Amount
    currency: str
    created: Seconds = UNDATED
    status: str = "succeeded"
    paid: bool = True
    captured: bool = False
    amount_captured: Amount | None = None
    amount_refunded: Amount = 0
    refunded: bool = False
    payment_intent: Link = None
    balance_transaction: Id | BalanceTransaction | None = None
    failure_balance_transaction: Id | BalanceTransaction | None = None
    refunds: Listed[Refund] | None = None
    metadata: dict[str, object] | None = None
    payment_method_details: MethodDetails | None = None
    transfer_data: TransferData | None = None
    on_behalf_of: Link = None
    transfer: Link = None
    transfer_group: str | None = None
    application_fee: Link = None
    application_fee_amount: Amount | None = None
    source_transfer: Link = None  # set on the seller's copy of a transfer, which is no sale
    source: Link = None  # the card, or the account that a debit or transfer came from
    application: Link | UnsetType = UNSET  # the platform that made a direct charge

    @property
    def succeeded(self) -> bool:
        return self.paid and self.status not in ("pending", "failed")

    @property
    def seems_held(self) -> bool:
        """Since the version of 2025-03-31, only its intent shows that a hold was cancelled."""
        has_ended = self.captured_total or self.refunded or self.amount_refunded
        return self.succeeded and bool(self.payment_intent) and not has_ended

    @property
    def failed_after_credit(self) -> bool:
        """Unlike a declined card, a bank debit is credited first, and may even have succeeded."""
        credited = self.captured or self.balance_transaction or self.failure_balance_transaction
        return self.status == "failed" and bool(credited)

    @property
    def captured_total(self) -> int:
        """Old versions lack `amount_captured`. During a multicapture, `captured` stays false."""
        if self.amount_captured is None:
            return self.amount if self.captured else 0
        return self.amount_captured


class Intent(Struct, gc=False):
    id: Id
    amount: Amount
    currency: str
    status: str
    created: Seconds = UNDATED
    amount_capturable: Amount = 0
    amount_received: Amount | None = None
    latest_charge: Id | Charge | None = None
    charges: Listed[Charge] | None = None
    last_payment_error: dict[str, object] | None = None
    metadata: dict[str, object] | None = None
    transfer_data: TransferData | None = None
    on_behalf_of: Link = None
    transfer_group: str | None = None
    application_fee_amount: Amount | None = None


class IntentState(Struct, gc=False):
    id: Id
    status: str
    canceled_at: Seconds | None = None


class Reversal(Struct, gc=False):
    """Of a transfer. An application fee's refund has the same fields."""

    id: Id
    amount: Amount
    created: Seconds = UNDATED
    balance_transaction: Link = None


class Transfer(Struct, gc=False):
    id: Id
    amount: Amount
    currency: str
    created: Seconds = UNDATED
    destination: Link = None
    source_transaction: Link = None
    transfer_group: str | None = None
    balance_transaction: Link = None
    amount_reversed: Amount = 0
    reversals: Listed[Reversal] | None = None


class ApplicationFee(Struct, gc=False):
    id: Id
    amount: Amount
    currency: str
    created: Seconds = UNDATED
    account: Link = None
    charge: Link = None
    originating_transaction: Link = None
    balance_transaction: Link = None
    amount_refunded: Amount = 0
    refunds: Listed[Reversal] | None = None


class Dispute(Struct, gc=False):
    id: Id
    amount: Amount
    currency: str
    charge: Link = None
    payment_intent: Link = None
    balance_transactions: list[BalanceTransaction] = []
    status: str | None = None


class Payout(Struct, gc=False):
    id: Id
    amount: int
    currency: str
    status: str
    created: Seconds = UNDATED
    arrival_date: Seconds | None = None
    balance_transaction: Id | BalanceTransaction | None = None
    failure_balance_transaction: Id | BalanceTransaction | None = None
