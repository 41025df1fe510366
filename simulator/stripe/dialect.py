"""Stripe's answers about keys and outages."""

from simulator.calls.jobs import Reply
from simulator.stripe.api import StripeError


class StripeDialect:
    def throttled(self) -> Reply:
        return StripeError(429, "Request rate limit exceeded.", code="rate_limit").reply

    def unavailable(self) -> Reply:
        return StripeError(503, "The service is unavailable.").reply

    def failed(self) -> Reply:
        """A retry would only replay it, which the header says. It does not say nothing happened."""
        body = StripeError(500, "An unknown error occurred.").reply.body
        return Reply(500, body, {"Stripe-Should-Retry": "false"})

    def in_progress(self) -> Reply:
        message = "There is currently another in-progress request using this idempotency key."
        body = StripeError(409, message, code="idempotency_key_in_use").reply.body
        return Reply(409, body, {"Stripe-Should-Retry": "true"})

    def repeated(self, first: Reply, *, same_request: bool) -> Reply:
        if same_request:
            return Reply(first.status, first.body, {**first.headers, "Idempotent-Replayed": "true"})
        message = (
            "Keys for idempotent requests can only be used with the same parameters they were "
            "first used with."
        )
        return Reply(400, {"error": {"message": message, "type": "idempotency_error"}})
