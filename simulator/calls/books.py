"""What calls really did, by the caller's own reference: the oracle for outbound money."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from simulator.books import Position
from simulator.calls.faults import Kind
from simulator.calls.jobs import Operation


class Call(Struct):
    operation: Operation
    reference: str
    key: str | None
    at: float
    faults: frozenset[Kind]
    status: int | None = None  # None while it hangs, and for good if the connection was dropped.


class Refund(Struct, frozen=True):
    provider_ref: str
    payment_ref: str
    amount: int


class CallBooks:
    """Amounts are read from the accounts when asked, so later scripted operations count too."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.overlaps = 0  # Calls that came while their caller still awaited one with that key.
        self._payments: dict[str, list[tuple[Position, Callable[[], int]]]] = defaultdict(list)
        self._refunds: dict[str, list[tuple[Refund, Callable[[], bool]]]] = defaultdict(list)

    def add_payment(self, reference: str, position: Position, held: Callable[[], int]) -> None:
        self._payments[reference].append((position, held))

    def add_refund(self, reference: str, refund: Refund, stands: Callable[[], bool]) -> None:
        self._refunds[reference].append((refund, stands))

    def references(self) -> list[str]:
        return list(self._payments | self._refunds)

    def charges(self, reference: str) -> list[Position]:
        """Every payment that was authorised, even if it has since been released or refunded."""
        return [
            position for position, _ in self._payments.get(reference, ()) if position.authorized
        ]

    def refunds(self, reference: str) -> list[Refund]:
        """By the refund's own reference, or its payment's if it had none. Failures are left out."""
        return [refund for refund, stands in self._refunds.get(reference, ()) if stands()]

    def held(self, reference: str) -> int:
        return sum(held() for _, held in self._payments.get(reference, ()))

    def standing(self, reference: str) -> int:
        """What the shopper is out of: captured less refunded, plus holds not released."""
        kept = sum(charge.captured - charge.refunded for charge in self.charges(reference))
        return kept + self.held(reference)

    def doubled(self) -> list[str]:
        """References that were charged, or refunded, more than once."""
        return [r for r in self.references() if max(len(self.charges(r)), len(self.refunds(r))) > 1]
