"""What the archive holds. docs/archive.md describes it for readers other than Tallygate."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from msgspec import Struct

FORMAT = 1
ANCHORS, MONTHS, BODIES, PAYMENTS = "anchors/", "months/", "bodies/", "payments/"
_ANCHOR = re.compile(rf"{ANCHORS}(\d{{8}})\.parquet")


class Head(NamedTuple):
    """An account's last entry."""

    merchant: str
    account: str
    scope: str
    currency: str
    seq: int
    hash: bytes


class MonthFile(Struct, frozen=True):
    month: date  # its first day
    name: str
    entries: int

    @property
    def sha256(self) -> str:
        return self.name.removesuffix(".parquet").rpartition("-")[2]


class Restore(Struct):
    """Who accepted a restore of the database, why, and what the restore lost."""

    by: str
    reason: str
    faults: list[str]
    sets_aside: list[int]  # the anchors that the database no longer matches


class Anchor(Struct):
    """An anchor file's metadata. Its rows are the heads of the accounts."""

    at: datetime
    installation: str  # the same in every copy of the database
    database: str  # different in each restored copy
    months: list[MonthFile]
    restore: Restore | None = None
    lost: list[str] = []  # files of bodies or payments that were accepted as lost


class Seal(NamedTuple):
    """An anchor that was written after a month was archived, and that the ledger still matches."""

    name: str
    sha256: str
    at: datetime
    months: list[MonthFile]  # that month's files
    heads: list[Head]


@dataclass
class Archived:
    anchor: int = 0
    months: list[str] = field(default_factory=list)
    bodies: int = 0
    locked: bool = False
    payments: int = 0  # that retired


def entries_in(files: Iterable[MonthFile]) -> Counter[date]:
    entries = Counter[date]()
    for each in files:
        entries[each.month] += each.entries
    return entries


def anchor_name(number: int) -> str:
    return f"{ANCHORS}{number:08}.parquet"


def anchor_number(name: str) -> int | None:
    return int(found[1]) if (found := _ANCHOR.fullmatch(name)) else None


def name_by_content(stem: str, digest: bytes) -> str:
    """With its digest in its name, a file can be written twice, and is never overwritten."""
    return f"{stem}-{digest.hex()}.parquet"


def account_title(*parts: str) -> str:
    return f"account {' '.join(filter(None, parts))}"
