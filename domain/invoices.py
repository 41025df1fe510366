"""Invoices and checkout sessions. They move no money, but name a payment's order and its tax."""

from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct, structs

from domain.money import rounded_quotient
from domain.text.visible import tidy


class Basis(IntEnum):
    """Where a reference comes from. Of several, the lowest counts."""

    METADATA = 0
    CHECKOUT = 1  # the reference that the checkout session was given
    NUMBER = 2
    ID = 3


class Invoice(Struct, omit_defaults=True, gc=False):
    """What is known of one invoice, or of a checkout session that made none."""

    id: str
    stated_at: int = 0  # of the invoice's latest snapshot; 0 while only other objects named it
    is_session: bool = False
    metadata_reference: str | None = None
    session_metadata_reference: str | None = None
    checkout_reference: str | None = None
    number: str | None = None
    currency: str | None = None
    total: int | None = None
    tax: int | None = None  # within the total
    due: int | None = None  # the total less the customer's credit, or plus their older debt
    paid_at: int | None = None
    out_of_band: int = 0  # of what was due, the part that did not pass through the provider
    payments: dict[str, int] = {}  # what each of the provider's payments paid of it
    records: dict[str, int] = {}  # the same for each payment that was made elsewhere

    @property
    def reference(self) -> tuple[Basis, str | None]:
        if named := self.metadata_reference or self.session_metadata_reference:
            return Basis.METADATA, tidy(named)
        if self.checkout_reference:
            return Basis.CHECKOUT, tidy(self.checkout_reference)
        if self.number:
            return Basis.NUMBER, self.number
        return Basis.ID, None if self.is_session else self.id

    @property
    def paid_elsewhere(self) -> int:
        return max(self.out_of_band, sum(self.records.values()))

    @property
    def without_payment(self) -> int:
        """The part of a paid invoice's total for which no payment is to be expected."""
        if self.paid_at is None or self.total is None or self.due is None:
            return 0
        return self.total - self.due + min(self.due, self.paid_elsewhere)

    @property
    def is_complete(self) -> bool:
        """Whether its number is known and, once it is paid, how all of it was paid."""
        if self.is_session or not self.stated_at:
            return self.is_session
        explained = sum(self.payments.values()) + self.paid_elsewhere
        return self.paid_at is None or explained >= (self.due or 0)


class InvoicePayment(NamedTuple):
    payment_ref: str
    invoice: str
    is_session: bool
    basis: int
    reference: str | None
    currency: str | None
    tax: int | None


def merged(one: Invoice, other: Invoice) -> Invoice:
    """The same in any order. The invoice's own latest snapshot counts above what a session said."""
    older, newer = sorted((one, other), key=_recency)
    both = structs.replace(newer, out_of_band=max(one.out_of_band, other.out_of_band))
    for name in ("session_metadata_reference", "checkout_reference"):
        setattr(both, name, max(getattr(one, name) or "", getattr(other, name) or "") or None)
    both.paid_at = min(filter(None, (one.paid_at, other.paid_at)), default=None)
    both.currency = newer.currency or older.currency
    both.payments = _highest(one.payments, other.payments)
    both.records = _highest(one.records, other.records)
    return both


def _recency(invoice: Invoice) -> tuple[int, bool, str, int]:
    reference = invoice.metadata_reference or ""
    return invoice.stated_at, invoice.total is not None, reference, -(invoice.due or 0)


def _highest(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
    return {key: max(one.get(key, 0), other.get(key, 0)) for key in sorted(one | other)}


def payments_of(invoice: Invoice) -> list[InvoicePayment]:
    """Each payment bears tax in proportion. Running totals are rounded, so that shares add up."""
    found, paid, taxed = [], 0, 0
    for ref, amount in sorted(invoice.payments.items()):
        tax = None
        if invoice.tax is not None and invoice.total:
            paid += amount
            tax = rounded_quotient(invoice.tax * min(paid, invoice.total), invoice.total) - taxed
            taxed += tax
        basis, reference = invoice.reference
        found.append(
            InvoicePayment(
                ref, invoice.id, invoice.is_session, basis, reference, invoice.currency, tax
            )
        )
    return found
