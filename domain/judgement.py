"""What goes into judging a payment, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from domain.coverage import Coverage
from domain.findings import Difference
from domain.history import History
from domain.reports import Row, Source

NAMES = {Source.PAYMENTS: "the provider's list", Source.SETTLEMENT: "the settlement report"}


@dataclass(frozen=True)
class Terms:
    """What a run holds for all payments of one connection."""

    now: int
    grace: int
    settlement_days: int
    settlement_days_by_method: Mapping[str, int] = field(default_factory=dict)
    coverage: Mapping[Source, Coverage] = field(default_factory=dict)  # of the sources it has
    books_from: int | None = None
    max_fee: tuple[int, int] | None = None  # fixed minor units, and basis points

    def is_young(self, at: int) -> bool:
        return self.now - at < self.grace

    def is_before_books(self, at: int) -> bool:
        return self.books_from is not None and at < self.books_from


class Ours(Struct, gc=False):
    past: History
    account: str = ""
    method: str | None = None


@dataclass
class Judgement:
    differences: list[Difference] = field(default_factory=list)
    settled: bool = False  # source B has a row for every credit of ours
    waiting: bool = False  # a source has yet to show something, so the next run looks again
    lacking: list[Row] = field(default_factory=list)  # rows that healing may take in
    conflicting: bool = False  # the sides state something differently: never healed
