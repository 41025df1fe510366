"""Adyen's errors, and its answers about keys and outages."""

from itertools import cycle

from simulator.calls.jobs import ApiError, Reply

_TRANSIENT = {"transient-error": "true"}


class AdyenError(ApiError):
    def __init__(self, status: int, code: str, message: str, kind: str = "validation") -> None:
        body = {"status": status, "errorCode": code, "message": message, "errorType": kind}
        super().__init__(Reply(status, body))


class AdyenDialect:
    def __init__(self) -> None:
        self._conflicts = cycle((409, 422))  # Adyen documents both, so a caller must take both.

    def throttled(self) -> Reply:
        return AdyenError(429, "000", "Too many requests", "security").reply

    def unavailable(self) -> Reply:
        error = AdyenError(503, "703", "Required resource temporarily unavailable", "internal")
        return Reply(503, error.reply.body, _TRANSIENT)

    def failed(self) -> Reply:
        return AdyenError(500, "905", "Internal error", "internal").reply

    def in_progress(self) -> Reply:
        error = AdyenError(next(self._conflicts), "704", "Request already processed or in progress")
        return Reply(error.reply.status, error.reply.body, _TRANSIENT)

    def repeated(self, first: Reply, *, same_request: bool) -> Reply:
        """Adyen promises no comparison, so a changed request gets the first answer too."""
        return first
