"""Adyen's signatures: over eight fields of each standard item, or over a whole platform body."""

import hmac
from base64 import b64encode
from collections.abc import Sequence
from json import loads

from msgspec import Raw, Struct, field, json

from domain.delivery.inbox import Received, identity_of
from domain.errors import SignatureError
from providers.signing import signature_of

# The signed fields are left undecoded, so that no content can refuse the other items of a request.
_NULL = Raw(b"null")
_QUOTE, _BACKSLASH = b'"\\'


class _Amount(Struct, gc=False):
    value: Raw = _NULL
    currency: Raw = _NULL


class _Extra(Struct, rename="camel", gc=False):
    hmac_signature: str | None = None


class _Signed(Struct, rename="camel", gc=False):
    psp_reference: Raw = _NULL
    original_reference: Raw = _NULL
    merchant_account_code: Raw = _NULL
    merchant_reference: Raw = _NULL
    amount: _Amount | None = None
    event_code: Raw = _NULL
    success: Raw = _NULL
    additional_data: _Extra | None = None


class _Wrapper(Struct, gc=False):
    item: _Signed = field(name="NotificationRequestItem")


class _Items(Struct, rename="camel", gc=False):
    notification_items: list[_Wrapper]


class _Envelope(Struct, rename="camel", gc=False):
    notification_items: list[Raw]
    live: Raw = _NULL


_ITEMS, _ENVELOPE = json.Decoder(_Items), json.Decoder(_Envelope)


def _plain(value: Raw) -> bytes:
    """The field's bytes as they were signed, even where they are not UTF-8."""
    written = bytes(value)
    if written[0] != _QUOTE:
        return b"" if written == b"null" else written
    if _BACKSLASH not in written:
        return written[1:-1]
    unescaped: str = loads(written.decode(errors="surrogateescape"), strict=False)
    return unescaped.encode(errors="surrogateescape")


def verify(message: bytes, offered: str, keys: Sequence[bytes]) -> None:
    given = offered.encode(errors="replace")
    for key in keys:
        if hmac.compare_digest(b64encode(signature_of(message, key)), given):
            return
    raise SignatureError("bad_signature", 401)


def verified_items(body: bytes, keys: Sequence[bytes]) -> list[Received]:
    """One delivery for each item. One forged item refuses them all."""
    try:
        names = [_verified_name(each.item, keys) for each in _ITEMS.decode(body).notification_items]
    except (ValueError, RecursionError):
        raise SignatureError("malformed_body") from None
    if not names:
        raise SignatureError("missing_signature", 401)
    if len(names) == 1:
        return [Received(identity_of(names[0], body), body)]
    # Each item keeps its exact bytes, in an envelope of its own.
    envelope = _ENVELOPE.decode(body)
    live = envelope.live if len(envelope.live) < len('"false"') + 1 else _NULL
    bodies = [json.encode(_Envelope([raw], live)) for raw in envelope.notification_items]
    return [Received(identity_of(n, b), b) for n, b in zip(names, bodies, strict=True)]


def _verified_name(item: _Signed, keys: Sequence[bytes]) -> str:
    offered = item.additional_data and item.additional_data.hmac_signature
    if not offered:
        raise SignatureError("missing_signature", 401)
    amount = item.amount or _Amount()
    psp, original = _plain(item.psp_reference), _plain(item.original_reference)
    account, reference = _plain(item.merchant_account_code), _plain(item.merchant_reference)
    value, currency = _plain(amount.value), _plain(amount.currency)
    code, success = _plain(item.event_code), _plain(item.success)
    # Nothing is escaped, not even a colon.
    message = b":".join((psp, original, account, reference, value, currency, code, success))
    verify(message, offered, keys)
    # The amount is part of the identity, so a repeat with another amount is kept, and flagged.
    name = b":".join((code, psp, original, account, success, value + currency))
    return name.decode(errors="backslashreplace")
