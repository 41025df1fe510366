"""Facts: what a provider has reported about one payment, in a form that ignores arrival order."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct, field


class Kind(StrEnum):
    PENDING = "pending"  # a bank debit on its way
    DECLINED = "declined"
    AUTHORIZED = "authorized"
    AUTHORIZED_TOTAL = "authorized_total"  # from a snapshot; the highest total counts
    ADJUSTED = "adjusted"  # a new authorised total, up or down; the latest counts
    VOIDED = "voided"
    EXPIRED = "expired"
    CAPTURED = "captured"
    CAPTURED_TOTAL = "captured_total"  # a running total, keyed by its charge
    CAPTURE_IMPLIED = "capture_implied"  # by a refund or dispute, which only a capture allows
    CAPTURE_FAILED = "capture_failed"
    CHARGE_FAILED = "charge_failed"  # undoes that charge's capture, if it ever had one
    REFUND_WAITING = "refund_waiting"  # begun, and in the running total, but not yet debited
    REFUNDED = "refunded"
    REFUNDED_TOTAL = "refunded_total"
    REFUND_FAILED = "refund_failed"
    # The uncaptured rest of an authorisation, which old Stripe versions report as a refund.
    # With an amount of zero it means the opposite: the refund that its key names is a real one
    # or, where the key is `INTENT`, all of the payment's refunds are.
    HOLD_RELEASED = "hold_released"
    REVERSED = "reversed"  # cancelled or refunded, whichever was still possible
    CREDITED = "credited"  # a refund that needs no earlier payment
    DISPUTED = "disputed"
    DISPUTE_REVERSED = "dispute_reversed"
    ROUTED = "routed"  # the key is the merchant; the amount breaks ties, lowest first
    BOOKS_OPENED = "books_opened"  # dated when the connection's books begin
    DATED = "dated"  # when a movement of this amount was made; the note names its kind
    PROVIDER_PAYS = "provider_pays"  # the provider pays the merchant for this payment itself
    DISOWNED = "disowned"  # we told the client that it failed, so a charge goes to suspense
    RESERVE_RELEASED = "reserve_released"
    CORRECTED = "corrected"  # an operator added the amount to the figure that the note names
    RESTATED = "restated"  # an operator set that figure to the amount; see restatements.py
    # Of a platform and its sellers; see transfers.py.
    DIRECT = "direct"  # made on the seller's own account
    DESTINATION = "destination"  # the note is the seller's account, and the key its transfer
    # The key is the charge's group. A note is a transfer that names only that group.
    TRANSFER_GROUP = "transfer_group"
    OUTSIDE_TERMS = "outside_terms"  # a direct charge that the seller made, or whose fee we chose
    SELLER_DEBITED = "seller_debited"  # no charge, but a debit of the account in the note
    TRANSFER_AGREED = "transfer_agreed"  # how much of a destination charge goes to the seller
    TRANSFERRED = "transferred"  # the note is the seller's account
    TRANSFER_REVERSED = "transfer_reversed"  # the note is the transfer
    TRANSFER_REVERSED_TOTAL = "transfer_reversed_total"
    REVERSAL_IMPLIED = "reversal_implied"  # by a refund of this amount that names its reversal
    APPLICATION_FEE_AGREED = "application_fee_agreed"
    APPLICATION_FEE = "application_fee"
    APPLICATION_FEE_REFUNDED = "application_fee_refunded"  # the note is the fee
    APPLICATION_FEE_REFUNDED_TOTAL = "application_fee_refunded_total"
    CONVERTED = "converted"  # what the movement with this key, or the charge, was in our balance
    DISPUTE_LOST = "dispute_lost"
    NO_SALE = "no_sale"  # it was booked as one, but is the receiving end of a transfer


DISPUTE_KINDS = frozenset({Kind.DISPUTED, Kind.DISPUTE_REVERSED})
AUTOMATIC = "automatic"  # note on an authorisation that is captured with no further event
ASSUMED = "assumed"  # note on a total that any stated total replaces
CERTAIN = "certain"  # note on a released hold that amounts prove, where others are guessed
ANY_CURRENCY = "in any currency"  # note on a dispute that need not be in the payment's
BY_TRANSFER = "by transfer"  # note on a route that counts only where the charge names no merchant
INTENT = ""  # key of a total that spans all of a payment's charges


class Fact(Struct, array_like=True, gc=False):
    kind: Kind
    key: str  # the business key: two events that describe one change give the same
    amount: int
    currency: str
    at: int  # Unix seconds, at the provider
    note: str = ""
    delivery: int = 0  # the id of the first delivery that reported it


class Movement(Struct, gc=False):
    amount: int  # negative where it undoes an earlier one
    at: int
    ref: str | None = None  # the provider's id for it, where we know one
    implied: bool = False  # inferred from the capture mode, since no event reported it


class PaymentUpdate(Struct, omit_defaults=True, gc=False):
    """Everything that one delivery reports about one payment."""

    ref: str
    facts: list[Fact]
    # False where `ref` may turn out to be an alias of another payment.
    is_final_ref: bool = field(default=True, name="firm")
    aliases: list[str] = []
    routes: list[str] = []  # values that may identify the merchant, in order of precedence
    account: str = ""
    reference: str | None = None
    method: str | None = None
    lapses_at: int | None = None  # the provider's deadline for capturing
    seller: str = ""  # the connected account that a transfer went to, or a fee came from


def merge(known: list[Fact], arriving: Iterable[Fact]) -> list[Fact]:
    """Add facts to a set in place, and return the new ones. A repeat keeps the earliest date."""
    index = {(f.kind, f.key, f.amount, f.currency, f.note): f for f in known}
    added = []
    for fact in arriving:
        identity = (fact.kind, fact.key, fact.amount, fact.currency, fact.note)
        same = index.setdefault(identity, fact)
        if same is fact:
            added.append(fact)
        elif fact.at < same.at:
            same.at = fact.at
    known += added
    return added


def merchant_of(facts: Iterable[Fact], default: str) -> str:
    routes = [(f.note, f.at, f.amount, f.key) for f in facts if f.kind is Kind.ROUTED]
    return min(routes)[3] if routes else default


def names_merchant(facts: Iterable[Fact]) -> bool:
    """Whether the payment itself names its merchant, and not only a transfer or fee of it."""
    return any(fact.kind is Kind.ROUTED and not fact.note for fact in facts)
