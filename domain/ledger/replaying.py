"""Rebuild one payment from all its updates at once, and compare it with the stored one."""

from collections.abc import Sequence
from itertools import count

from msgspec import DecodeError, Struct, json, structs

from domain.ledger.booking import Booking
from domain.ledger.facts import Fact, Kind, PaymentUpdate, merge
from domain.ledger.history import history_of
from domain.ledger.journals import HOUSE
from domain.ledger.position import Position, position_of
from domain.ledger.seller_shares import settle_fee
from domain.ledger.shares import divide
from domain.merchant.terms import MerchantTerms

_decode_facts = json.Decoder(list[Fact]).decode
_encode = json.Encoder().encode


class DeliveredUpdate(Struct, array_like=True, gc=False):
    connection: str
    payment: str  # the one that it is expected to end up in
    delivery: int
    ref: str
    facts: list[Fact]
    is_final_ref: bool
    aliases: list[str]


class StoredPayment(Struct, array_like=True, gc=False):
    connection: str
    ref: str
    terms_id: int | None
    facts: str  # JSON
    position: tuple[object, ...]


def gathered(updates: Sequence[DeliveredUpdate], *, is_alias: bool) -> dict[str, list[Fact]]:
    """The facts of each payment that the updates make. They should make one.

    With `is_alias`, another payment has that one's id as an alias, and so takes it in unless an
    event has named it as a payment's own.
    """
    first = updates[0]
    if len(updates) == 1 and first.is_final_ref and len(first.facts) == 1:
        return {first.ref: first.facts}
    if all(each.is_final_ref for each in updates):
        facts: list[Fact] = []
        for each in updates:
            merge(facts, each.facts)
        return {first.ref: facts}
    booking = Booking("", 0, HOUSE, {}, {}, count(), lambda payment, at: None)
    for each in updates:
        update = PaymentUpdate(each.ref, each.facts, each.is_final_ref, each.aliases)
        booking.gather(each.delivery, update)
    return {
        ref: payment.facts
        for ref, payment in booking.payments.items()
        if not is_alias or payment.provisional_aliases is None
    }


def position_from(facts: Sequence[Fact], terms: MerchantTerms | None) -> Position:
    history = history_of(facts)
    position = position_of(history)
    terms = terms if history.captures else None
    if terms:
        divide(position, history, terms)
    if history.sellers:
        settle_fee(position, history, terms)
    return position


def agrees(stored: StoredPayment, facts: list[Fact], position: Position) -> bool:
    if stored.position != structs.astuple(position):
        return False
    if stored.facts == _encode(facts).decode():
        return True
    try:
        return _comparable(_decode_facts(stored.facts)) == _comparable(facts)
    except DecodeError:
        return False


def _comparable(facts: list[Fact]) -> list[tuple[object, ...]]:
    """Without routes and delivery ids, which depend on when and in what order events came."""
    return sorted([structs.astuple(fact)[:-1] for fact in facts if fact.kind is not Kind.ROUTED])
