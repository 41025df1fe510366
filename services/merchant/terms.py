"""Which of a merchant's terms apply to a payment, when it is booked and when it is replayed."""

from collections.abc import Awaitable, Callable

from msgspec import structs

from db import merchant
from db.postgres.pool import Db
from domain.ledger.booking import Payment, TermsFor
from domain.merchant.terms import DatedTerms, in_force
from providers.base import adapter_class

# Takes the merchants and the references of the payments that are being booked.
TermsSource = Callable[[Db, set[str], set[str]], Awaitable[TermsFor]]


def of_merchants(provider: str) -> TermsSource:
    async def source(db: Db, merchants: set[str], refs: set[str]) -> TermsFor:
        dated = await merchant.terms_of(db, merchants)

        def terms_for(payment: Payment, captured_at: int) -> DatedTerms | None:
            if payment.merchant not in dated or payment.terms_id == 0:
                return None
            kept = next(
                (each for each in dated[payment.merchant] if each.id == payment.terms_id), None
            )
            # A payment keeps its terms, unless a capture dated before them has since arrived.
            if kept is None or kept.valid_from > captured_at:
                kept = in_force(dated[payment.merchant], captured_at)
            return for_provider(provider, kept)

        return terms_for

    return source


def for_provider(provider: str, dated: DatedTerms | None) -> DatedTerms | None:
    """A split profile applies only at a provider that splits payments."""
    if dated is None or dated.terms.split is None or adapter_class(provider).splits_payments:
        return dated
    return structs.replace(dated, terms=structs.replace(dated.terms, split=None))
