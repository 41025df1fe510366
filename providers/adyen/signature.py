"""Adyen's signatures: over eight fields of each standard item, or over a whole platform body."""

import hmac
from base64 import b64encode
from collections.abc import Sequence

from msgspec import Raw, Struct, field, json

from domain.delivery import identity_of
from providers.base import Received, SignatureError

_Scalar = str | int | bool | None


class _Amount(Struct, gc=False):
    value: _Scalar = None
    currency: _Scalar = None


class _Extra(Struct, rename="camel", gc=False):
    hmac_signature: str | None = None


class _Signed(Struct, rename="camel", gc=False):
    psp_reference: _Scalar = None
    original_reference: _Scalar = None
    merchant_account_code: _Scalar = None
    merchant_reference: _Scalar = None
    amount: _Amount | None = None
    event_code: _Scalar = None
    success: _Scalar = None
    additional_data: _Extra | None = None


class _Wrapper(Struct, gc=False):
    item: _Signed = field(name="NotificationRequestItem")


class _Envelope(Struct, rename="camel", gc=False):
    notification_items: list[Raw]
    live: Raw = Raw(b"null")


_ENVELOPE, _WRAPPER = json.Decoder(_Envelope), json.Decoder(_Wrapper)


def _plain(value: _Scalar) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else str(value).lower()


def verify(message: bytes, offered: str, keys: Sequence[bytes]) -> None:
    given = offered.encode(errors="replace")
    for key in keys:
        if hmac.compare_digest(b64encode(hmac.digest(key, message, "sha256")), given):
            return
    raise SignatureError("bad_signature", 401)


def verified_items(body: bytes, keys: Sequence[bytes]) -> list[Received]:
    """One delivery for each item. One forged item refuses them all."""
    try:
        envelope = _ENVELOPE.decode(body)
        items = [_WRAPPER.decode(raw).item for raw in envelope.notification_items]
    except (ValueError, RecursionError):
        raise SignatureError("malformed_body") from None
    if not items:
        raise SignatureError("missing_signature", 401)
    names = [_verified_name(item, keys) for item in items]
    if len(items) == 1:
        return [Received(identity_of(names[0], body), body)]
    # Each item keeps its exact bytes, in an envelope of its own.
    live = envelope.live if len(envelope.live) < len('"false"') + 1 else Raw(b"null")
    bodies = [json.encode(_Envelope([raw], live)) for raw in envelope.notification_items]
    return [Received(identity_of(n, b), b) for n, b in zip(names, bodies, strict=True)]


def _verified_name(item: _Signed, keys: Sequence[bytes]) -> str:
    offered = item.additional_data and item.additional_data.hmac_signature
    if not offered:
        raise SignatureError("missing_signature", 401)
    amount = item.amount or _Amount()
    psp, original, account, reference, value, currency, code, success = map(
        _plain,
        (
            item.psp_reference,
            item.original_reference,
            item.merchant_account_code,
            item.merchant_reference,
            amount.value,
            amount.currency,
            item.event_code,
            item.success,
        ),
    )
    # Nothing is escaped, not even a colon.
    message = f"{psp}:{original}:{account}:{reference}:{value}:{currency}:{code}:{success}"
    verify(message.encode(), offered, keys)
    # With the amount in the name, a repeat that states another one is kept, and then flagged.
    return f"{code}:{psp}:{original}:{account}:{success}:{value}{currency}"
