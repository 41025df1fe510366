"""A capture or refund in instalments is one movement, which is settled in parts a month apart."""

from collections.abc import Iterable

from msgspec import structs

from domain.evidence.coverage import DAY
from domain.evidence.reported_movements import amount_of, moment
from domain.evidence.reports import Row, RowKind, Source
from domain.findings.kinds import LOCAL_AHEAD, Difference, FindingKind
from domain.ledger.history import total
from domain.money import shown
from domain.reconciliation.judgement import BookedPayment, Judgement, RunRules

_LONGEST_INTERVAL = 36 * DAY  # a long month, and then a holiday weekend


def _is_instalment(row: Row) -> bool:
    return "installment" in row.label.lower()


def latest_instalment(rows: Iterable[Row], kind: str) -> Row | None:
    parts = [row for row in rows if row.kind == kind and _is_instalment(row)]
    return max(parts, key=moment) if parts else None


def with_instalments_totalled(lacking: list[Row], settled: list[Row]) -> list[Row]:
    """For healing. The parts become a running total, so the whole movement's webhook adds nothing.

    `settled` has all of the payment's settlement rows, since some parts may be booked already.
    """
    for kind, as_total, sign in (
        (RowKind.CAPTURE, RowKind.CAPTURE_TOTAL, 1),
        (RowKind.REFUND, RowKind.REFUND_TOTAL, -1),
    ):
        parts = {row.key: row for row in settled if row.kind == kind and amount_of(row) * sign > 0}
        if latest_instalment([row for row in lacking if row.key in parts], kind):
            lacking, so_far = [row for row in lacking if row.key not in parts], 0
            for row in sorted(parts.values(), key=moment):
                so_far += amount_of(row)
                ref = row.payment_ref  # all of them are one total, so they share a key
                lacking.append(structs.replace(row, kind=as_total, amount=so_far, movement_ref=ref))
    return lacking


def is_next_overdue(latest: Row, rules: RunRules) -> bool:
    at = moment(latest)
    due = at + _LONGEST_INTERVAL
    return rules.has_come(due + 1) and rules.covers(Source.SETTLEMENT, latest.account, at, due)


def instalments_to_come(
    judgement: Judgement, ours: BookedPayment, rows: list[Row], rules: RunRules
) -> list[Row]:
    """A row for what has yet to be settled, so that the parts so far are no mismatch."""
    if not any(map(_is_instalment, rows)):
        return []
    history, to_come = ours.history, []
    for figure, kind, sign, whole in (
        ("captured", RowKind.CAPTURE, 1, total(history.captures)),
        ("refunded", RowKind.REFUND, -1, total(history.refunds)),
    ):
        latest = latest_instalment(rows, kind)
        settled = sign * sum([amount_of(row) for row in rows if row.kind == kind])
        if latest is None or settled >= whole:
            continue
        to_come.append(structs.replace(latest, amount=sign * (whole - settled)))
        judgement.waiting = True
        if is_next_overdue(latest, rules):
            code = history.currency
            detail = (
                f"{figure} {shown(whole, code)}, but the instalments stopped at "
                f"{shown(settled, code)} on {latest.at:%F}"
            )
            late = FindingKind.UNSETTLED_PAST_SLA
            judgement.differences.append(
                Difference(late, detail, code, whole, settled, LOCAL_AHEAD)
            )
    return to_come
