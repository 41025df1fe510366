"""The neutral event shape, as docs/providers.md gives it."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Raw, Struct, json

from domain.delivery.inbox import DeliveryError, ParsedEvent, ParsingRules, Reason
from domain.ledger.facts import Fact, Kind, PaymentUpdate
from domain.ledger.history import UNNAMED_IN_EVENT
from domain.money import MoneyError, from_provider
from providers.wire import MONEY, UNDATED, Amount, Id, decode, text

_KINDS = {
    "payment.pending": Kind.PENDING,
    "payment.declined": Kind.DECLINED,
    "payment.authorized": Kind.AUTHORIZED,
    "payment.authorization_adjusted": Kind.ADJUSTED,
    "payment.captured": Kind.CAPTURED,
    "payment.succeeded": Kind.CAPTURED,  # authorised and captured at once
    "payment.capture_failed": Kind.CAPTURE_FAILED,
    "payment.voided": Kind.VOIDED,
    "payment.expired": Kind.EXPIRED,
    "payment.refunded": Kind.REFUNDED,
    "payment.refund_failed": Kind.REFUND_FAILED,
    "payment.disputed": Kind.DISPUTED,
    "payment.dispute_reversed": Kind.DISPUTE_REVERSED,
}
# A payment has at most one of each of these. Any other needs an id to tell it from the next.
_ONCE = ("pending", "declined", "authorized", "succeeded", "voided", "expired")
_MONEY_FAMILIES = ("payment.", "refund.", "dispute.", "transfer.", "payout.")
_Moment = Annotated[datetime, Meta(tz=True)]


class _Event(Struct, gc=False):
    type: Id
    timestamp: _Moment | None = None
    livemode: bool | None = None
    data: Raw = Raw(b"null")


class _Named(Struct, gc=False):
    payment_id: Id


class _Payment(_Named, gc=False):
    amount: Amount
    currency: str
    movement_id: Id | None = None
    reference: str | None = None
    account: Id | None = None
    merchant: Id | None = None
    method: str | None = None
    capture_before: _Moment | None = None


_EVENT, _NAMED, _PAYMENT = json.Decoder(_Event), json.Decoder(_Named), json.Decoder(_Payment)


def _seconds(moment: datetime | None) -> int:
    return min(UNDATED, max(0, int(moment.timestamp()))) if moment else UNDATED


def translate(rules: ParsingRules, body: bytes) -> ParsedEvent:
    event = decode(_EVENT, body)
    name = event.type
    if name not in _KINDS:
        if name.startswith(rules.ignored_prefixes):
            return ParsedEvent(name, ignored=Reason.MOVES_NO_MONEY)
        if not name.startswith(_MONEY_FAMILIES) and _payment_named(event) is None:
            return ParsedEvent(name, ignored=Reason.UNKNOWN_EVENT_TYPE)
        raise DeliveryError.unknown_type(name)
    if event.livemode is False and rules.livemode:
        return ParsedEvent(name, ignored=Reason.TEST_MODE)
    if event.livemode and not rules.livemode:
        raise DeliveryError(Reason.WRONG_MODE, "a live event came to a test connection", name)
    try:
        payment = decode(_PAYMENT, event.data)
        return ParsedEvent(name, _payment_update(name, payment, _seconds(event.timestamp)))
    except MoneyError as error:
        failure = DeliveryError(Reason.INVALID_AMOUNT, str(error), name)
    except DeliveryError as error:
        failure = error
    failure.event_type = name
    failure.payment_ref = _payment_named(event)  # whatever else is wrong, its payment is held
    raise failure


def stated_money(body: bytes) -> tuple[str, int]:
    stated = decode(MONEY, decode(_EVENT, body).data)
    return stated.currency.upper(), from_provider(stated.amount, stated.currency.upper(), {})


def _payment_named(event: _Event) -> str | None:
    try:
        return decode(_NAMED, event.data).payment_id
    except DeliveryError:
        return None


def _payment_update(name: str, payment: _Payment, at: int) -> PaymentUpdate:
    ref, currency = payment.payment_id, payment.currency.upper()
    if payment.movement_id is None and not name.endswith(tuple(f".{once}" for once in _ONCE)):
        raise DeliveryError(Reason.UNREADABLE, f"{name} needs data.movement_id", name)
    amount = from_provider(payment.amount, currency, {})
    kind = _KINDS[name]
    key = ref if kind is Kind.AUTHORIZED else payment.movement_id or ref
    facts = [Fact(kind, key, amount, currency, at)]
    if name == "payment.succeeded":
        facts[0].note = "" if payment.movement_id else UNNAMED_IN_EVENT
        facts.append(Fact(Kind.AUTHORIZED, ref, amount, currency, at))
    named = (("metadata", payment.merchant), ("account", payment.account))
    return PaymentUpdate(
        ref,
        facts,
        routes=[f"{by}:{value}" for by, value in named if value],
        account=payment.account or "",
        reference=text(payment.reference),
        method=text(payment.method),
        lapses_at=_seconds(payment.capture_before) if payment.capture_before else None,
    )
