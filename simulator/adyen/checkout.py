"""The calls that move money at Adyen. There is no look-up: outcomes come by webhook."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from secrets import token_urlsafe
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from simulator import money
from simulator.adyen.account import AdyenAccount
from simulator.adyen.dialect import AdyenDialect, AdyenError
from simulator.adyen.notifications import Notification, scaled, unscaled
from simulator.adyen.objects import Payment
from simulator.calls.books import CallBooks, Refund
from simulator.calls.jobs import Execute, Job, Operation, Reply
from simulator.webhooks import Json

TOKENS = {
    "approved": "stored_approved",
    "declined": "stored_declined",
    "requires_action": "stored_requires_action",
    "processing": "stored_processing",
    "native_3ds": "stored_native_3ds",  # A fingerprint, then a challenge.
}
_LONGEST_KEY = 64
_EVENT_CODES = {
    "capture": "CAPTURE",
    "cancel": "CANCELLATION",
    "refund": "REFUND",
    "reversal": "CANCEL_OR_REFUND",
    "technical_cancel": "TECHNICAL_CANCEL",
}
_Reference = Annotated[str, Meta(min_length=1, max_length=80)]
T = TypeVar("T")


class _Amount(Struct):
    value: int
    currency: str

    def in_iso_units(self) -> int:
        if self.currency not in money.CURRENCIES:
            raise AdyenError(422, "138", "Unsupported currency specified")
        try:
            if self.value > 0:
                return unscaled(self.value, self.currency)
        except ValueError:
            pass
        raise AdyenError(422, "137", "Invalid amount specified")


class _Method(Struct, rename="camel"):
    stored_payment_method_id: str


class _PaymentRequest(Struct, rename="camel"):
    reference: _Reference
    amount: _Amount
    payment_method: _Method
    return_url: Annotated[str, Meta(min_length=1, max_length=8000)]
    shopper_reference: Annotated[str, Meta(min_length=3, max_length=256)]
    additional_data: dict[str, Any] = {}
    metadata: dict[str, str] = {}
    splits: list[Json] = []


class _DetailsRequest(Struct, rename="camel"):
    details: dict[str, str]
    payment_data: str | None = None


class _Modification(Struct, rename="camel"):
    reference: _Reference | None = None
    amount: _Amount | None = None
    payment_reference: _Reference | None = None
    splits: list[Json] = []


class Checkout:
    def __init__(self, account: AdyenAccount, books: CallBooks, clock: Callable[[], float]) -> None:
        self._account, self._books, self._clock = account, books, clock
        self._dialect = AdyenDialect()
        self._by_reference: dict[str, list[Payment]] = defaultdict(list)
        self._waiting: dict[str, list[tuple[Payment, bool]]] = defaultdict(list)
        # What a shopper may bring back from the issuer: its payment, and what comes of it.
        self._details: dict[tuple[str, str], tuple[Payment, bool, str]] = {}

    def job(self, operation: Operation, psp_reference: str, body: Json, key: str | None) -> Job:
        account = self._account
        payment = account.attempts.get(psp_reference)
        inherited = payment.merchant_reference if payment else body.get("paymentReference", "")
        reference = str(body.get("reference") or inherited)

        def validate() -> Execute:
            if key and len(key) > _LONGEST_KEY:
                raise AdyenError(422, "702", f"Idempotency keys have at most {_LONGEST_KEY} bytes")
            if operation == "payment":
                return self._payment(_parse(body, _PaymentRequest))
            if operation == "details":
                return self._submit_details(_parse(body, _DetailsRequest))
            return self._modification(operation, payment, body, reference)

        # Keys are company-wide, and the credential stands for the company.
        return Job(
            self._dialect, account, operation, reference, key, account.api_key, body, validate
        )

    def finish(self, reference: str, *, succeeds: bool) -> int:
        waiting = self._waiting.pop(reference, [])
        for payment, manual in waiting:
            self._decide(payment, manual, succeeds=succeeds)
        return len(waiting)

    def details_for(self, reference: str, *, succeeds: bool) -> dict[str, str] | None:
        """Be the shopper at the issuer. Adyen hears of it only through /payments/details."""
        wanted = ("IdentifyShopper", "Authorised" if succeeds else "Refused")
        for (name, value), (payment, _, outcome) in self._details.items():
            if payment.merchant_reference == reference and outcome in wanted:
                return {name: value}
        return None

    def knows(self, body: Json) -> bool:
        """A call with details names no merchant account."""
        details = body.get("details")
        return isinstance(details, dict) and any(
            (name, str(value)) in self._details for name, value in details.items()
        )

    def _expect(self, name: str, payment: Payment, manual: bool, *outcomes: str) -> None:
        self._details = {k: v for k, v in self._details.items() if v[0] is not payment}
        for outcome in outcomes:
            self._details[name, f"Ab02b4c0!{token_urlsafe(24)}"] = payment, manual, outcome

    def _submit_details(self, request: _DetailsRequest) -> Execute:
        known = [self._details[each] for each in request.details.items() if each in self._details]
        if not known:
            raise AdyenError(422, "14_018", "Invalid payload provided")
        payment, manual, outcome = known[0]
        if outcome == "IdentifyShopper" and request.payment_data != _payment_data(payment):
            raise AdyenError(422, "14_003", "Invalid paymentData")

        def execute(_: bool) -> Reply:
            if outcome == "IdentifyShopper":
                self._expect("threeDSResult", payment, manual, "Authorised", "Refused")
                return _three_ds("ChallengeShopper", "challenge", payment)
            if self._waiting.pop(payment.merchant_reference, None):
                self._decide(payment, manual, succeeds=outcome == "Authorised")
            return self._result(payment)

        return execute

    def _decide(self, payment: Payment, manual: bool, *, succeeds: bool) -> None:
        if succeeds:
            self._account.approve(payment, at=int(self._clock()), manual=manual)
        else:
            self._account.decline(payment, at=int(self._clock()))

    def _result(self, payment: Payment) -> Reply:
        ref = payment.psp_reference
        named = {"pspReference": ref, "merchantReference": payment.merchant_reference}
        if not self._account.payments[ref].authorized:
            why = {"refusalReason": "Not enough balance", "refusalReasonCode": "12"}
            return Reply(200, {**named, "resultCode": "Refused", **why})
        amount = {"value": scaled(payment.amount, payment.currency), "currency": payment.currency}
        paid = {"amount": amount, "paymentMethod": {"brand": payment.method, "type": "scheme"}}
        return Reply(200, {**named, "resultCode": "Authorised", **paid})

    def _payment(self, request: _PaymentRequest) -> Execute:
        amount, currency = request.amount.in_iso_units(), request.amount.currency
        token, reference = request.payment_method.stored_payment_method_id, request.reference
        if token not in TOKENS.values():
            raise AdyenError(422, "800", "Contract not found")
        manual = str(request.additional_data.get("manualCapture")).lower() == "true"

        def execute(_: bool) -> Reply:
            account, now = self._account, int(self._clock())
            payment = account.receive(amount, currency, now, request.metadata, "visa", reference)
            ref = payment.psp_reference
            self._keep_splits(ref, request.splits)
            self._by_reference[reference].append(payment)
            self._books.add_payment(reference, account.payments[ref], lambda: payment.held)
            named = {"pspReference": ref, "merchantReference": reference}
            if token in (TOKENS["approved"], TOKENS["declined"]):
                self._decide(payment, manual, succeeds=token == TOKENS["approved"])
                return self._result(payment)
            self._waiting[reference].append((payment, manual))
            if token == TOKENS["processing"]:
                return Reply(200, {**named, "resultCode": "Received"})
            if token == TOKENS["native_3ds"]:
                self._expect("threeds2.fingerprint", payment, manual, "IdentifyShopper")
                return _three_ds("IdentifyShopper", "fingerprint", payment)
            self._expect("redirectResult", payment, manual, "Authorised", "Refused")
            # A redirect need not name the payment, so a caller must manage without.
            action = {"type": "redirect", "method": "GET", "url": "https://issuer.invalid/3ds"}
            return Reply(200, {"resultCode": "RedirectShopper", "action": action})

        return execute

    def _modification(
        self, operation: Operation, payment: Payment | None, body: Json, reference: str
    ) -> Execute:
        request, amount = _parse(body, _Modification), None
        if operation == "technical_cancel":
            if request.payment_reference is None:
                raise AdyenError(422, "130", "Required field 'paymentReference' is not provided.")
        elif payment is None:
            raise AdyenError(422, "167", "Original pspReference required for this operation")
        if operation in ("capture", "refund"):
            if request.amount is None:
                raise AdyenError(422, "100", "Required object 'amount' is not provided.")
            amount = (request.amount.in_iso_units(), request.amount.currency)
        echoed = ("merchantAccount", "reference", "amount", "splits", "paymentReference")
        receipt = {name: body[name] for name in echoed if name in body} | {"status": "received"}
        if payment:
            receipt["paymentPspReference"] = payment.psp_reference

        def execute(reject: bool) -> Reply:
            namesakes = self._by_reference.get(request.payment_reference or "", [])
            target = payment or (namesakes[-1] if namesakes else None)
            outcome = self._modify(operation, target, amount, reference, reject=reject)
            outcome.merchant_reference = reference
            self._keep_splits(outcome.psp_reference, request.splits)
            return Reply(201, {**receipt, "pspReference": outcome.psp_reference})

        return execute

    def _modify(
        self,
        operation: Operation,
        payment: Payment | None,
        stated: tuple[int, str] | None,
        reference: str,
        *,
        reject: bool,
    ) -> Notification:
        account, now, code = self._account, int(self._clock()), _EVENT_CODES[operation]
        if payment is None:
            return account.reject_unmatched(code, at=now)
        ref, position = payment.psp_reference, account.payments[payment.psp_reference]
        refunded_before, left = position.refunded, position.captured - position.refunded
        amount, currency = stated or (payment.amount, payment.currency)
        possible = {
            "capture": amount <= payment.held,
            "refund": amount <= left,
            "reversal": bool(left or payment.held),
        }.get(operation, bool(payment.held) and not position.captured)
        if reject or not possible or currency != payment.currency:
            account.reject(code, ref, amount, at=now)
        else:
            self._apply(operation, payment, amount, now)
        outcome = next(w for w in reversed(account.webhooks) if isinstance(w, Notification))
        if refunded := position.refunded - refunded_before:
            refund = Refund(outcome.psp_reference, ref, refunded)
            self._books.add_refund(reference, refund, partial(account.stands, refund.provider_ref))
        return outcome

    def _apply(self, operation: Operation, payment: Payment, amount: int, now: int) -> None:
        account, ref = self._account, payment.psp_reference
        if operation == "capture":
            account.capture(ref, amount, at=now)
            payment.held = 0  # By default a partial capture releases the rest.
        elif operation == "refund":
            account.refund(ref, amount, at=now)
        elif operation == "reversal":
            account.cancel_or_refund(ref, at=now)
        else:
            account.cancel(ref, at=now, technical=operation == "technical_cancel")

    def _keep_splits(self, psp_reference: str, splits: list[Json]) -> None:
        if splits:
            self._account.requested_splits[psp_reference] = splits


def _payment_data(payment: Payment) -> str:
    return f"Ab02b4c0!{payment.psp_reference[::-1]}"


def _three_ds(result_code: str, step: str, payment: Payment) -> Reply:
    action = {"type": "threeDS2", "subtype": step, "paymentMethodType": "scheme"}
    action |= {"paymentData": _payment_data(payment), "token": token_urlsafe(24)}
    return Reply(200, {"resultCode": result_code, "action": action})


def _parse(body: Json, shape: type[T]) -> T:
    try:
        return msgspec.convert(body, shape)
    except msgspec.ValidationError as error:
        raise AdyenError(422, "702", str(error)) from None
