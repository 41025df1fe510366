"""Replace a capture that we only assumed with the captures in the provider's reports."""

from collections.abc import Mapping

from msgspec import structs

from domain.evidence.reported_movements import ReportedPayment, currency_of
from domain.evidence.reports import RowKind, Source
from domain.findings.kinds import Difference, FindingKind
from domain.ledger.facts import Movement
from domain.money import shown
from domain.reconciliation.judgement import SOURCE_NAMES, BookedPayment, Judgement
from domain.reconciliation.matching import sum_of


def with_listed_captures(
    judgement: Judgement, ours: BookedPayment, reported: Mapping[Source, ReportedPayment]
) -> BookedPayment:
    """Where the sources agree that another part of the authorisation was captured, that is a
    difference which healing can fix. The rest is then judged as if it had been healed."""
    history, listed = ours.history, reported.get(Source.PAYMENTS)
    if listed is None or len(history.captures) != 1 or not history.captures[0].implied:
        return ours
    guessed, captured = history.captures[0].amount, sum_of(listed.captures)
    if captured == guessed:
        return ours
    totals = {sum_of(each.captures) for each in reported.values() if each.captures}
    rows = [each.row for each in listed.captures]
    if (
        not 0 < captured <= history.authorized
        or totals != {captured}
        or {(row.kind, currency_of(row)) for row in rows} != {(RowKind.CAPTURE, history.currency)}
    ):
        return ours
    code = history.currency
    sides = f"ours {shown(guessed, code)}, {SOURCE_NAMES[Source.PAYMENTS]} {shown(captured, code)}"
    detail = f"captured: {sides}; no event stated ours"
    judgement.differences.append(
        Difference(FindingKind.AMOUNT_MISMATCH, detail, code, guessed, captured)
    )
    judgement.lacking += rows
    stated = [Movement(each.amount, each.at, each.row.movement_ref) for each in listed.captures]
    return structs.replace(ours, history=structs.replace(history, captures=stated))
