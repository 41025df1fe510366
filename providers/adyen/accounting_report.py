"""Adyen's Payment accounting report: every step in the life of each payment."""

from contextlib import closing

import pyarrow as pa

from domain.evidence.reports import RowKind, Source
from providers.adyen.journal_types import ACCOUNTING_TYPES, FIRST_STAGES, INSTALMENTS
from providers.adyen.payable import Payable
from providers.adyen.report_base import AdyenReport, fee_columns, fees
from providers.files.cells import Cells
from providers.files.columns import Column, any_of, joined, only_where, pc
from providers.files.layout import Layout
from providers.files.numbers import Currencies, amounts, currencies
from providers.files.report import Totals
from providers.files.rows import ROW_SCHEMA, RowTypes, build_rows

_ECHOES = (RowKind.CAPTURE_ECHO, RowKind.REFUND_ECHO)
_BEFORE_CAPTURE = (RowKind.AUTHORIZATION, RowKind.DECLINE, RowKind.VOID)
_FEES = fee_columns("SC")
_AMOUNTS = (
    *("Received (PC)", "Authorised (PC)", "Captured (PC)"),
    *("Payable (SC)", "Main Amount", "Original Amount", *_FEES),
)


class PaymentAccounting(AdyenReport):
    format = "adyen_payment_accounting"
    source = Source.PAYMENTS
    layout = Layout(
        title="Adyen payment accounting report",
        marks=("Record Type", "Booking Date"),
        required=("Merchant Account", "Payment Currency"),
        optional=(
            *("Psp Reference", "Modification Psp Reference", "Merchant Reference", "TimeZone"),
            *("Payment Method", "Main Currency", "Settlement Currency", *_AMOUNTS),
        ),
        type_column="Record Type",
        number_columns=_AMOUNTS,
        aliases={"Modification Reference": "Modification Psp Reference"},
        beside={"TimeZone": "Booking Date"},
    )

    @property
    def unimportable(self) -> str | None:
        return self._lacking("Psp Reference")

    def _start(self) -> None:
        super()._start()
        self._recent: list[Column] = []  # first stages; a movement's later stage adds nothing

    def _translate(self, cells: Cells) -> pa.RecordBatch:
        types = self._row_types(cells, ACCOUNTING_TYPES)
        if not self.unimportable:
            cells.require("Psp Reference")
        cells.require("Merchant Account")
        account = cells.ids("Merchant Account")
        booked = self._times(cells, "Booking Date")
        self._spans.add_days(account, booked)
        if not any_of(kept := self._adds_something(cells, types)):
            return pa.RecordBatch.from_pylist([], ROW_SCHEMA)
        cells, types, at = cells.only(kept), types.only(kept), booked.at.filter(kept)
        payment, movement = cells.ids("Psp Reference"), cells.ids("Modification Psp Reference")
        currency = currencies(cells, "Payment Currency")
        days = booked.wall.filter(kept).cast(pa.date32()).dictionary_encode()
        day = days.dictionary.cast(pa.string()).take(days.indices)
        return build_rows(
            key=joined(payment, types.labels, movement, day),
            kind=types.kinds,
            label=types.labels,
            at=at,
            account=account.filter(kept),
            payment_ref=payment,
            movement_ref=movement,
            merchant_reference=cells.text("Merchant Reference"),
            method=cells.text("Payment Method"),
            currency=currency.codes,
            amount=types.signed(_amounts(cells, types, currency)),
        )

    def _adds_something(self, cells: Cells, types: RowTypes) -> Column:
        """Half of the rows do not: a step that is pending, or one that repeats a recent one."""
        is_first, is_echo = _stages(types)
        first, echo = (_movements(cells.only(m), types.only(m)) for m in (is_first, is_echo))
        self._recent = [*self._recent[-1:], first]
        is_known = pc.is_in(echo, value_set=pa.chunked_array(self._recent))
        repeats = pc.replace_with_mask(is_echo, is_echo, is_known)
        return pc.invert(pc.or_(types.of_kind(RowKind.PENDING), repeats))

    def totals(self) -> Totals:
        with closing(Payable()) as payable:
            for cells, _ in self._read():
                currency = currencies(cells, "Settlement Currency")
                types = RowTypes.read(cells, "Record Type", ACCOUNTING_TYPES)
                movements, (is_first, is_echo) = _movements(cells, types), _stages(types)
                payable.add(
                    only_where(is_first, movements),
                    only_where(is_echo, movements),
                    currency.codes,
                    amounts(cells, "Payable (SC)", currency),
                    fees(cells, _FEES, currency),
                )
            return payable.totals()


def _stages(types: RowTypes) -> tuple[Column, Column]:
    """Which rows start a movement, and which repeat one."""
    return (
        types.where(lambda row: row.label in FIRST_STAGES),
        types.where(lambda row: row.kind in _ECHOES or row.label in INSTALMENTS),
    )


def _movements(cells: Cells, types: RowTypes) -> Column:
    return joined(
        cells.raw("Psp Reference"),
        cells.raw("Modification Psp Reference"),
        types.text(lambda row: "+" if row.sign > 0 else "-"),
    )


def _amounts(cells: Cells, types: RowTypes, currency: Currencies) -> Column:
    """The size of each step in the payment's currency, from the best column that states it."""
    received, authorised, captured = (
        amounts(cells, f"{register} (PC)", currency)
        for register in ("Received", "Authorised", "Captured")
    )
    # A step moves an amount between registers, and may write 0.00 in one that it leaves alone.
    before_capture = types.of_kind(*_BEFORE_CAPTURE)
    amount = pc.if_else(
        before_capture, pc.coalesce(_nonzero(authorised), _nonzero(received)), _nonzero(captured)
    )
    needed = pc.invert(types.of_kind(RowKind.PENDING, RowKind.OTHER))
    if not any_of(pc.and_(needed, amount.is_null())):
        return amount

    settled_in, main = currencies(cells, "Settlement Currency"), currencies(cells, "Main Currency")
    before_fees = pc.add(amounts(cells, "Payable (SC)", settled_in), fees(cells, _FEES, settled_in))
    # Main Amount includes the fees on settled rows and chargebacks.
    main_is_gross = pc.invert(types.of_kind(*_ECHOES, RowKind.DISPUTE))
    amount = pc.coalesce(
        amount,
        only_where(pc.equal(settled_in.codes, currency.codes), _nonzero(before_fees)),
        only_where(
            pc.and_(main_is_gross, pc.equal(main.codes, currency.codes)),
            amounts(cells, "Main Amount", main),
        ),
        amounts(cells, "Original Amount", currency),
        # What is left is a true zero, such as a card check.
        pc.if_else(before_capture, pc.coalesce(authorised, received), captured),
    )
    unknown = pc.and_(needed, amount.is_null())
    cause = "is empty, and no other column gives the amount in the payment's currency"
    cells.refuse(pc.and_(unknown, before_capture), "Authorised (PC)", cause)
    cells.refuse(pc.and_(unknown, types.of_kind(RowKind.DISPUTE)), "Original Amount", cause)
    cells.refuse(unknown, "Captured (PC)", cause)
    return amount


def _nonzero(values: Column) -> Column:
    return only_where(values.cast(pa.bool_()), values)
