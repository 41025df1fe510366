"""The calls that move money at Adyen. There is no look-up: outcomes come by webhook."""

import time
from collections import defaultdict
from functools import partial
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from simulator import money
from simulator.adyen.account import AdyenAccount
from simulator.adyen.dialect import AdyenDialect, AdyenError
from simulator.adyen.notifications import Notification, unscaled
from simulator.adyen.objects import Payment
from simulator.calls.books import CallBooks, Refund
from simulator.calls.jobs import Execute, Job, Operation, Reply
from simulator.webhooks import Json

TOKENS = {
    "approved": "stored_approved",
    "declined": "stored_declined",
    "requires_action": "stored_requires_action",
    "processing": "stored_processing",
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
    shopper_reference: Annotated[str, Meta(min_length=3, max_length=256)]
    additional_data: dict[str, Any] = {}
    metadata: dict[str, str] = {}
    splits: list[Json] = []


class _Modification(Struct, rename="camel"):
    reference: _Reference | None = None
    amount: _Amount | None = None
    payment_reference: _Reference | None = None
    splits: list[Json] = []


class Checkout:
    def __init__(self, account: AdyenAccount, books: CallBooks) -> None:
        self._account, self._books = account, books
        self._dialect = AdyenDialect()
        self._by_reference: dict[str, list[Payment]] = defaultdict(list)
        self._waiting: dict[str, list[tuple[Payment, bool]]] = defaultdict(list)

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
            return self._modification(operation, payment, body, reference)

        # Keys are company-wide, and the credential stands for the company.
        return Job(
            self._dialect, account, operation, reference, key, account.api_key, body, validate
        )

    def finish(self, reference: str, *, succeeds: bool) -> int:
        waiting, now = self._waiting.pop(reference, []), int(time.time())
        for payment, manual in waiting:
            if succeeds:
                self._account.approve(payment, at=now, manual=manual)
            else:
                self._account.decline(payment, at=now)
        return len(waiting)

    def _payment(self, request: _PaymentRequest) -> Execute:
        amount, currency = request.amount.in_iso_units(), request.amount.currency
        token, reference = request.payment_method.stored_payment_method_id, request.reference
        if token not in TOKENS.values():
            raise AdyenError(422, "800", "Contract not found")
        manual = str(request.additional_data.get("manualCapture")).lower() == "true"

        def execute(_: bool) -> Reply:
            account, now = self._account, int(time.time())
            payment = account.receive(amount, currency, now, request.metadata, "visa", reference)
            ref = payment.psp_reference
            self._keep_splits(ref, request.splits)
            self._by_reference[reference].append(payment)
            self._books.add_payment(reference, account.payments[ref], lambda: payment.held)
            named = {"pspReference": ref, "merchantReference": reference}
            if token == TOKENS["approved"]:
                account.approve(payment, at=now, manual=manual)
                stated = msgspec.to_builtins(request.amount)
                return Reply(200, {**named, "resultCode": "Authorised", "amount": stated})
            if token == TOKENS["declined"]:
                account.decline(payment, at=now)
                why = {"refusalReason": "Not enough balance", "refusalReasonCode": "12"}
                return Reply(200, {**named, "resultCode": "Refused", **why})
            self._waiting[reference].append((payment, manual))
            if token == TOKENS["processing"]:
                return Reply(200, {**named, "resultCode": "Received"})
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
        account, now, code = self._account, int(time.time()), _EVENT_CODES[operation]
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


def _parse(body: Json, shape: type[T]) -> T:
    try:
        return msgspec.convert(body, shape)
    except msgspec.ValidationError as error:
        raise AdyenError(422, "702", str(error)) from None
