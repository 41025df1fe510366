"""A delivery's states, the ways it can fail, and what a provider's adapter makes of it."""

import re
from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

from domain.disputes import Notice
from domain.evidence.reports import Row
from domain.invoices import Invoice
from domain.ledger.facts import PaymentUpdate
from domain.money import MAX_AMOUNT
from domain.splits.legs import Transfer


class State(StrEnum):
    RECEIVED = "received"
    CLAIMED = "claimed"
    APPLIED = "applied"
    DUPLICATE = "duplicate"  # a new event that held no new fact
    IGNORED = "ignored"
    PARKED = "parked"
    DEAD = "dead"


UNFINISHED = (State.RECEIVED, State.CLAIMED)
RETRYING = "retrying"  # what Temporal's UI shows in place of the state, between attempts


class Origin(StrEnum):
    WEBHOOK = "webhook"
    POLL = "poll"  # from the provider's list of events
    FETCH = "fetch"  # an object that an event pointed to
    REPLY = "reply"  # the answer to one of our calls, or to an inquiry about one
    BACKFILL = "backfill"
    HEAL = "heal"
    # The bodies of these two are PaymentUpdates that we wrote, not the provider's bytes.
    REPORT = "report"
    OPERATOR = "operator"


class Reason(StrEnum):
    # Ignored
    MOVES_NO_MONEY = "moves_no_money"
    TEST_MODE = "test_mode"
    OTHER_ACCOUNT = "other_account"
    # Dead at once if it concerns a payment, refund, dispute, transfer or payout. Else ignored.
    UNKNOWN_EVENT_TYPE = "unknown_event_type"
    # Parked
    MISSING_PREREQUISITE = "missing_prerequisite"
    AWAITING_FETCH = "awaiting_fetch"
    # Permanent: dead at once
    CORRUPTED = "corrupted"
    UNREADABLE = "unreadable"
    INVALID_AMOUNT = "invalid_amount"
    UNKNOWN_CONNECTION = "unknown_connection"
    WRONG_MODE = "wrong_mode"
    FETCH_REFUSED = "fetch_refused"
    # Transient: dead at the cap
    PROVIDER_UNREACHABLE = "provider_unreachable"
    INTERNAL_ERROR = "internal_error"
    # Transient, and no fault of the delivery: these use up no attempt
    DATABASE_UNAVAILABLE = "database_unavailable"
    LEASE_HELD = "lease_held"


class DeliveryError(Exception):
    """No retry can fix this delivery."""

    def __init__(
        self, reason: Reason, detail: str, event_type: str | None = None, ref: str | None = None
    ) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
        self.event_type = event_type
        self.payment_ref = ref  # set where the payment is known, so that it is held

    @classmethod
    def unknown_type(cls, event_type: str, ref: str | None = None) -> "DeliveryError":
        return cls(Reason.UNKNOWN_EVENT_TYPE, f"unknown event type {event_type}", event_type, ref)


class RetryError(Exception):
    """Try again after the delay. Without `max_attempts`, this failure uses up no attempt."""

    def __init__(
        self, reason: Reason, detail: str, delay_seconds: float, max_attempts: int | None = None
    ) -> None:
        super().__init__(detail)
        self.reason = reason
        self.delay_seconds = delay_seconds
        self.max_attempts = max_attempts


@dataclass
class Progress:
    state: str
    reason: str | None = None


class Received(NamedTuple):
    """A delivery before it is stored. Its identity is the same each time it is sent."""

    identity: str
    body: bytes


class ParsingRules(Struct, frozen=True):
    """The settings that parsing depends on. Each delivery records the rules that parsed it."""

    provider: str
    livemode: bool
    books_from: int | None
    ignored_prefixes: tuple[str, ...]
    can_fetch: bool
    options: dict[str, object]  # the provider's own, without secrets


class Fetch(Struct, frozen=True):
    """Something to ask the provider for."""

    kind: str  # object, payment, report or events
    target: str
    account: str = ""


class RequestUpdate(Struct, gc=False):
    """What an event reports about a request that we made, or may have made."""

    request: str | None  # our id, where the event carries it
    provider_ref: str | None = None  # of the refund, capture or cancel; None for the payment itself
    succeeded: bool = True
    by_reference: bool = False  # it answers a cancel that named the payment by our own id


class ParsedEvent(Struct, gc=False):
    event_type: str
    update: PaymentUpdate | None = None
    rows: list[Row] = []  # balance rows in the event, which count as unverified
    fetch: Fetch | None = None  # the delivery is parked until this is done
    ignored: Reason | None = None
    request_update: RequestUpdate | None = None
    leg: Transfer | None = None
    connected_account: str = ""  # whose money this is, where it is not the connection's own
    dispute: Notice | None = None
    invoice: Invoice | None = None
    invoice_fetch: Fetch | None = None  # to be made unless other events have completed the invoice
    changes_access: bool = False  # the connected account has given or revoked it


def payments_named(event: ParsedEvent) -> list[str]:
    """Every id in an event that may lead to a payment."""
    names = [event.update.ref, *event.update.aliases] if event.update else []
    names += [row.payment_ref for row in event.rows if row.payment_ref]
    if event.leg and event.leg.payment_ref:
        names.append(event.leg.payment_ref)
    if event.dispute:
        names.append(event.dispute.payment_ref or event.dispute.ref)
    if event.invoice:
        names += [event.invoice.id, *event.invoice.payments]
    if event.request_update and event.request_update.request:
        names.append(event.request_update.request)
    return names


_MAX_TOTAL = 10 * MAX_AMOUNT  # an event states one amount several times over


def check_total(event: ParsedEvent) -> None:
    """Refuse an event whose amounts are each valid, but add up to more than can be stored."""
    total = sum([fact.amount for fact in event.update.facts]) if event.update else 0
    for row in event.rows:
        total += abs(row.gross or 0) + abs(row.fee or 0) + abs(row.net or 0)
    if event.leg:
        total += sum([abs(each.amount) for each in event.leg.mutations])
    if total > _MAX_TOTAL:
        detail = f"its amounts add up to more than the limit of {_MAX_TOTAL:,} minor units"
        ref = event.update.ref if event.update else None
        raise DeliveryError(Reason.INVALID_AMOUNT, detail, event.event_type, ref)


_PLAIN_IDENTITY = re.compile(r"[A-Za-z0-9_.:-]{1,170}")


def identity_of(name: str | None, body: bytes) -> str:
    """A name fit for a workflow id. Without a plain name, a hash stands in for it."""
    if name and _PLAIN_IDENTITY.fullmatch(name):
        return name
    return "sha256-" + sha256(name.encode(errors="replace") if name else body).hexdigest()


def backoff_seconds(attempt: int, first: float, longest: float, chance: float) -> float:
    """Full jitter: anywhere up to a ceiling that doubles. `chance` is uniform in [0, 1)."""
    return chance * min(longest, first * 2.0 ** min(attempt - 1, 40))
