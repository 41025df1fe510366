"""What every report does, whichever provider wrote it."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import ClassVar

import pyarrow as pa

from domain.errors import BadInputError
from domain.evidence.reports import Period, RowKind, Source, StatedBalance
from domain.money import check_file_total, to_major
from domain.reconciliation.fees import adds_up
from providers.files.cells import Cells
from providers.files.columns import Column, grouped, magnitude, pc, positions
from providers.files.layout import Layout
from providers.files.limits import MAX_GROUPS, MAX_PROBLEMS
from providers.files.payouts import PayoutGap, Payouts
from providers.files.periods import Spans
from providers.files.rows import RowType, RowTypes
from providers.files.table import Table
from providers.files.zones import chosen_zone

# For files that a person makes. A provider's own exports differ in how they name a payment.
CORRECTED_BY_HAND = ("at", "account", "payment_ref", "merchant_reference", "method")


class Totals:
    """What a report adds up to, in minor units per currency."""

    def __init__(self) -> None:
        self.net: Counter[str] = Counter()
        self.fees: Counter[str] = Counter()
        self.by_label: dict[str, Counter[str]] = defaultdict(Counter)

    def add_net(self, currencies: Column, amounts: Column) -> None:
        self.net.update(_sums(currencies, amounts))

    def add_fees(self, currencies: Column, amounts: Column) -> None:
        self.fees.update(_sums(currencies, amounts))

    def add_by_label(self, labels: Column, currencies: Column, amounts: Column) -> None:
        for label, currency, total in grouped([labels, currencies], [(amounts, "sum")]):
            self.by_label[label][currency] += int(total)


def _sums(currencies: Column, amounts: Column) -> dict[str, int]:
    sums = grouped([currencies], [(amounts, "sum")])
    return {currency: int(total) for currency, total in sums if currency and total is not None}


def _hashes(keys: Column) -> Column:
    """A whole file's keys would take too much memory."""
    return pa.array(map(hash, keys.to_pylist()), pa.int64())


class Report(ABC):
    """`rows`, `labels`, `periods`, `problems` and `payout_gaps` are known once it has been read."""

    format: ClassVar[str]
    provider: ClassVar[str]
    fits_any_provider: ClassVar[bool] = False  # it can stand in for any provider's own report
    fits_neutral_connection: ClassVar[bool] = False  # in place of one to its own provider
    connection: str | None = None  # that it belongs to, if a person has said
    source: ClassVar[Source]
    layout: ClassVar[Layout]
    # True: a key that repeats in one file is the same row. False: each repeat is another row.
    unique_keys: ClassVar[bool] = True
    # Beside its figures, what a row can correct in an earlier statement of it.
    corrects: ClassVar[tuple[str, ...]] = ("at",)
    may_omit_ids: ClassVar[bool] = False  # and then a row's key begins with UNNAMED_ROW
    # True where even a payout that no row names should have had rows.
    payouts_always_itemized: ClassVar[bool] = False

    def __init__(self, table: Table) -> None:
        self._table = table
        self._zone = chosen_zone(table.options.timezone)
        self._start()

    def _start(self) -> None:
        self.rows = 0
        self.labels: Counter[str] = Counter()
        self.periods: list[Period] = []
        self.problems: list[str] = []
        self.payout_gaps: list[PayoutGap] = []
        self.balances: list[StatedBalance] = []
        self.contradiction: str | None = None  # what its rows show that forbids importing it
        self._spans = Spans()
        self._payouts = Payouts()
        self._unknown_labels: dict[str, str] = {}  # where each was first seen
        self._problems_left_out = 0

    @property
    def name(self) -> str:
        return self._table.name

    @property
    def unimportable(self) -> str | None:
        """Why the file can be inspected but not imported."""
        return None

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows, with the fields of `Row` as columns."""
        total = 0.0
        for _, rows in self._read():
            total += max(magnitude(rows[name]) for name in ("amount", "gross", "fee", "net"))
            check_file_total(self._table.name, total)
            if rows.num_rows:
                yield rows

    def totals(self) -> Totals:
        """Read the whole file for its sums."""
        totals, hashes = Totals(), []
        for cells, rows in self._read():
            self._add_to(totals, cells, rows)
            if self.unique_keys and not self.unimportable:
                hashes.append(_hashes(rows["key"]))
        if hashes:
            self._note_repeated_key(pa.concat_arrays(hashes).sort())
        return totals

    def _note_repeated_key(self, hashes: Column) -> None:
        """The totals are the file's own, so they are not what an import of it would book."""
        if not len(repeats := hashes[1:].filter(pc.equal(hashes[1:], hashes[:-1]))):
            return
        keys: Column = []
        for _, rows in self._read():  # to its end, since reading starts the counts afresh
            if not keys:
                keys = rows["key"].filter(pc.is_in(_hashes(rows["key"]), repeats))
        self.problems.append(
            f"{self.name}: some rows have the id of an earlier row, such as {keys[0].as_py()!r}. "
            "These totals count every row. An import counts each id once, and refuses one that "
            "is on different movements."
        )

    @abstractmethod
    def _translate(self, cells: Cells) -> pa.RecordBatch:
        """For a settlement report, one row out for each row in, in order, and then any others."""

    def _counted(self, cells: Cells) -> Cells:
        """The rows that are to be translated."""
        return cells

    def _add_to(self, totals: Totals, cells: Cells, rows: pa.RecordBatch) -> None:
        totals.add_net(rows["net_currency"], rows["net"])
        totals.add_fees(rows["net_currency"], rows["fee"])

    def _covered_periods(self) -> list[Period]:
        return self._spans.whole_days()

    def _has(self, *columns: str) -> bool:
        """Whether the file has any of these columns."""
        return any(name in self._table.header.places for name in columns)

    def _lacking(self, *id_columns: str) -> str | None:
        if missing := [name for name in id_columns if not self._has(name)]:
            return (
                f"{self._table.name}: its rows cannot be matched to payments; export it again "
                f"with the column {self.layout.headings(missing)}"
            )
        return None

    def _read(self) -> Iterator[tuple[Cells, pa.RecordBatch]]:
        self._start()
        for listed in self._table.scan():
            self.rows += len(listed)
            if not len(cells := self._counted(listed)):
                continue
            rows = self._translate(cells)
            if self.source is Source.SETTLEMENT:
                self._check_net(cells, rows)
                self._payouts.add(rows)
            if max(len(self._spans), len(self._payouts), len(self.labels)) > MAX_GROUPS:
                raise BadInputError(
                    f"{self._table.name}: over the limit of {MAX_GROUPS:,} payouts, batches, "
                    "accounts or row types in one file; split it"
                )
            yield cells, rows
        self._finish()

    def _row_types(self, cells: Cells, vocabulary: Callable[[str], RowType]) -> RowTypes:
        """Read the type of each row, and count it."""
        return self._count(cells, RowTypes.read(cells, self.layout.type_column, vocabulary))

    def _count(self, cells: Cells, types: RowTypes) -> RowTypes:
        for entry in types.indices.value_counts().to_pylist():
            row_type = types.values[entry["values"]]
            self.labels[row_type.label] += entry["counts"]
            if row_type.kind is RowKind.OTHER and row_type.label not in self._unknown_labels:
                first = pc.index(types.indices, entry["values"]).as_py()
                self._unknown_labels[row_type.label] = cells.place(first)
        return types

    def _check_net(self, cells: Cells, rows: pa.RecordBatch) -> None:
        """Only the rows that are not exact leave Arrow, to be judged by the rule."""
        inexact = pc.not_equal(pc.subtract(rows["gross"], rows["fee"]), rows["net"])
        names = ("gross", "fee", "net", "rate", "net_currency")
        columns = (rows[name].filter(inexact).to_pylist() for name in names)
        found = zip(positions(inexact), *columns, strict=True)
        wrong = [row for row in found if not adds_up(*row[1:5])]
        self._problems_left_out += len(wrong[MAX_PROBLEMS:])
        for index, *figures, _, currency in wrong[:MAX_PROBLEMS]:
            gross, fee, net = (to_major(each, currency) for each in figures)
            self._note(
                f"{cells.place(index)}: gross {gross} less fee {fee} is not net {net} {currency}"
            )

    def _finish(self) -> None:
        self.periods = self._covered_periods()
        self.payout_gaps = self._payouts.gaps(self.payouts_always_itemized)
        for label, place in self._unknown_labels.items():
            self._note(f"{place}: unknown type {label!r}, on {self.labels[label]:,} row(s) in all")
        for payout_ref, currency, difference in self.payout_gaps:
            self._note(
                f"{self._table.name}: the rows of payout {payout_ref} come to "
                f"{to_major(abs(difference), currency)} {currency} "
                f"{'more' if difference > 0 else 'less'} than was paid out"
            )
        if self._problems_left_out:
            self.problems.append(f"and {self._problems_left_out:,} more problems")

    def _note(self, problem: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem)
        else:
            self._problems_left_out += 1
