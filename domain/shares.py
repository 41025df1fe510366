"""Divide a position between the platform, the reserve and the merchant."""

from domain.coverage import DAY
from domain.history import History
from domain.position import Position
from domain.terms import MerchantTerms, share


def divide(position: Position, past: History, terms: MerchantTerms) -> None:
    """Fill in the position's fee and reserve. A refund does not give the fee back."""
    currency, split = position.currency, terms.split
    position.provider_pays |= split is not None
    earned = max(0, position.captured - position.excess_captured)
    if position.before_books or not earned:
        return
    if split:  # Adyen works the commission out for each capture
        captures = [(abs(m.amount), 1 if m.amount > 0 else -1) for m in past.captures]
        fee = sum(sign * terms.fee.of(amount, currency) for amount, sign in captures)
        parents = sum(sign * split.parent_commission.of(a, currency) for a, sign in captures)
    else:
        fee, parents = terms.fee.of(earned, currency), 0
    position.fee = max(0, min(fee, earned))
    accrued = share(max(0, earned - position.fee - parents), terms.reserve_basis_points)
    # Refunds and disputes use up the reserve first.
    used = max(0, position.refunded - position.excess_refunded + position.disputed)
    position.reserve = max(0, accrued - used - past.reserve_released)
    if position.reserve:
        position.reserve_until = max(m.at for m in past.captures) + terms.reserve_days * DAY
