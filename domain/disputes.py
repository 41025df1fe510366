"""Where each dispute stands, from its notices in whatever order they came. It books nothing."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct, structs

from domain.evidence.coverage import DAY
from domain.ledger.facts import DISPUTE_KINDS, Kind, PaymentUpdate
from domain.splits.pairing import SECOND


class Status(StrEnum):
    """In the order in which a dispute passes through them. A warning is an inquiry."""

    WARNING_NEEDS_RESPONSE = "warning_needs_response"
    WARNING_UNDER_REVIEW = "warning_under_review"
    WARNING_CLOSED = "warning_closed"
    CHARGED_BACK = "charged_back"  # the money was withdrawn, and nothing more is known
    NEEDS_RESPONSE = "needs_response"
    UNDER_REVIEW = "under_review"
    APPEAL_NEEDS_RESPONSE = "appeal_needs_response"
    APPEAL_UNDER_REVIEW = "appeal_under_review"
    PREVENTED = "prevented"
    WON = "won"
    LOST = "lost"


_RANK = {status: rank for rank, status in enumerate(Status)}
AWAITING_US = (Status.WARNING_NEEDS_RESPONSE, Status.NEEDS_RESPONSE, Status.APPEAL_NEEDS_RESPONSE)
_OUTCOMES = {
    Status.WARNING_CLOSED: "closed",
    Status.PREVENTED: "prevented",
    Status.WON: "won",
    Status.LOST: "lost",
}


class Notice(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a provider has said of a dispute at one moment."""

    ref: str  # the dispute's id; where there is no `payment_ref`, it may be the payment's instead
    payment_ref: str | None
    status: Status
    at: int
    opened_at: int  # at the latest
    amount: int
    currency: str
    reason: str | None = None
    due_by: int | None = None
    is_movement: bool = False  # only money was seen to move, so the status is inferred


class Dispute(Struct, gc=False):
    ref: str
    payment_ref: str
    status: Status
    outcome: str | None
    is_inquiry: bool
    reason: str | None
    amount: int
    currency: str
    opened_at: int
    due_by: int | None
    notices: list[Notice]


def movement_notices(update: PaymentUpdate) -> list[Notice]:
    """For a file or an event that tells of a dispute's money, and not of its progress."""
    notices = []
    for fact in update.facts:
        if fact.kind in DISPUTE_KINDS:
            withdrawn = Status.LOST if fact.key.endswith(SECOND) else Status.CHARGED_BACK
            status = withdrawn if fact.kind is Kind.DISPUTED else Status.WON
            ref, money = fact.key.removesuffix(SECOND), (fact.amount, fact.currency)
            notices.append(
                Notice(ref, update.ref, status, fact.at, fact.at, *money, is_movement=True)
            )
    return notices


def disputes_of(notices: Iterable[Notice]) -> list[Dispute]:
    """A notice that names no dispute of its payment belongs to the latest one before it."""
    ordered = _distinct(notices)
    groups: dict[str, list[Notice]] = {}
    payment_of: dict[str, str] = {}
    for notice in ordered:
        if notice.payment_ref and not notice.is_movement:
            payment_of.setdefault(notice.ref, notice.payment_ref)
            groups.setdefault(notice.ref, []).append(notice)
    stated_payments = set(payment_of.values())
    rest = [each for each in ordered if each.is_movement or not each.payment_ref]
    for notice in sorted(rest, key=lambda each: each.status is not Status.CHARGED_BACK):
        ref, payment = notice.ref, notice.payment_ref or notice.ref
        others = [name for name, of in payment_of.items() if of == payment]
        opens_one = notice.status is Status.CHARGED_BACK and payment not in stated_payments
        if ref not in groups and others and not opens_one:
            earlier = [name for name in others if groups[name][0].opened_at <= notice.at]
            ref = earlier[-1] if earlier else others[0]
        payment_of.setdefault(ref, payment)
        groups.setdefault(ref, []).append(notice)
    return [_dispute(ref, payment_of[ref], _distinct(groups[ref])) for ref in sorted(groups)]


def _distinct(notices: Iterable[Notice]) -> list[Notice]:
    """Oldest first. A state that is reported again counts from the last time."""
    ordered = sorted(notices, key=lambda each: (each.at, _RANK[each.status], repr(each)))
    latest = set({structs.replace(each, at=0): each for each in ordered}.values())
    return [each for each in dict.fromkeys(ordered) if each in latest]


def _dispute(ref: str, payment_ref: str, notices: list[Notice]) -> Dispute:
    stated = [each for each in notices if not each.is_movement]
    # A file may give only the day, and says less than a notice of the same step does.
    later = [e for e in notices if e.is_movement and (not stated or e.at > stated[-1].at + DAY)]
    status, due_by = _progress(stated + later)
    sized = min(stated or notices, key=lambda each: (not each.amount, _is_inquiry(each.status)))
    giving_reason = min(notices, key=lambda each: (not each.reason, _is_inquiry(each.status)))
    return Dispute(
        ref,
        payment_ref,
        status,
        _OUTCOMES.get(status),
        _is_inquiry(status),
        giving_reason.reason,
        sized.amount,
        sized.currency,
        min(each.opened_at for each in notices),
        due_by,
        notices,
    )


def _is_inquiry(status: Status) -> bool:
    return _RANK[status] <= _RANK[Status.WARNING_CLOSED]


def _progress(notices: list[Notice]) -> tuple[Status, int | None]:
    """A dispute goes back only on appeal, on a new decision, or with a new deadline."""
    status, due_by = notices[0].status, None
    for notice in notices:
        has_new_deadline = bool(due_by and notice.due_by and notice.due_by > due_by)
        is_decided = _RANK[status] >= _RANK[Status.PREVENTED]
        if (
            _RANK[notice.status] >= _RANK[status]
            or (is_decided and _RANK[notice.status] >= _RANK[Status.APPEAL_NEEDS_RESPONSE])
            or (has_new_deadline and notice.status in AWAITING_US[1:])
        ):
            if notice.status in AWAITING_US and notice.status is not status:
                due_by = None  # an earlier stage's deadline is not this one's
            status = notice.status
            due_by = notice.due_by or due_by
        else:
            due_by = due_by or notice.due_by
    return status, due_by
