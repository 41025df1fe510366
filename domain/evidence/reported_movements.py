"""What one source's rows say about one payment, as movements to compare with the ledger's."""

from collections import defaultdict
from operator import attrgetter

from msgspec import Struct

from domain.evidence.reports import Row, RowKind
from domain.reconciliation.matching import ReportedMovement, sum_of

OLDEST_FIRST = attrgetter("at", "key")


class ReportedPayment(Struct, gc=False):
    rows: list[Row]
    captures: list[ReportedMovement]
    refunds: list[ReportedMovement]
    disputes: list[ReportedMovement]
    authorizations: list[Row]  # the first, then each change of it
    void: Row | None

    @property
    def net(self) -> int:
        return sum_of(self.captures) - sum_of(self.refunds) - sum_of(self.disputes)

    @property
    def movements(self) -> list[ReportedMovement]:
        return self.captures + self.refunds + self.disputes


def moment(row: Row) -> int:
    return int(row.at.timestamp())


def currency_of(row: Row) -> str | None:
    return row.currency or row.net_currency


def amount_of(row: Row) -> int:
    return (row.gross or 0) if row.amount is None else row.amount


def reported_payment(rows: list[Row]) -> ReportedPayment:
    kinds: defaultdict[str, list[Row]] = defaultdict(list)
    for row in sorted(rows, key=OLDEST_FIRST):
        kinds[row.kind].append(row)
    captures = _first_stage(kinds[RowKind.CAPTURE], kinds[RowKind.CAPTURE_ECHO])
    refunds = _first_stage(kinds[RowKind.REFUND], kinds[RowKind.REFUND_ECHO])
    voids = kinds[RowKind.VOID]
    return ReportedPayment(
        rows,
        _stated(captures or kinds[RowKind.CAPTURE_TOTAL], 1),
        _stated(refunds or kinds[RowKind.REFUND_TOTAL], -1),
        _stated(kinds[RowKind.DISPUTE], -1),
        kinds[RowKind.AUTHORIZATION],
        voids[-1] if voids else None,
    )


def _first_stage(rows: list[Row], echoes: list[Row]) -> list[Row]:
    if not echoes:
        return rows
    named = {row.movement_ref for row in rows}
    return rows + [echo for echo in echoes if echo.movement_ref not in named]


def _stated(rows: list[Row], sign: int) -> list[ReportedMovement]:
    if not rows:
        return []
    return [ReportedMovement(sign * n, moment(row), row) for row in rows if (n := amount_of(row))]
