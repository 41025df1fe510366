"""HMAC-SHA256, as providers sign their webhooks."""

from functools import lru_cache

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC


def signature_of(message: bytes, key: bytes) -> bytes:
    mac = _keyed(key).copy()
    mac.update(message)
    return mac.finalize()


@lru_cache(maxsize=1024)
def _keyed(key: bytes) -> HMAC:
    """Setting up a key takes OpenSSL longer than signing a webhook."""
    return HMAC(key, SHA256())
