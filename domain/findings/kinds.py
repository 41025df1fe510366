"""The kinds of finding, their severities, and which of them hold a payment."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from msgspec import Struct


class Severity(StrEnum):
    INFO = "info"
    WARN = "warn"
    BREAK = "break"
    CRITICAL = "critical"

    def at_least(self, other: "Severity") -> bool:
        return _MILDEST_FIRST.index(self) >= _MILDEST_FIRST.index(other)


_MILDEST_FIRST = list(Severity)


class FindingKind(StrEnum):
    MISSING_LOCALLY = "missing_locally"
    DUPLICATE_REMOTE = "duplicate_remote"
    CURRENCY_MISMATCH = "currency_mismatch"
    MISSING_REMOTELY = "missing_remotely"
    DUPLICATE_LOCAL = "duplicate_local"
    AMOUNT_MISMATCH = "amount_mismatch"
    STATUS_MISMATCH = "status_mismatch"
    UNSETTLED_PAST_SLA = "unsettled_past_sla"
    FEE_GROSS_NET = "fee_gross_net"
    PARKED_STALE = "parked_stale"
    DEAD_LETTERED = "dead_lettered"
    CONSERVATION_BREACH = "conservation_breach"
    MISSING_JOURNAL = "missing_journal"
    SPLIT_MISMATCH = "split_mismatch"
    BANK_MISMATCH = "bank_mismatch"
    CASH_UNEXPLAINED = "cash_unexplained"
    UNCLASSIFIED_MONEY = "unclassified_money"
    ORDER_UNPAID = "order_unpaid"
    ORDER_MISSING = "order_missing"
    ORDER_PAID_TWICE = "order_paid_twice"
    ORDER_MISMATCH = "order_mismatch"
    MERCHANT_ELSEWHERE = "merchant_elsewhere"
    STUCK = "stuck"
    SENDING_STOPPED = "sending_stopped"
    NEGATIVE_BALANCE = "negative_balance"
    BALANCE_MISMATCH = "balance_mismatch"
    FEE_OVERCHARGE = "fee_overcharge"
    SOURCE_GAP = "source_gap"
    PARTIAL_STATE_DIVERGENCE = "partial_state_divergence"
    UNKNOWN_REMOTE_ROW = "unknown_remote_row"
    UNKNOWN_EVENT_TYPE = "unknown_event_type"
    SELLER_UNREADABLE = "seller_unreadable"
    IN_FLIGHT = "in_flight"


class Verdict(StrEnum):
    OK = "OK"
    MISMATCH = "MISMATCH"
    DEGRADED = "DEGRADED"


class SourceStatus(StrEnum):
    OK = "ok"
    NOT_CHECKED = "not_checked"  # the connection has never had this source
    OVERDUE = "overdue"
    UNREACHABLE = "unreachable"
    NO_REPORTS = "no_reports"  # an account has payments, and no report covers it
    INCOMPLETE = "incomplete"  # money is overdue, and no settlement report covers its day


@dataclass
class SourceCheck:
    """The state of one source of evidence in a run."""

    connection: str
    source: str
    status: str
    detail: str | None = None
    account: str | None = None  # where it is about one of the connection's provider accounts


_NOT_A_BREAK = {
    FindingKind.MISSING_LOCALLY: Severity.CRITICAL,
    FindingKind.DUPLICATE_REMOTE: Severity.CRITICAL,
    FindingKind.CURRENCY_MISMATCH: Severity.CRITICAL,
    FindingKind.SENDING_STOPPED: Severity.CRITICAL,
    FindingKind.BALANCE_MISMATCH: Severity.WARN,
    FindingKind.NEGATIVE_BALANCE: Severity.WARN,
    FindingKind.FEE_OVERCHARGE: Severity.WARN,
    FindingKind.SOURCE_GAP: Severity.WARN,
    FindingKind.PARTIAL_STATE_DIVERGENCE: Severity.WARN,
    FindingKind.UNKNOWN_REMOTE_ROW: Severity.WARN,
    FindingKind.UNKNOWN_EVENT_TYPE: Severity.WARN,
    FindingKind.SELLER_UNREADABLE: Severity.WARN,
    FindingKind.IN_FLIGHT: Severity.INFO,
}
REMOTE_AHEAD, LOCAL_AHEAD = "remote_ahead", "local_ahead"


@cache
def is_break_by_default(kind: FindingKind) -> bool:
    return _NOT_A_BREAK.get(kind, Severity.BREAK).at_least(Severity.BREAK)


class Difference(Struct, gc=False):
    kind: FindingKind
    detail: str  # it states the compared values, so changing it changes the finding's version
    currency: str | None = None
    ours: int | None = None
    theirs: int | None = None
    direction: str | None = None

    @property
    def delta(self) -> int | None:
        if self.ours is None and self.theirs is None:
            return None
        return (self.theirs or 0) - (self.ours or 0)


@dataclass(frozen=True)
class Grading:
    severities: Mapping[FindingKind, Severity]
    materiality: Mapping[str, int]

    def severity(self, kind: FindingKind) -> Severity:
        return self.severities.get(kind) or _NOT_A_BREAK.get(kind, Severity.BREAK)

    def holds(self, difference: Difference) -> bool:
        """A difference that has no size, such as another currency, is always material."""
        if not self.severity(difference.kind).at_least(Severity.BREAK):
            return False
        if not difference.delta or difference.kind is FindingKind.CURRENCY_MISMATCH:
            return True
        return abs(difference.delta) > self.materiality.get(difference.currency or "", 0)


def verdict(sources: Set[str], breaks: int) -> Verdict:
    """A run that could check nothing, or only a part of the money, is never OK."""
    if sources & {SourceStatus.OVERDUE, SourceStatus.UNREACHABLE, SourceStatus.NO_REPORTS}:
        return Verdict.DEGRADED
    if breaks:
        return Verdict.MISMATCH
    is_covered = SourceStatus.OK in sources and SourceStatus.INCOMPLETE not in sources
    return Verdict.OK if is_covered else Verdict.DEGRADED


class ObservedFinding(NamedTuple):
    """A finding as one run sees it. Its subject and kind are its identity."""

    subject: str
    kind: str
    provider_ref: str | None
    merchant: str | None
    merchant_reference: str | None
    severity: str
    holds: bool
    currency: str | None
    ours: int | None
    theirs: int | None
    direction: str | None
    detail: str
    healable: bool


def finding(
    subject: str,
    differences: list[Difference],
    grading: Grading,
    ref: str | None = None,
    merchant: str | None = None,
    merchant_reference: str | None = None,
    *,
    healable: bool = False,
) -> ObservedFinding:
    shown = max(differences, key=lambda difference: abs(difference.delta or 0))
    return ObservedFinding(
        subject=subject,
        kind=shown.kind,
        provider_ref=ref,
        merchant=merchant,
        merchant_reference=merchant_reference,
        severity=grading.severity(shown.kind),
        holds=ref is not None and any(map(grading.holds, differences)),
        currency=shown.currency or None,
        ours=shown.ours,
        theirs=shown.theirs,
        direction=shown.direction,
        detail="; ".join([difference.detail for difference in differences])[:2000],
        healable=healable,
    )
