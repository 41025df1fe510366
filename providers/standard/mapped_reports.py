"""Any processor's own export, read through a mapping of its columns."""

import pyarrow as pa

from domain.evidence.reports import MOVEMENT_KINDS, RowKind, Source
from providers.files.cells import Cells, Words
from providers.files.columns import Column, any_of, grouped, is_one_of, joined, only_where, pc
from providers.files.dates import row_zones, times_apart, with_days_in
from providers.files.mapped import row_currencies
from providers.files.mapping import ColumnMapping
from providers.files.numbers import CostSign, Currencies, amounts, currencies
from providers.files.report import CORRECTED_BY_HAND, Report, Totals
from providers.files.rows import RowType, RowTypes, build_rows
from providers.files.table import Table
from providers.standard.mapping import BY_SIGN, COMPLETED, IGNORED, TAKEN_ELSEWHERE
from providers.standard.reports import ACCOUNT_TYPES, PAYMENT_KINDS, PAYMENT_TYPES

_TYPES = PAYMENT_TYPES | ACCOUNT_TYPES | {BY_SIGN: (RowKind.CAPTURE, 0)}


class _MappedReport(Report):
    provider = "standard"
    fits_any_provider = True
    corrects = CORRECTED_BY_HAND
    unique_keys = False

    def __init__(self, table: Table, mapping: ColumnMapping) -> None:
        self._mapping = mapping
        self.connection = mapping.connection
        super().__init__(table)

    def _start(self) -> None:
        super()._start()
        self._fee_sign = CostSign()
        self._is_written_negative: dict[str, bool] = {}  # by type

    def _meanings(self, cells: Cells, name: str, default: str) -> Words[str]:
        """`default` is for a file without the column, and for a row without a status."""
        meaning = self._mapping.meanings(name)
        may_be_empty = name == "status" and "" not in self._mapping.words.get(name, {})
        if not cells.has(name) or may_be_empty:
            return cells.words(name, lambda word: meaning(word) if word else default)
        return cells.words(name, meaning)

    def _counted(self, cells: Cells) -> Cells:
        total = len(cells)
        statuses = self._meanings(cells, "status", COMPLETED)
        if self.source is Source.SETTLEMENT:
            cells = cells.only(statuses.where(COMPLETED.__eq__))
        else:
            cells = cells.only(statuses.where(IGNORED.__ne__))
        types = self._meanings(cells, "type", BY_SIGN)
        # A refund that failed is no decline of its payment.
        is_sale = types.where(lambda each: each in ("capture", BY_SIGN))
        is_sale = pc.and_not(is_sale, pc.starts_with(cells.raw("amount"), "-").fill_null(False))
        is_done = self._meanings(cells, "status", COMPLETED).where(COMPLETED.__eq__)
        cells = cells.only(pc.and_(types.where(IGNORED.__ne__), pc.or_(is_sale, is_done)))
        if len(cells) and any(map(cells.has, TAKEN_ELSEWHERE)):
            currency = row_currencies(cells, self._mapping)
            held = pc.not_equal(self._held(cells, "amount", currency), 0).fill_null(True)
            charged = pc.not_equal(amounts(cells, "fee", currency), 0).fill_null(False)
            cells = cells.only(pc.or_(held, charged))
        if len(cells) < total:
            self.labels["Left out"] += total - len(cells)
        return cells

    @staticmethod
    def _held(cells: Cells, name: str, currency: Currencies) -> Column:
        total = amounts(cells, name, currency)
        for part in filter(cells.has, TAKEN_ELSEWHERE):
            total = pc.subtract(total, amounts(cells, part, currency).fill_null(0))
        return total

    def _columns(self, cells: Cells, currency: Currencies) -> dict[str, Column]:
        meanings = self._meanings(cells, "type", BY_SIGN)
        types = RowTypes(
            [RowType(each, *_TYPES[each]) for each in meanings.values], meanings.indices
        )
        written = self._written_amounts(cells, currency, types)
        amount = types.signed(written)
        is_refund = pc.and_(meanings.where(BY_SIGN.__eq__), pc.less(amount, 0))
        kinds = pc.if_else(is_refund, RowKind.REFUND.value, types.kinds)
        labels = pc.if_else(meanings.where(BY_SIGN.__eq__), kinds, types.labels)
        statuses = self._meanings(cells, "status", COMPLETED)
        unpaid = statuses.text(lambda each: None if each == COMPLETED else each)
        kinds, labels = pc.coalesce(unpaid, kinds), pc.coalesce(unpaid, labels)
        self.labels.update({e["values"]: e["counts"] for e in labels.value_counts().to_pylist()})
        payout = only_where(pc.equal(kinds, RowKind.PAYOUT.value), cells.ids("payout_id"))
        own = pc.coalesce(cells.ids("id"), cells.ids("payment_id"), payout)
        about_payment = is_one_of(kinds, PAYMENT_KINDS)
        cells.refuse(pc.and_(about_payment, own.is_null()), "id", "is empty")
        zone = row_zones(cells, "timezone", self._zone) if cells.has("timezone") else self._zone
        when = times_apart(cells, "occurred_at", "time", zone or "UTC")
        if not (zone or cells.has("time")):
            when = with_days_in(self._table.options.books_zone, when, cells.raw("occurred_at"))
        self._spans.add_days(pa.nulls(len(cells), pa.string()), when)
        # A refund may have its payment's id, and a fee none at all.
        which = joined(when.wall.cast(pa.date32()).cast(pa.string()), amount.cast(pa.string()))
        is_named = pc.and_(own.is_valid(), pc.invert(is_one_of(kinds, _MAY_SHARE_IDS)))
        return {
            "key": joined(labels, own, pc.if_else(is_named, "", which)),
            "kind": kinds,
            "label": labels,
            "at": when.at,
            "payment_ref": only_where(about_payment, pc.coalesce(cells.ids("payment_id"), own)),
            "movement_ref": pc.coalesce(payout, own),
            "merchant_reference": only_where(about_payment, cells.text("reference")),
            "method": cells.text("method"),
            "currency": currency.codes,
            "amount": amount,
        }

    def _written_amounts(self, cells: Cells, currency: Currencies, types: RowTypes) -> Column:
        """A type that gives the sign must not hide rows of the opposite meaning."""
        written = self._held(cells, "amount", currency)
        is_paid = self._meanings(cells, "status", COMPLETED).where(COMPLETED.__eq__)
        cells.require("amount", where=is_paid)
        written = written.fill_null(0)
        is_negative = pc.less(written, 0)
        backwards = pc.and_(is_negative, pc.greater(types.signs, 0))
        cells.refuse(backwards, "amount", "is negative, but the row's type is a positive one")
        outgoing = pc.and_(pc.less(types.signs, 0), pc.not_equal(written, 0))
        for label, negative in grouped(
            [types.labels.filter(outgoing), is_negative.filter(outgoing)], []
        ):
            if self._is_written_negative.setdefault(label, negative) != negative:
                alike = pc.and_(pc.equal(types.labels, label), pc.equal(is_negative, negative))
                cause = f"has the other sign than an earlier {label}; give such rows their own type"
                cells.refuse(pc.and_(alike, outgoing), "amount", cause)
        return written


_MAY_SHARE_IDS = {kind for kind, _ in _TYPES.values()} - {
    *(RowKind.CAPTURE, RowKind.AUTHORIZATION, RowKind.DECLINE, RowKind.VOID, RowKind.PAYOUT)
}


class MappedPayments(_MappedReport):
    format = "mapped_payments"
    source = Source.PAYMENTS

    def _translate(self, cells: Cells) -> pa.RecordBatch:
        currency = row_currencies(cells, self._mapping)
        columns = self._columns(cells, currency)
        rows = build_rows(**columns)
        refunded = pc.abs(amounts(cells, "refunded", currency)).fill_null(0)
        if cells.has("refunded"):
            cause = "is a refund, which the column `refunded` would count again; unmap that column"
            is_refund = pc.equal(columns["kind"], RowKind.REFUND.value)
            cells.refuse(pc.and_(is_refund, cells.ids("payment_id").is_null()), "amount", cause)
        has_refund = pc.and_(
            pc.equal(columns["kind"], RowKind.CAPTURE.value), pc.greater(refunded, 0)
        )
        if not any_of(has_refund):
            return rows
        kind = pa.repeat(RowKind.REFUND_TOTAL.value, len(cells))
        key = joined(kind, columns["movement_ref"])
        totals = build_rows(**columns | {"key": key, "kind": kind, "amount": pc.negate(refunded)})
        return pa.concat_batches([rows, totals.filter(has_refund)])  # type: ignore[attr-defined, no-any-return]

    def _add_to(self, totals: Totals, cells: Cells, rows: pa.RecordBatch) -> None:
        moved = is_one_of(rows["kind"], {*MOVEMENT_KINDS, RowKind.REFUND_TOTAL})
        totals.add_net(rows["currency"], only_where(moved, rows["amount"]))


class MappedSettlement(_MappedReport):
    format = "mapped_settlement"
    source = Source.SETTLEMENT

    def _translate(self, cells: Cells) -> pa.RecordBatch:
        paid_in = row_currencies(cells, self._mapping)
        settled_in = currencies(cells, "settlement_currency").or_else(paid_in)
        columns = self._columns(cells, paid_in)
        amount, is_converted = columns["amount"], pc.not_equal(paid_in.codes, settled_in.codes)
        is_capture = pc.equal(columns["kind"], RowKind.CAPTURE.value)
        fee = self._fee_sign.costs(amounts(cells, "fee", settled_in), is_capture)
        if cells.has("net"):
            cells.require("net")
            net = self._held(cells, "net", settled_in)
            # Where a refund is written without a sign, so is its net.
            is_unsigned = pc.and_(pc.less(amount, 0), pc.greater(net, 0))
            net = pc.if_else(
                pc.and_(is_unsigned, is_one_of(columns["label"], _OUTGOING)), pc.negate(net), net
            )
            implied = pc.if_else(is_converted, 0, pc.subtract(amount, net))
            agrees = pc.equal(pc.abs(fee), pc.abs(implied)).fill_null(True)
            fee = pc.if_else(agrees, implied, fee)
        else:
            fee = fee.fill_null(0)
            net = pc.subtract(amount, fee)
        about_payment = is_one_of(columns["kind"], PAYMENT_KINDS)
        columns |= {
            "currency": only_where(about_payment, columns["currency"]),
            "amount": only_where(about_payment, amount),
        }
        return build_rows(
            **columns,
            net_currency=settled_in.codes,
            gross=pc.if_else(is_converted, pc.add(net, fee), amount),
            fee=fee,
            net=net,
            payout_ref=cells.ids("payout_id"),
        )


_OUTGOING = [name for name, (_, sign) in _TYPES.items() if sign < 0]
BY_KIND = {"payments": MappedPayments, "settlement": MappedSettlement}
