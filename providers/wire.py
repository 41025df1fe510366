"""Types for what providers send, bounded so that whatever decodes can also be stored."""

from datetime import UTC, datetime
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, SecretStr

from domain.delivery.inbox import DeliveryError, Reason
from domain.text.lists import as_list

# Stands for a missing date. Apply brings every date back to the time of receipt at the latest.
UNDATED = 7_258_118_400
_LONGEST_TEXT = 255

Id = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]{1,255}\Z")]
Amount = Annotated[int, Meta(ge=0)]
Seconds = Annotated[int, Meta(ge=0, le=UNDATED)]
T = TypeVar("T")


class Money(msgspec.Struct, gc=False):
    """Any object that states an amount, in its provider's units."""

    amount: Amount
    currency: str


MONEY = msgspec.json.Decoder(Money)


def decode(decoder: msgspec.json.Decoder[T], body: bytes | msgspec.Raw) -> T:
    try:
        return decoder.decode(body)
    except (ValueError, RecursionError) as error:
        raise DeliveryError(Reason.UNREADABLE, text(str(error)) or "") from None


def text(value: object) -> str | None:
    """Free text as Postgres can hold it."""
    return value[:_LONGEST_TEXT].replace("\0", "") or None if isinstance(value, str) else None


def seconds(moment: str | None) -> int:
    try:
        when = datetime.fromisoformat(moment or "")
        when = when if when.tzinfo else when.replace(tzinfo=UTC)
        return max(0, min(UNDATED, int(when.timestamp())))
    except (ValueError, OverflowError):
        return UNDATED


def _without_blanks(secrets: list[SecretStr]) -> list[SecretStr]:
    """Anyone can sign with an empty secret, so it counts as none."""
    stripped = (secret.get_secret_value().strip() for secret in secrets)
    return [SecretStr(secret) for secret in stripped if secret]


Secrets = Annotated[list[SecretStr], BeforeValidator(as_list), AfterValidator(_without_blanks)]
Names = Annotated[list[str], BeforeValidator(as_list)]


class Options(BaseModel):
    """The settings of a connection that belong to its provider."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)
