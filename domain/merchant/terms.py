"""A merchant's dated terms: our fee, the reserve and the split profile."""

from msgspec import Struct

from domain.errors import BadInputError
from domain.money import MAX_AMOUNT, exponent, rounded_quotient

_WHOLE = 10_000
# Whose balance accounts give money back: everyone's by their share, or one party's alone.
BY_RATIO, SELLER, PLATFORM = "ratio", "seller", "platform"
RATIO_IF_FULL = "ratio_if_full"  # a partial one is the platform's alone, which is Adyen's default
_BEARERS = (BY_RATIO, RATIO_IF_FULL, SELLER, PLATFORM)


class Rate(Struct, frozen=True, omit_defaults=True):
    basis_points: int = 0
    fixed: dict[str, int] = {}  # minor units, by currency

    def of(self, amount: int, currency: str) -> int:
        """Never more than the amount itself."""
        if amount <= 0:
            return 0
        return min(amount, share(amount, self.basis_points) + self.fixed.get(currency, 0))


class SplitProfile(Struct, frozen=True, omit_defaults=True):
    """How Adyen's balance platform is to divide each capture. The commission is the terms' fee."""

    seller_account: str
    liable_account: str  # the platform's own
    parent_account: str | None = None
    parent_commission: Rate = Rate()
    fees_borne_by: str = PLATFORM  # or SELLER
    refunds_borne_by: str = RATIO_IF_FULL
    chargebacks_borne_by: str = PLATFORM

    @property
    def fee_account(self) -> str:
        return self.seller_account if self.fees_borne_by == SELLER else self.liable_account


class MerchantTerms(Struct, frozen=True, omit_defaults=True):
    fee: Rate = Rate()
    reserve_basis_points: int = 0
    reserve_days: int = 90
    split: SplitProfile | None = None

    def commissions(self, amount: int, currency: str) -> tuple[int, int]:
        """Our commission and the parent's on a capture. If it cannot pay both, ours is first."""
        ours = self.fee.of(amount, currency)
        parents = self.split.parent_commission.of(amount, currency) if self.split else 0
        return ours, min(parents, amount - ours)


class DatedTerms(Struct, frozen=True):
    id: int
    valid_from: int
    terms: MerchantTerms


def share(amount: int, basis_points: int) -> int:
    """Rounded half to even."""
    return rounded_quotient(amount * basis_points, _WHOLE)


def in_force(dated: list[DatedTerms], at: int) -> DatedTerms | None:
    """The terms that apply at that time. Of two that begin together, those that were set later."""
    begun = [each for each in dated if each.valid_from <= at]
    return max(begun, key=lambda each: (each.valid_from, each.id), default=None)


def check_terms(terms: MerchantTerms) -> None:
    split = terms.split
    rates = [terms.fee, split.parent_commission] if split else [terms.fee]
    for rate in rates:
        for currency, amount in rate.fixed.items():
            exponent(currency)
            if not 0 <= amount <= MAX_AMOUNT:
                raise BadInputError(f"a fixed fee of {amount} {currency} is out of range")
    points = [terms.reserve_basis_points, *(rate.basis_points for rate in rates)]
    if not all(0 <= each <= _WHOLE for each in points):
        raise BadInputError(f"basis points run from 0 to {_WHOLE}")
    if not 0 <= terms.reserve_days <= 3650:
        raise BadInputError("a reserve is held for 0 to 3650 days")
    if split:
        _check_profile(split)


def _check_profile(split: SplitProfile) -> None:
    if split.fees_borne_by not in (PLATFORM, SELLER):
        raise BadInputError("fees are borne by the platform or the seller")
    if {split.refunds_borne_by, split.chargebacks_borne_by} - set(_BEARERS):
        raise BadInputError(f"refunds and chargebacks are borne by one of {', '.join(_BEARERS)}")
    if split.parent_commission != Rate() and not split.parent_account:
        raise BadInputError("a parent's commission needs the parent's balance account")
    # Adyen has no label for a parent's leg, so only its account tells it from the others.
    if split.parent_account in (split.seller_account, split.liable_account):
        raise BadInputError("a parent needs a balance account of its own")
