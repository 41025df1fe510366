"""Adyen's standard webhooks as facts."""

from typing import Annotated, cast

from msgspec import Meta, Struct, field, json

from domain.delivery.inbox import (
    DeliveryError,
    Fetch,
    ParsedEvent,
    ParsingRules,
    Reason,
    RequestUpdate,
)
from domain.disputes import Notice
from domain.ledger.facts import ANY_CURRENCY, AUTOMATIC, Fact, Kind, PaymentUpdate
from domain.money import MoneyError, from_provider
from domain.payment.requests import MANUAL_CAPTURE_PREFIX, as_request_id
from domain.splits.pairing import SECOND
from providers.adyen import disputes, transfers
from providers.adyen.amounts import SCALES
from providers.adyen.capture import CaptureModes
from providers.adyen.event_codes import IGNORED, IGNORED_FAMILIES, KINDS
from providers.wire import UNDATED, Id, decode, seconds, text

# Stored with each delivery's rules, since replay must find the facts that it first gave.
# From revision 2, a debit implies a capture, and a chargeback may be in another currency.
REVISION = 2
_ANSWERS = ("CAPTURE", "REFUND", "CANCELLATION", "TECHNICAL_CANCEL")  # to calls that we make
_REPORTS_WE_READ = ("settlement_detail_report", "payments_accounting_report")
_Reference = Annotated[str, Meta(pattern=r"\A[^\x00]{0,255}\Z")]


class _Amount(Struct, gc=False):
    value: Annotated[int, Meta(ge=0)] = 0
    currency: str = ""


class _Extra(Struct, gc=False):
    action: object = field(name="modification.action", default=None)
    store: object = None
    balance_account: object = field(name="balanceAccountId", default=None)
    dispute_status: object = field(name="disputeStatus", default=None)
    defense_ends_at: object = field(name="defensePeriodEndsAt", default=None)
    chargeback_reason: object = field(name="chargebackReasonCode", default=None)
    inquiry_reason: object = field(name="rfiReasonCode", default=None)


class _Item(Struct, rename="camel", gc=False):
    event_code: Id
    success: bool
    psp_reference: _Reference = ""
    original_reference: _Reference | None = None
    merchant_account_code: object = None
    merchant_reference: object = None
    amount: _Amount = field(default_factory=_Amount)
    # Nothing below is signed, so none of it may make the item unreadable.
    event_date: object = None
    payment_method: object = None
    reason: object = None
    additional_data: _Extra | None = None


class _Wrapper(Struct, gc=False):
    item: _Item = field(name="NotificationRequestItem")


class _Body(Struct, rename="camel", gc=False):
    notification_items: list[_Wrapper] = []
    live: object = None
    type: Id | None = None  # of a platform webhook, which has no items


class _Priced(Struct, gc=False):
    amount: _Amount = field(default_factory=_Amount)


class _PlatformBody(Struct, gc=False):
    data: _Priced


_BODY = json.Decoder(_Body, strict=False)  # Adyen writes booleans, and some numbers, as strings
_PLATFORM_BODY = json.Decoder(_PlatformBody)


def stated_money(body: bytes) -> tuple[str, int]:
    items = decode(_BODY, body).notification_items
    stated = items[0].item.amount if items else decode(_PLATFORM_BODY, body).data.amount
    return stated.currency.upper(), from_provider(stated.value, stated.currency.upper(), SCALES)


class Translator:
    def __init__(self, rules: ParsingRules) -> None:
        self._rules = rules
        self._ignored = IGNORED_FAMILIES + rules.ignored_prefixes
        self._accounts = cast("list[str]", rules.options["merchant_accounts"])
        self._modes = CaptureModes(rules.options)
        self._revision = cast("int", rules.options.get("revision", 1))

    def __call__(self, body: bytes) -> ParsedEvent:
        decoded = decode(_BODY, body)
        item = decoded.notification_items[0].item if decoded.notification_items else None
        code = item.event_code if item else decoded.type or "unnamed"
        parsed = self._parse(decoded, item, code, body)
        if item and code in disputes.CODES and self._is_ours(decoded, item):
            parsed.dispute = _dispute_notice(item)
        return parsed

    def _is_ours(self, decoded: _Body, item: _Item) -> bool:
        if self._rules.livemode and decoded.live in ("false", False):
            return False
        return not self._accounts or text(item.merchant_account_code) in self._accounts

    def _parse(self, decoded: _Body, item: _Item | None, code: str, body: bytes) -> ParsedEvent:
        if code not in KINDS and (code in IGNORED or code.startswith(self._ignored)):
            return ParsedEvent(code, ignored=Reason.MOVES_NO_MONEY)
        if item is None:
            return transfers.translate(self._rules, code, body)
        account = text(item.merchant_account_code) or ""
        if self._accounts and account not in self._accounts:
            return ParsedEvent(code, ignored=Reason.OTHER_ACCOUNT)
        # `live` is unsigned, so it may only ever stop a delivery, and then a person sees it.
        if self._rules.livemode and decoded.live in ("false", False):
            raise DeliveryError(Reason.WRONG_MODE, "a test event came to a live connection", code)
        if code == "REPORT_AVAILABLE":
            return self._report(item)
        if code not in KINDS:
            return _unknown(item)
        about_request = _request_update(item)
        if not item.success and code != "AUTHORISATION":
            return ParsedEvent(code, ignored=Reason.MOVES_NO_MONEY, request_update=about_request)
        if not item.psp_reference:
            raise DeliveryError(Reason.UNREADABLE, "the item has no pspReference", code)
        try:
            return ParsedEvent(
                code, self._payment_update(item, account), request_update=about_request
            )
        except MoneyError as error:
            ref = item.original_reference or item.psp_reference
            raise DeliveryError(Reason.INVALID_AMOUNT, str(error), code, ref) from None

    def _report(self, item: _Item) -> ParsedEvent:
        wanted = item.success and item.psp_reference.startswith(_REPORTS_WE_READ)
        if not (wanted and self._rules.can_fetch and isinstance(item.reason, str)):
            return ParsedEvent(item.event_code, ignored=Reason.MOVES_NO_MONEY)
        return ParsedEvent(
            item.event_code, fetch=Fetch("report", item.reason[:2000].replace("\0", ""))
        )

    def _payment_update(self, item: _Item, account: str) -> PaymentUpdate:
        code, own, original = item.event_code, item.psp_reference, item.original_reference
        extra = item.additional_data or _Extra()
        currency = item.amount.currency.upper()
        amount = from_provider(item.amount.value, currency, SCALES)
        at = seconds(item.event_date) if isinstance(item.event_date, str) else UNDATED
        fact = Fact(KINDS[code] if item.success else Kind.DECLINED, own, amount, currency, at)
        if code == "SECOND_CHARGEBACK":
            fact.key += SECOND
        elif code == "CANCEL_OR_REFUND" and extra.action in ("cancel", "refund"):
            fact.note = str(extra.action)
        if code != "AUTHORISATION" and fact.kind is not Kind.CREDITED:
            # Without originalReference, the reference may be the payment's or a dispute's.
            is_final_ref = bool(original) and code != "VOID_PENDING_REFUND"
            aliases = [own] if original and original != own else []
            facts = _with_implications(fact) if self._revision > 1 else [fact]
            return PaymentUpdate(original or own, facts, is_final_ref, aliases, account=account)
        method = text(item.payment_method)
        request = as_request_id(item.merchant_reference)
        asked_manual = request and request.startswith(MANUAL_CAPTURE_PREFIX)
        is_automatic = not asked_manual and self._modes.of(account, method) == AUTOMATIC
        if fact.kind is Kind.AUTHORIZED and is_automatic:
            fact.note = AUTOMATIC
        named = (("balance_account", extra.balance_account), ("store", extra.store))
        routes = [f"{kind}:{text(value)}" for kind, value in named if value]
        routes.append(f"account:{account}")
        reference = text(item.merchant_reference)
        return PaymentUpdate(own, [fact], True, [], routes, account, reference, method)


def _dispute_notice(item: _Item) -> Notice | None:
    extra, currency = item.additional_data or _Extra(), item.amount.currency.upper()
    try:
        amount = from_provider(item.amount.value, currency, SCALES)
    except MoneyError:
        return None
    if not (item.success and item.psp_reference):
        return None
    at, due_by = seconds(text(item.event_date)), seconds(text(extra.defense_ends_at))
    code = text(extra.chargeback_reason) or text(extra.inquiry_reason) or ""
    return Notice(
        item.psp_reference,
        item.original_reference or None,
        disputes.status_of(item.event_code, text(extra.dispute_status)),
        at,
        at,
        amount,
        currency,
        f"{code.strip()} {(text(item.reason) or '').strip()}".strip() or None,
        None if due_by == UNDATED else due_by,
    )


def _with_implications(fact: Fact) -> list[Fact]:
    """Adyen refunds and charges back only what was captured, whatever we took its mode to be."""
    if fact.kind in (Kind.DISPUTED, Kind.DISPUTE_REVERSED):
        fact.note = ANY_CURRENCY
    if fact.kind in (Kind.REFUNDED, Kind.DISPUTED) or fact.note == "refund":
        return [fact, Fact(Kind.CAPTURE_IMPLIED, "", 0, "", fact.at)]
    return [fact]


def _unknown(item: _Item) -> ParsedEvent:
    """An unknown event concerns money if it states an amount, or names a payment."""
    code = item.event_code
    if not (item.amount.value or item.original_reference):
        return ParsedEvent(code, ignored=Reason.UNKNOWN_EVENT_TYPE)
    raise DeliveryError.unknown_type(code, item.original_reference or None)


def _request_update(item: _Item) -> RequestUpdate | None:
    request, code = as_request_id(item.merchant_reference), item.event_code
    if code == "AUTHORISATION":
        return RequestUpdate(request) if request else None
    # A refusal leaves no fact, so it is also matched by the reference that our call was given.
    if code in _ANSWERS and item.psp_reference and (request or not item.success):
        return RequestUpdate(request, item.psp_reference, item.success, code == "TECHNICAL_CANCEL")
    return None
