"""What the platform really has of a split payment, where that is not the fee of the terms.

The fold books that fee, and charges every refund and chargeback to the merchant. The legs may say
otherwise: another commission was agreed, a refund took it back, or the platform bore a loss.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from domain.ledger.booking import Payment
from domain.ledger.calendar import Calendar
from domain.ledger.journals import PROVIDER_PAYS, Account, Journal, Posting
from domain.splits.legs import Split, SplitState, Step
from domain.splits.payment_verdicts import PLATFORMS_OWN

_EARNING = (Step.CAPTURE, Step.CAPTURE_REVERSAL)
_REFUNDING = (Step.REFUND, Step.REFUND_REVERSAL)
_INCOMING = (Step.CAPTURE, Step.REFUND_REVERSAL, Step.CHARGEBACK_REVERSAL)

MEMO_OF_SHARE = "the platform's legs of "  # and the provider's id for the payment


class PlatformShare(NamedTuple):
    ref: str
    merchant: str
    account: str
    currency: str
    day: date
    amount: int  # what the platform gains is positive
    scope: str = PROVIDER_PAYS  # of the merchant's payable


def platform_shares(
    payment: Payment, splits: Sequence[Split], calendar: Calendar
) -> list[PlatformShare]:
    """Only verified legs count: any others are a finding, or still on their way."""
    expected = [part for split in splits for part in split.expected]
    own = {part.account for part in expected if part.bucket in PLATFORMS_OWN}
    agreed = (part for split in splits if split.step == Step.CAPTURE for part in split.expected)
    shared = own & {part.account for part in agreed if part.bucket not in PLATFORMS_OWN}

    def gain(split: Split) -> int:
        # A booked leg is exact, but may have no label, and so is known by its account.
        is_exact = split.booked_currency == split.currency and not shared
        parts = split.booked if is_exact else split.expected
        amount = sum(
            part.amount
            for part in parts
            if part.account in own and (part.account not in shared or part.bucket in PLATFORMS_OWN)
        )
        return amount if split.step in _INCOMING else -amount

    by_day: Counter[tuple[str, date]] = Counter()
    earning = [split for split in splits if split.step in _EARNING]
    if earning and all(split.state == SplitState.VERIFIED for split in earning):
        last = calendar.day_of(max(split.at for split in earning))
        by_day[Account.FEE_REVENUE, last] = sum(map(gain, earning)) - payment.position.fee
    for split in splits:
        if split.state == SplitState.VERIFIED and split.step not in _EARNING:
            account = Account.FEE_REVENUE if split.step in _REFUNDING else Account.DISPUTES
            by_day[account, calendar.day_of(split.at)] += gain(split)
    currency = payment.position.currency
    return [
        PlatformShare(payment.ref, payment.merchant, account, currency, day, gained)
        for (account, day), gained in by_day.items()
        if gained
    ]


def share_journal(share: PlatformShare) -> Journal:
    """The journal has no payment id, since a payment's entries must add up to its position."""
    payable = Account.MERCHANT_PAYABLE.value
    postings = [
        Posting("split", payable, share.scope, share.currency, share.amount),
        Posting("split", share.account, "", share.currency, -share.amount),
    ]
    return Journal(share.merchant, share.day, postings, memo=MEMO_OF_SHARE + share.ref)
