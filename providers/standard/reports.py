"""The neutral CSV files, for any processor that has no reader of its own."""

import pyarrow as pa

from domain.evidence.reports import MOVEMENT_KINDS, RowKind, Source
from providers.files.cells import Cells
from providers.files.columns import Column, is_one_of, only_where, pc
from providers.files.dates import times, with_days_in
from providers.files.layout import Layout
from providers.files.numbers import Currencies, amounts, convert, currencies, required_amounts
from providers.files.report import CORRECTED_BY_HAND, Report, Totals
from providers.files.rows import RowTypes, Vocabulary, build_rows

PAYMENT_TYPES = {
    "authorization": (RowKind.AUTHORIZATION, 1),
    "decline": (RowKind.DECLINE, 1),
    "void": (RowKind.VOID, 1),
    "capture": (RowKind.CAPTURE, 1),
    "capture_failure": (RowKind.CAPTURE, -1),
    "refund": (RowKind.REFUND, -1),
    "refund_failure": (RowKind.REFUND, 1),
    "dispute": (RowKind.DISPUTE, -1),
    "dispute_reversal": (RowKind.DISPUTE, 1),
}
ACCOUNT_TYPES = {
    "payout": (RowKind.PAYOUT, -1),
    "payout_failure": (RowKind.PAYOUT, 1),
    "fee": (RowKind.FEE, 0),
    "tax": (RowKind.TAX, 0),
    "reserve": (RowKind.RESERVE, 0),
    "topup": (RowKind.TOPUP, 0),
    "transfer": (RowKind.TRANSFER, 0),
    "application_fee": (RowKind.APPLICATION_FEE, 0),
    "adjustment": (RowKind.ADJUSTMENT, 0),
    "conversion": (RowKind.CONVERSION, 0),
}
PAYMENT_KINDS = {kind for kind, _ in PAYMENT_TYPES.values()}
_REQUIRED = ("id", "type", "amount", "currency")
_OPTIONAL = ("payment_id", "movement_id", "reference", "account", "method")


class _StandardReport(Report):
    provider = "standard"
    fits_any_provider = True
    corrects = CORRECTED_BY_HAND

    @property
    def unimportable(self) -> str | None:
        return self._lacking("payment_id")

    def _shared_columns(
        self, cells: Cells, types: RowTypes, currency: Currencies
    ) -> dict[str, Column]:
        cells.require("id")
        if not self.unimportable:
            cells.require("payment_id", where=types.of_kind(*PAYMENT_KINDS))
        amount = required_amounts(cells, "amount", currency)
        backwards = pc.and_(pc.less(amount, 0), pc.greater(types.signs, 0))
        cells.refuse(backwards, "amount", "is negative, but the row's type is a positive one")
        account = cells.ids("account")
        occurred = times(cells, "occurred_at", self._zone or "UTC")
        if not self._zone:
            occurred = with_days_in(
                self._table.options.books_zone, occurred, cells.raw("occurred_at")
            )
        self._spans.add_days(account, occurred)
        return {
            "key": cells.ids("id"),
            "kind": types.kinds,
            "label": types.labels,
            "at": occurred.at,
            "account": account,
            "payment_ref": cells.ids("payment_id"),
            "movement_ref": cells.ids("movement_id"),
            "merchant_reference": cells.text("reference"),
            "method": cells.text("method"),
            "currency": currency.codes,
            "amount": types.signed(amount),
        }


class StandardPayments(_StandardReport):
    format = "standard_payments"
    source = Source.PAYMENTS
    layout = Layout(
        title="neutral payments file",
        marks=("occurred_at",),
        required=_REQUIRED,
        optional=_OPTIONAL,
        type_column="type",
        number_columns=("amount",),
    )
    _types = Vocabulary(PAYMENT_TYPES)

    def _translate(self, cells: Cells) -> pa.RecordBatch:
        types = self._row_types(cells, self._types)
        return build_rows(**self._shared_columns(cells, types, currencies(cells, "currency")))

    def _add_to(self, totals: Totals, cells: Cells, rows: pa.RecordBatch) -> None:
        moved = is_one_of(rows["kind"], MOVEMENT_KINDS)
        totals.add_net(rows["currency"], only_where(moved, rows["amount"]))


class StandardSettlement(_StandardReport):
    format = "standard_settlement"
    source = Source.SETTLEMENT
    layout = Layout(
        title="neutral settlement file",
        marks=("occurred_at", "net"),
        required=(*_REQUIRED, "fee"),
        optional=(*_OPTIONAL, "settlement_currency", "rate", "payout_id"),
        type_column="type",
        number_columns=("amount", "fee", "net"),
    )
    _types = Vocabulary(PAYMENT_TYPES | ACCOUNT_TYPES)

    def _translate(self, cells: Cells) -> pa.RecordBatch:
        types = self._row_types(cells, self._types)
        paid_in = currencies(cells, "currency")
        settled_in = currencies(cells, "settlement_currency").or_else(paid_in)
        columns = self._shared_columns(cells, types, paid_in)
        converted = convert(cells, "rate", columns["amount"], paid_in, settled_in)
        net = required_amounts(cells, "net", settled_in)
        # An empty fee is none only where the row's own figures say so.
        cells.require("fee", where=pc.not_equal(converted.amounts, net).fill_null(True))
        fee = amounts(cells, "fee", settled_in).fill_null(0)
        payout = cells.ids("payout_id")
        own_payout = only_where(types.of_kind(RowKind.PAYOUT), payout)
        about_payment = types.of_kind(*PAYMENT_KINDS, RowKind.OTHER)
        columns |= {
            "movement_ref": pc.coalesce(columns["movement_ref"], own_payout),
            "currency": only_where(about_payment, columns["currency"]),
            "amount": only_where(about_payment, columns["amount"]),
        }
        return build_rows(
            **columns,
            net_currency=settled_in.codes,
            gross=pc.coalesce(converted.amounts, pc.add(net, fee)),
            fee=fee,
            net=net,
            rate=converted.rates,
            payout_ref=payout,
        )


REPORTS = (StandardSettlement, StandardPayments)
