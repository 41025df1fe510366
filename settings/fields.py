"""The kinds of value that several sections of the settings take."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    StringConstraints,
)
from pydantic_settings import NoDecode

from domain.errors import BadInputError
from domain.money import MAX_AMOUNT, exponent
from domain.text.duration import parse_duration
from domain.text.lists import as_list


def _duration(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return timedelta(seconds=int(value)) if value.isdecimal() else parse_duration(value)
    except BadInputError as error:
        raise ValueError(str(error)) from None
    except OverflowError:
        raise ValueError("is too long a duration") from None


def currency_code(code: str) -> str:
    try:
        exponent(code.upper())
    except BadInputError as error:
        raise ValueError(str(error)) from None
    return code.upper()


def _zone_name(name: str) -> str:
    if name != "UTC" and (name == "localtime" or name not in available_timezones()):
        raise ValueError("give an IANA time zone, such as America/Los_Angeles")
    return name


def _full_path(folder: Path) -> Path:
    if not folder.is_absolute():
        raise ValueError("give the folder's full path, since processes start in many places")
    return folder


Folder = Annotated[Path, AfterValidator(_full_path)]
Duration = Annotated[timedelta, BeforeValidator(_duration), Field(ge=timedelta(0))]
Zone = Annotated[str, AfterValidator(_zone_name)]
Currency = Annotated[str, AfterValidator(currency_code)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,47}$")]
Prefix = Annotated[str, StringConstraints(min_length=1)]
Networks = Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(as_list)]
Count = Annotated[int, Field(ge=0)]
Balance = Annotated[int, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]
PositiveDuration = Annotated[Duration, Field(gt=timedelta(0), le=timedelta(days=3650))]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
