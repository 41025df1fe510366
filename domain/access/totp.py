"""The second factor of a local account: six digits every 30 seconds, as in RFC 6238."""

import hmac
import unicodedata
from datetime import datetime

import pyotp

_STEP_SECONDS = 30


def new_secret() -> str:
    return pyotp.random_base32()


def enrolment_uri(secret: str, account: str) -> str:
    """What the QR code holds. Apps take a colon for the end of the issuer's name."""
    return pyotp.TOTP(secret).provisioning_uri(account.replace(":", " "), issuer_name="Tallygate")


def matching_step(secret: str, typed: str, now: datetime) -> int | None:
    """The time step whose code was typed. The phone's clock may be one step ahead or behind."""
    code = "".join(unicodedata.normalize("NFKC", typed).split()).encode(errors="replace")
    current, codes = int(now.timestamp()) // _STEP_SECONDS, pyotp.HOTP(secret)
    for step in (current + 1, current, current - 1):
        if hmac.compare_digest(codes.at(step).encode(), code):
            return step
    return None
