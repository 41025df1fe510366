"""The Stripe-Signature header."""

import hmac
from collections.abc import Sequence

from domain.errors import SignatureError
from providers.signing import signature_of


def verify(header: str, body: bytes, secrets: Sequence[bytes], now: float, window: float) -> None:
    """Only `v1` counts, and only the past is limited, as in Stripe's own libraries."""
    if not header:
        raise SignatureError("missing_signature")
    timestamp, offered = "", []
    for part in header.split(","):
        scheme, _, value = part.strip().partition("=")
        if scheme == "t" and not timestamp:
            timestamp = value
        elif scheme == "v1":
            offered.append(value)
    if not (header.isascii() and timestamp.isdecimal() and len(timestamp) < 20 and offered):
        raise SignatureError("malformed_signature")
    signed = timestamp.encode() + b"." + body
    for secret in secrets:
        expected = signature_of(signed, secret).hex()
        for signature in offered:
            if hmac.compare_digest(expected, signature):
                if int(timestamp) < now - window:
                    raise SignatureError("stale_timestamp")
                return
    raise SignatureError("bad_signature")
