"""The calls that move money at Stripe, and the search that finds them again."""

import re
import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from simulator.calls.books import CallBooks, Refund
from simulator.calls.jobs import Execute, Job, Operation, Reply
from simulator.stripe import api
from simulator.stripe.account import StripeAccount
from simulator.stripe.api import StripeError
from simulator.stripe.dialect import StripeDialect
from simulator.stripe.events import Event
from simulator.stripe.forms import Form
from simulator.stripe.objects import Charge, Connect, Intent, Record

REFERENCE_KEY = "tallygate_request"
TOKENS = {
    "approved": "pm_card_visa",
    "declined": "pm_card_chargeDeclined",
    "requires_action": "pm_card_threeDSecure2Required",
    "processing": "pm_usBankAccount_processing",
    # Asks for action too, but off session is declined, as Stripe declines such a card.
    "authentication_required": "pm_card_authenticationRequired",
}
_LONGEST_KEY = 255
_CANCELABLE = (
    "requires_payment_method",
    "requires_confirmation",
    "requires_action",
    "requires_capture",
)
_CLAUSE = re.compile(r"""metadata\[(["'])(.+?)\1\]:(["'])(.*)\3""")


class Payments:
    """Each operation checks its parameters, then returns the step that executes it.

    Stripe remembers what that step answers, refusals included, but not a failed check.
    """

    def __init__(
        self, account: StripeAccount, books: CallBooks, clock: Callable[[], float]
    ) -> None:
        self._account, self._books, self._clock = account, books, clock
        self._made_at: dict[str, float] = {}  # `created` is too coarse for a lag under a second.

    def job(self, operation: Operation, intent_id: str, form: Form, key: str | None) -> Job:
        intent_id = intent_id or form.one("payment_intent") or ""
        intent = self._account.intents.by_id.get(intent_id)
        metadata = (intent.metadata if intent else {}) | form.metadata()
        reference = metadata.get(REFERENCE_KEY, "")

        def validate() -> Execute:
            if key and len(key) > _LONGEST_KEY:
                raise StripeError(400, f"Idempotency keys have at most {_LONGEST_KEY} characters.")
            return partial(self._run, self._check(operation, intent_id, form, reference), key)

        scope, request = self._account.profile.account_id, (operation, intent_id, form.values)
        return Job(
            StripeDialect(), self._account, operation, reference, key, scope, request, validate
        )

    def search(self, form: Form, lag_seconds: float) -> Job:
        clauses = [_CLAUSE.fullmatch(c.strip()) for c in (form.one("query") or "").split(" AND ")]
        wanted = {clause[2]: clause[4] for clause in clauses if clause}

        def validate() -> Execute:
            form.allow("query", "limit", "page")
            if not all(clauses):
                raise StripeError(400, "Only metadata clauses are supported.", param="query")
            limit, start = form.integer("limit", 10), form.integer("page", 0)
            if not 1 <= limit <= 100:
                raise StripeError(400, "The limit must be between 1 and 100.", param="limit")
            return lambda _: self._find(wanted, lag_seconds, slice(start, start + limit), form)

        reference = wanted.get(REFERENCE_KEY, "")
        return Job(StripeDialect(), self._account, "search", reference, None, "", None, validate)

    def finish(self, reference: str, *, succeeds: bool) -> int:
        account, now = self._account, int(self._clock())
        waiting = [
            intent
            for intent in account.intents.by_id.values()
            if intent.status in ("requires_action", "processing")
            and intent.metadata.get(REFERENCE_KEY) == reference
        ]
        for intent in waiting:
            if intent.status == "processing":
                account.finish_debit(intent.id, at=now, succeeds=succeeds)
            elif succeeds:
                account.approve(intent.id, at=now)
            else:
                account.refuse(intent.id, at=now, code="payment_intent_authentication_failure")
        return len(waiting)

    def _check(self, operation: Operation, intent_id: str, form: Form, reference: str) -> Execute:
        if operation == "payment":
            return self._payment(form, reference)
        if operation == "refund":
            form.required("payment_intent")
        intent = self._account.intents.by_id.get(intent_id)
        if intent is None:
            status, param = (400, "payment_intent") if operation == "refund" else (404, "intent")
            raise api.missing(status, "payment_intents", intent_id, param)
        if operation == "refund":
            return self._refund(intent, form, reference)
        return self._capture(intent, form) if operation == "capture" else self._cancel(intent, form)

    def _run(self, execute: Execute, key: str | None, reject: bool) -> Reply:
        earlier, request_id = len(self._account.webhooks), self._account.new_request_id()
        try:
            reply = execute(reject)
        except StripeError as error:
            reply = error.reply
        for event in self._account.webhooks[earlier:]:
            # What follows by itself, such as the fee, belongs to no request.
            if isinstance(event, Event) and event.type != "charge.updated":
                event.request_id, event.idempotency_key = request_id, key
        return Reply(reply.status, reply.body, {"Request-Id": request_id})

    def _payment(self, form: Form, reference: str) -> Execute:
        form.allow(
            *("amount", "currency", "payment_method", "customer", "confirm", "capture_method"),
            *("off_session", "metadata", "description", "return_url", "payment_method_types"),
            *("automatic_payment_methods", "transfer_data", "application_fee_amount"),
            "transfer_group",
        )
        currency = form.currency()
        amount = form.amount("amount", currency)
        terms = self._terms(form, amount, currency)
        capture = form.choice("capture_method", "automatic_async", "automatic", "manual")
        confirm, off_session = form.flag("confirm"), form.flag("off_session")
        token = form.required("payment_method") if confirm else form.one("payment_method")
        if token and token not in TOKENS.values():
            raise api.missing(400, "PaymentMethod", token, "payment_method")
        if off_session and not confirm:
            raise StripeError(400, "off_session needs confirm=true.", param="off_session")
        if token == TOKENS["processing"] and capture == "manual":
            raise StripeError(400, "Bank debits cannot be held.", param="capture_method")

        def execute(_: bool) -> Reply:
            account, now = self._account, int(self._clock())
            intent = account.open_intent(
                amount, currency, now, form.metadata(), capture, form.one("customer"), terms
            )
            self._made_at[intent.id] = time.time()
            position = account.payments[intent.id]
            self._books.add_payment(reference, position, lambda: intent.amount_capturable)
            if confirm:
                self._confirmation(token, off_session=off_session)(intent.id, at=now)
            elif token:
                intent.status = "requires_confirmation"
            reply = self._show(intent, form)
            if error := reply.body["last_payment_error"]:
                return Reply(402, {"error": {**error, "payment_intent": reply.body}})
            return reply

        return execute

    def _terms(self, form: Form, amount: int, currency: str) -> Connect:
        to = form.one("transfer_data[destination]")
        fee = form.optional_amount("application_fee_amount", currency)
        share = form.optional_amount("transfer_data[amount]", currency)
        if to and to not in self._account.sellers.by_id:
            raise api.missing(400, "destination", to, "transfer_data[destination]")
        if fee and not (to or self._account.platform):
            message = "Can only apply an application_fee_amount to a direct or destination charge."
            raise StripeError(400, message, param="application_fee_amount")
        if share and (fee or not to or share > amount):
            message = "transfer_data[amount] needs a destination, no fee, and at most the amount."
            raise StripeError(400, message, param="transfer_data[amount]")
        return Connect(to, fee, share, form.one("transfer_group"))

    def _confirmation(self, token: str | None, *, off_session: bool) -> Callable[..., None]:
        account = self._account
        if token == TOKENS["authentication_required"] and off_session:
            return partial(account.refuse, code="authentication_required")
        steps: dict[str | None, Callable[..., None]] = {
            TOKENS["approved"]: account.approve,
            TOKENS["declined"]: account.refuse,
            TOKENS["processing"]: account.debit,
        }
        return steps.get(token, account.ask_for_action)

    def _capture(self, intent: Intent, form: Form) -> Execute:
        form.allow(
            *("amount_to_capture", "final_capture", "metadata"),
            *("application_fee_amount", "transfer_data"),
        )
        share = form.optional_amount("transfer_data[amount]", intent.currency)
        fee = form.optional_amount("application_fee_amount", intent.currency)
        amount = form.optional_amount("amount_to_capture", intent.currency)
        final = form.flag("final_capture", default=True)

        def execute(reject: bool) -> Reply:
            if reject or intent.status != "requires_capture":
                return self._unexpected_state(intent, "captured", form)
            if amount and amount > intent.amount_capturable:
                message = "The amount to capture is greater than the amount capturable."
                raise StripeError(400, message, code="amount_too_large", param="amount_to_capture")
            intent.metadata = intent.metadata | form.metadata()
            if fee or share:
                terms = replace(intent.terms, fee=fee, amount=share)
                intent.terms = intent.charges[-1].terms = terms
            ends = final or amount in (None, intent.amount_capturable)
            self._account.capture(
                intent.id, amount, at=int(self._clock()), final=ends, version=form.version
            )
            return self._show(intent, form)

        return execute

    def _cancel(self, intent: Intent, form: Form) -> Execute:
        form.allow("cancellation_reason")
        reason = form.choice(
            "cancellation_reason", "requested_by_customer", "abandoned", "duplicate", "fraudulent"
        )

        def execute(reject: bool) -> Reply:
            if reject or intent.status not in _CANCELABLE:
                return self._unexpected_state(intent, "canceled", form)
            self._account.cancel(
                intent.id, at=int(self._clock()), reason=reason, version=form.version
            )
            return self._show(intent, form)

        return execute

    def _refund(self, intent: Intent, form: Form, reference: str) -> Execute:
        form.allow(
            *("payment_intent", "amount", "metadata", "reason"),
            *("reverse_transfer", "refund_application_fee"),
        )
        reverse, refund_fee = form.flag("reverse_transfer"), form.flag("refund_application_fee")
        form.choice("reason", "requested_by_customer", "duplicate", "fraudulent")
        amount = form.optional_amount("amount", intent.currency)

        def execute(reject: bool) -> Reply:
            account, now = self._account, int(self._clock())
            self._check_refundable(intent, amount)
            _check_reversible(intent.charges[-1], reverse=reverse, refund_fee=refund_fee)
            refund_id = account.refund(
                intent.id,
                amount,
                at=now,
                pending=reject,
                metadata=form.metadata(),
                reverse_transfer=reverse,
                refund_fee=refund_fee,
            )
            refund = account.refunds[refund_id]
            self._books.add_refund(
                reference,
                Refund(refund.id, intent.id, refund.amount),
                lambda: refund.status not in ("failed", "canceled"),
            )
            reply = self._show(refund, form)
            if reject:
                account.fail_refund(refund.id, at=now)
            return reply

        return execute

    def _check_refundable(self, intent: Intent, amount: int | None) -> None:
        position = self._account.payments[intent.id]
        left = position.captured - position.refunded
        if not position.captured:
            message = f"This PaymentIntent ({intent.id}) has no successful charge to refund."
            raise StripeError(400, message)
        if position.disputed:
            raise StripeError(400, "The charge has been charged back.", code="charge_disputed")
        if left <= 0:
            message = "The charge has already been refunded."
            raise StripeError(400, message, code="charge_already_refunded")
        if amount and amount > left:
            message = "Refund amount is greater than unrefunded amount on charge."
            raise StripeError(400, message, param="amount")

    def _find(self, wanted: dict[str, str], lag_seconds: float, page: slice, form: Form) -> Reply:
        indexed_until = time.time() - lag_seconds
        found = [
            intent
            for intent in reversed(self._account.intents.by_id.values())
            if wanted.items() <= intent.metadata.items()
            and self._made_at.get(intent.id, intent.created) <= indexed_until
        ]
        has_more = len(found) > page.stop
        body = {
            "object": "search_result",
            "data": [self._show(intent, form).body for intent in found[page]],
            "has_more": has_more,
            "next_page": str(page.stop) if has_more else None,
            "url": "/v1/payment_intents/search",
        }
        return Reply(200, body)

    def _show(self, record: Record, form: Form) -> Reply:
        expand = [path.removeprefix("data.") for path in form.all("expand")]
        return Reply(200, api.render(self._account, record, expand, form.version))

    def _unexpected_state(self, intent: Intent, verb: str, form: Form) -> Reply:
        error = {
            "code": "payment_intent_unexpected_state",
            "message": f"This PaymentIntent could not be {verb}. Its status is {intent.status}.",
            "payment_intent": api.render(self._account, intent, [], form.version),
            "type": "invalid_request_error",
        }
        return Reply(400, {"error": error})


def _check_reversible(charge: Charge, *, reverse: bool, refund_fee: bool) -> None:
    if reverse and not charge.transfer:
        message = f"Cannot reverse transfer on {charge.id}: it has no associated transfer."
        raise StripeError(400, message)
    if refund_fee and not charge.application_fee:
        message = f"Attempting to refund_application_fee on {charge.id}, but it has no such fee."
        raise StripeError(400, message)
    if refund_fee and charge.transfer and not reverse:
        raise StripeError(400, "To refund the application fee, you must also reverse the transfer.")
