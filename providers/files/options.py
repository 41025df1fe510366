"""What a person can tell us about a file that the file itself leaves open."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

DateOrder: TypeAlias = Literal["dmy", "mdy"]
DecimalMark: TypeAlias = Literal[".", ","]


@dataclass(frozen=True)
class ReadOptions:
    timezone: str | None = None  # for times whose zone the file does not settle
    date_order: DateOrder | None = None  # for 01/02/2024
    decimal: DecimalMark | None = None  # for 1.234
