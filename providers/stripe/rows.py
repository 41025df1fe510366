"""Stripe's objects as rows: payments (charges, refunds) and settlement (the balance)."""

from datetime import UTC, datetime
from decimal import Decimal

from domain.evidence.reports import DERIVED, Row, RowKind
from domain.ledger.postings import ACCOUNT_LEVEL
from domain.money import exponent
from providers.stripe import objects
from providers.stripe.categories import DEBIT, SELLER_LABELS, classify
from providers.stripe.objects import BalanceTransaction, Charge, Origin, Refund, id_of, minor

# How far an exchange rate may move while a dispute is open.
_RATE_DRIFT = Decimal("0.15")


def _at(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def charge_rows(charge: Charge, account: str) -> list[Row]:
    if charge.source_transfer:
        return []
    if not charge.succeeded:
        state = RowKind.DECLINE if charge.status == "failed" else RowKind.PENDING
        totals = [(state, charge.amount)]
        if charge.failed_after_credit:  # restates the row from when it stood as succeeded
            totals.append((RowKind.CAPTURE_TOTAL, 0))
    else:
        captured = charge.captured_total
        totals = [(RowKind.AUTHORIZATION, charge.amount), (RowKind.CAPTURE_TOTAL, captured)]
        if captured and charge.amount_refunded:
            totals.append((RowKind.REFUND_TOTAL, -charge.amount_refunded))
        if not captured and (charge.refunded or charge.amount_refunded):
            totals.append((RowKind.VOID, charge.amount))
    return [
        _listed(f"{kind}:{charge.id}", kind, charge, amount, account) for kind, amount in totals
    ]


def void_row(charge: Charge, account: str, cancelled_at: int | None) -> Row:
    """For a hold whose intent was cancelled."""
    row = _listed(f"{RowKind.VOID}:{charge.id}", RowKind.VOID, charge, charge.amount, account)
    row.at = _at(cancelled_at or charge.created)
    return row


def refund_rows(refund: Refund, account: str) -> list[Row]:
    if refund.source_transfer_reversal:
        return []
    # A row of zero keeps the charge's total, which counts a waiting refund, from standing in.
    amount = refund.amount if refund.has_moved_money else 0
    rows = [_listed(refund.id, RowKind.REFUND, refund, -amount, account)]
    if refund.undone:
        rows.append(_listed(f"{refund.id}:undone", RowKind.REFUND, refund, amount, account))
    return rows


def _listed(key: str, kind: RowKind, item: Charge | Refund, amount: int, account: str) -> Row:
    charge = item.id if isinstance(item, Charge) else id_of(item.charge)
    return Row(
        key,
        kind,
        type(item).__name__.lower(),
        _at(item.created),
        account,
        payment_ref=id_of(item.payment_intent) or charge or item.id,
        movement_ref=item.id,
        currency=item.currency.upper(),
        amount=minor(amount, item.currency),
    )


def balance_row(transaction: BalanceTransaction, account: str, origin: Origin | None = None) -> Row:
    """`origin` is the charge, refund or dispute behind it, where the caller has that at hand."""
    source = transaction.source
    origin = origin or (source if isinstance(source, Origin) else None)
    source_id = id_of(origin or source)
    kind, label = classify(transaction.reporting_category, transaction.type, source_id or "")
    if origin and (origin.source_transfer or origin.source_transfer_reversal):
        kind, label = RowKind.TRANSFER, label if account else DEBIT
    currency = transaction.currency
    net = transaction.amount - transaction.fee if transaction.net is None else transaction.net
    row = Row(
        transaction.id,
        kind,
        label,
        _at(transaction.created),
        account,
        movement_ref=source_id,
        net_currency=currency.upper(),
        gross=minor(transaction.amount, currency),
        fee=minor(transaction.fee, currency),
        net=minor(net, currency),
    )
    if kind is RowKind.RESERVE and transaction.balance_type == "risk_reserved":
        row.gross = row.fee = row.net = 0  # the payments balance has its own row for this
    if origin and label in SELLER_LABELS:
        seller = objects.account_of(origin.destination or origin.account or origin.source)
        row.route = f"account:{seller}" if seller else None
        refunded = origin.charge if label == DEBIT else None
        row.movement_ref = id_of(origin.transfer or origin.fee or refunded) or source_id
    if row.kind not in ACCOUNT_LEVEL:
        row.payment_ref = row.movement_ref
        if origin:
            row.payment_ref = id_of(origin.payment_intent) or id_of(origin.charge) or origin.id
            _add_customer_side(row, transaction, origin)
    return row


def _add_customer_side(row: Row, transaction: BalanceTransaction, origin: Origin) -> None:
    if origin.currency is None:
        return
    row.currency = origin.currency.upper()
    if row.currency == row.net_currency:
        row.amount = row.gross
        return
    settled = abs(transaction.amount)
    rate = Decimal(repr(transaction.exchange_rate or 0))
    if not rate and (withdrawn := _withdrawn(origin)):
        share = Decimal(settled) / withdrawn
        if share <= _RATE_DRIFT:  # a difference in the conversion, and none of the customer's money
            row.amount = 0
            return
        if share < 1 - _RATE_DRIFT and origin.amount:
            rate = round(Decimal(withdrawn) / origin.amount, 12)
    wholes = [amount for amount in (origin.amount_captured, origin.amount) if amount]
    # One step of a multicapture is less than the whole, and only the rate says how much.
    fitting = [whole for whole in wholes if not rate or abs(whole * rate - settled) <= 1]
    paid = fitting[0] if fitting else round(settled / rate) if rate else 0
    if not fitting:
        paid = round(paid, exponent(row.currency) - _places(row.currency))  # ISK ends in 00
        row.label += DERIVED
    row.amount = minor(paid, row.currency) * (-1 if transaction.amount < 0 else 1)
    if rate:  # Stripe's rate is between its own units
        shift = _places(row.currency) - _places(transaction.currency.upper())
        row.rate = f"{rate.scaleb(shift).normalize():f}"


def _withdrawn(dispute: Origin) -> int:
    """What the whole dispute came to in the settlement currency, or 0 where that is unknown."""
    return max([0, *(-row.amount for row in dispute.balance_transactions or ())])


def _places(currency: str) -> int:
    return objects.SCALES.get(currency, exponent(currency))


def event_row(
    key: str, kind: RowKind, label: str, at: int, account: str, ref: str, currency: str, net: int
) -> Row:
    """The balance transaction that an event names by id alone. `net` is in Stripe's units."""
    row = Row(key, kind, label, _at(at), account, movement_ref=ref, net_currency=currency.upper())
    row.gross, row.fee, row.net = (amount := minor(net, currency)), 0, amount
    return row


def payout_rows(payout: objects.Payout, account: str, at: int) -> list[Row]:
    """The keys are those of the balance transactions, which reports will state again."""
    amount = payout.amount

    def row(key: str, kind: RowKind, when: int, net: int) -> Row:
        return event_row(key, kind, "payout", when, account, payout.id, payout.currency, net)

    rows = []
    debit = id_of(payout.balance_transaction)
    if debit:
        rows.append(row(debit, RowKind.PAYOUT, payout.created, -amount))
    undone = payout.status in ("failed", "canceled")
    failure = payout.failure_balance_transaction
    if undone and (credit := id_of(failure)) and credit != debit:
        rows.append(row(credit, RowKind.PAYOUT, objects.date_of(failure, at), amount))
    if undone or payout.status == "paid":
        # The date of arrival is a midnight, which for an instant payout is before it was made.
        arrived = max(payout.arrival_date, payout.created) if payout.arrival_date else at
        rows.append(row(f"arrival:{payout.id}", RowKind.ARRIVAL, arrived, 0 if undone else amount))
    return rows
