"""Read a list of orders. Only the mapped columns are read, so no personal data is."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from domain.evidence.files import ReadOptions
from domain.evidence.reports import Period
from domain.money import check_file_total
from domain.orders.records import MAX_PAYMENT_IDS
from domain.text.visible import is_visible
from providers.files.cells import Cells
from providers.files.columns import Column, any_of, characters, grouped, magnitude, pc, positions
from providers.files.dates import times
from providers.files.layout import fold
from providers.files.limits import MAX_ID_BYTES, MAX_ROWS_BEFORE_HEADER
from providers.files.mapped import open_mapped, row_currencies
from providers.files.mapping import ColumnMapping
from providers.files.numbers import amounts
from providers.files.periods import Spans
from providers.files.table import first_rows
from providers.files.zones import chosen_zone
from providers.orders.mapping import ORDERS

STANDARD_COLUMNS = ("order_id", "amount", "currency", "status", "created_at")
_SPELLINGS = {"canceled": "cancelled"}
_PRINTABLE_ASCII = bytes(range(ord(" "), ord("~") + 1))
_DAMAGED_ID = r"(^| )\d([.,]\d+)?[eE]\+\d+( |$)"


def standard_mapping(header: Iterable[str], words: dict[str, str]) -> ColumnMapping:
    """For columns that go by our own names."""
    present = set(map(fold, header))
    columns: dict[str, str | int] = {name: name for name in ORDERS.fields if fold(name) in present}
    return ColumnMapping(kind=ORDERS.name, columns=columns, words={"status": _SPELLINGS | words})


def mapping_if_standard(path: Path, options: ReadOptions) -> ColumnMapping | None:
    wanted = set(map(fold, STANDARD_COLUMNS))
    rows = first_rows(path, options, MAX_ROWS_BEFORE_HEADER)
    header = next((row for row in rows if wanted <= set(map(fold, row))), None)
    return standard_mapping(header, {}) if header else None


class OrderFile:
    """`rows`, `periods` and the latest times are known once it has been read."""

    def __init__(self, path: Path, options: ReadOptions, mapping: ColumnMapping, zone: str) -> None:
        """`zone` is for times that have none, unless the options or the mapping name another."""
        self._mapping = mapping
        self._table = open_mapped(path, options, mapping)
        self._zone = chosen_zone(self._table.options.timezone) or zone
        self.path, self.name = path, path.name
        self.names_payments = "payment_id" in mapping.columns
        self.has_references = "reference" in mapping.columns
        self._start()

    def _start(self) -> None:
        self.rows = 0
        self.last_created: datetime | None = None
        self.last_updated: datetime | None = None
        self._spans = Spans()
        self._last_id: str | None = None

    @property
    def periods(self) -> list[Period]:
        return self._spans.whole_days()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The columns are those of `db.orders.statements.FIELDS`, in that order."""
        self._start()
        total = 0.0
        for cells in self._table.scan():
            if orders := self._without_line_items(cells):
                batch = self._translate(orders)
                check_file_total(self._table.name, total := total + magnitude(batch["amount"]))
                self.rows += batch.num_rows
                yield batch

    def summary(self) -> dict[str, Any]:
        """Read the whole file for its totals."""
        totals, statuses = Counter[str](), Counter[str]()
        for batch in self.batches():
            keys, measures = ["currency", "status"], [("amount", "sum"), ("id", "count")]
            for currency, status, amount, count in grouped(
                [batch[name] for name in keys], [(batch[name], how) for name, how in measures]
            ):
                totals[currency] += int(amount)
                statuses[status] += count
        return {"rows": self.rows, "totals": dict(totals), "statuses": dict(statuses)}

    def _without_line_items(self, cells: Cells) -> Cells:
        """Shops give each further item of an order a row, with its id and no total or status."""
        ids = cells.raw("order_id")
        before, self._last_id = self._last_id, ids[-1].as_py()
        is_bare = pc.and_(cells.raw("amount").is_null(), cells.raw("status").is_null())
        if not any_of(is_bare):
            return cells
        above = pa.concat_arrays([pa.array([before], pa.string()), ids[:-1]])
        return cells.only(pc.invert(pc.and_(is_bare, pc.equal(ids, above).fill_null(False))))

    def _translate(self, cells: Cells) -> pa.RecordBatch:
        cells.require("order_id")
        cells.require("amount")
        currency = row_currencies(cells, self._mapping)
        amount = amounts(cells, "amount", currency)
        cells.refuse(pc.less(amount, 0), "amount", "is below zero; give refunds their own column")
        refunded = pc.abs(amounts(cells, "refunded", currency))
        if "refunded" in self._mapping.columns:
            refunded = refunded.fill_null(0)
            cells.refuse(
                pc.greater(refunded, amount), "refunded", "is more than the order's amount"
            )
        created = times(cells, "created_at", self._zone)
        self._spans.add_days(pa.nulls(len(cells), pa.string()), created)
        updated = self._updated(cells)
        self.last_created = _latest(self.last_created, created.at)
        self.last_updated = _latest(self.last_updated, updated)
        columns = {
            "id": _ids(cells, "order_id"),
            "amount": amount,
            "currency": currency.codes,
            "status": cells.words("status", self._mapping.meanings("status")).text(str),
            "created_at": created.at,
            "updated_at": updated,
            "refunded": refunded,
            "reference": _ids(cells, "reference"),
            "payment_ids": _payment_ids(cells),
        }
        return pa.RecordBatch.from_pydict(columns)

    def _updated(self, cells: Cells) -> Column:
        updated = pa.nulls(len(cells), pa.timestamp("us", "UTC"))
        if not any_of(stated := cells.raw("updated_at").is_valid()):
            return updated
        at = times(cells.only(stated), "updated_at", self._zone).at
        return pc.replace_with_mask(updated, stated, at)


def _latest(so_far: datetime | None, moments: Column) -> datetime | None:
    return max(filter(None, [so_far, pc.max(moments).as_py()]), default=None)


def _ids(cells: Cells, name: str) -> Column:
    ids = cells.ids(name)
    if characters(ids).translate(None, _PRINTABLE_ASCII):
        cause = "has a line break, a control code or another character that does not show"
        doubtful = pc.invert(pc.utf8_is_printable(ids))
        for index, text in zip(positions(doubtful), ids.filter(doubtful).to_pylist(), strict=True):
            if not is_visible(text):
                cells.fail(index, name, cause)
    return ids


def _payment_ids(cells: Cells) -> Column:
    """Several may share a cell, with spaces, commas, semicolons or bars between them."""
    name = "payment_id"
    if (written := cells.raw(name)).null_count == len(cells):
        return written
    rewritten = "is an id that a spreadsheet has rewritten; open this column as text"
    cells.refuse(pc.match_substring_regex(written, _DAMAGED_ID), name, rewritten)
    ids = pc.utf8_trim(pc.replace_substring_regex(written, r"[\s,;|]+", " "), " ")
    too_many = pc.greater_equal(pc.count_substring(ids, " "), MAX_PAYMENT_IDS)
    cells.refuse(too_many, name, f"names over the limit of {MAX_PAYMENT_IDS} payments")
    too_long = pc.match_substring_regex(ids, f"[^ ]{{{MAX_ID_BYTES + 1}}}")
    cells.refuse(too_long, name, f"is over the limit of {MAX_ID_BYTES} bytes for an id")
    return pc.if_else(pc.equal(ids, ""), None, ids)
