"""What each kind of Stripe balance transaction is to us."""

from domain.reports import RowKind

# Reporting categories and the older, finer types. Where a word is both, it means the same.
_WORDS = {
    RowKind.CAPTURE: """
        charge payment validation charge_failure payment_failure_refund partial_capture_reversal
    """,
    RowKind.REFUND: "refund payment_refund refund_failure",
    # A bank that takes back a settled debit does what a chargeback does.
    RowKind.DISPUTE: "dispute dispute_reversal payment_reversal",
    RowKind.PAYOUT: "payout payout_reversal payout_cancel payout_failure",
    RowKind.FEE: "fee stripe_fee stripe_fx_fee network_cost",
    RowKind.TAX: "tax tax_fee",
    RowKind.RESERVE: """
        risk_reserved_funds reserved_funds connect_reserved_funds reserve_transaction reserve_hold
        reserve_release payment_network_reserve_hold payment_network_reserve_release
        payout_minimum_balance_hold payout_minimum_balance_release
    """,
    RowKind.TOPUP: "topup topup_reversal",
    RowKind.TRANSFER: """
        transfer transfer_reversal transfer_cancel transfer_failure transfer_refund
        connect_collection_transfer
    """,
    RowKind.APPLICATION_FEE: """
        platform_earning platform_earning_refund application_fee application_fee_refund
    """,
    RowKind.ADJUSTMENT: """
        adjustment other_adjustment advance advance_funding anticipation_repayment contribution
        climate_order_purchase climate_order_refund currency_conversion obligation_outbound
        obligation_reversal_inbound payment_unreconciled unreconciled_customer_funds
        stripe_balance_payment_debit stripe_balance_payment_debit_reversal
    """,
}
KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}


def row_kind(category_or_type: str) -> RowKind:
    """Prefer the category: the type `adjustment` hides disputes, and `refund` released holds."""
    return KINDS.get(category_or_type, RowKind.OTHER)
