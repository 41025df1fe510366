"""A payment's position: the totals of its history, and the status that follows from them."""

from enum import StrEnum

from msgspec import Struct

from domain.ledger.facts import Kind
from domain.ledger.history import History, total


class Status(StrEnum):
    UNKNOWN = "unknown"  # nothing has taken effect yet
    PENDING = "pending"
    DECLINED = "declined"
    AUTHORIZED = "authorized"
    VOIDED = "voided"
    EXPIRED = "expired"
    CAPTURED = "captured"
    CAPTURE_FAILED = "capture_failed"
    PARTIALLY_REFUNDED = "partially_refunded"
    REFUNDED = "refunded"
    DISPUTED = "disputed"
    PRE_OPENING = "pre_opening"
    NO_SALE = "no_sale"  # a transfer or application fee whose charge is not known


class Position(Struct, gc=False):
    currency: str = ""
    status: str = Status.UNKNOWN
    authorized: int = 0
    captured: int = 0  # this and `refunded` are net of failures, and include any excess
    refunded: int = 0
    disputed: int = 0
    excess_captured: int = 0  # beyond the authorisation: in suspense
    excess_refunded: int = 0  # beyond the captures: in suspense
    before_books: int = 0  # the net that moved before the books began, so is in their opening
    fee: int = 0  # the platform's
    reserve: int = 0  # of the merchant's share, held back now
    reserve_until: int | None = None
    provider_pays: bool = False

    @property
    def net(self) -> int:
        return self.captured - self.refunded - self.disputed


def position_of(history: History) -> Position:
    captured, refunded = total(history.captures), total(history.refunds)
    disputed = total(history.disputes)
    status = _status(history, captured, refunded, disputed)
    position = Position(history.currency, status, history.authorized, captured, refunded, disputed)
    position.provider_pays = history.provider_pays
    if not history.pre_opening:
        over_captured = max(0, captured - (0 if history.disowned else history.authorized))
        # Refunds come out of the merchant's share first: only a person can say otherwise.
        over_refunded = max(0, refunded - (captured - over_captured) - history.extra_refundable)
        position.excess_captured, position.excess_refunded = over_captured, over_refunded
    if (opened_at := history.opened_at) is not None:
        came_in = [each for each in history.captures if each.at < opened_at]
        went_out = [each for each in history.refunds + history.disputes if each.at < opened_at]
        position.before_books = total(came_in) - total(went_out)
    return position


def _status(history: History, captured: int, refunded: int, disputed: int) -> Status:
    if history.pre_opening and history.movements():
        return Status.PRE_OPENING
    if disputed > 0:
        return Status.DISPUTED
    if refunded > 0:
        return Status.REFUNDED if refunded >= captured else Status.PARTIALLY_REFUNDED
    if captured > 0:
        return Status.CAPTURED
    if history.captures and history.authorization_state is Kind.AUTHORIZED:
        return Status.CAPTURE_FAILED
    state = history.authorization_state
    if state:
        return Status(state)
    is_awaited = history.parked or history.movements() or history.inconsistency
    is_no_sale = history.sellers and not (is_awaited or history.sellers.is_direct)
    return Status.NO_SALE if is_no_sale else Status.UNKNOWN
