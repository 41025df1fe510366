"""The file that `merchants import` reads."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from domain.errors import BadInputError
from domain.merchant import ROUTE_KINDS
from providers.files.cells import Cells
from providers.files.date_spellings import read_time
from providers.files.layout import Layout
from providers.files.options import ReadOptions
from providers.files.table import Table

_TEXTS = ("name", "paid_by", "timezone")
_LAYOUT = Layout(
    title="list of merchants",
    marks=("id",),
    required=(),
    optional=(*_TEXTS, "paid_from", *ROUTE_KINDS),
    type_column="id",
    number_columns=(),
    aliases={"merchant": "id", "merchant_id": "id"},
    has_totals=False,
)


def read_merchants(path: Path, options: ReadOptions) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each row's place in the file, the merchant's id, and the fields that the row fills in."""
    table = Table(path, [_LAYOUT], options)
    known = {place for places in table.header.places.values() for place in places}
    # A misspelt `paid_by` must not quietly become the default.
    if stray := [n for i, n in enumerate(table.header.names) if i not in known and n.strip()]:
        raise BadInputError(
            f"{path}: unknown column {stray[0]!r}; the columns are id, "
            + ", ".join(_LAYOUT.optional)
        )
    seen: dict[str, str] = {}
    for cells in table.scan():
        cells.require("id")
        for index, (merchant_id, changes) in enumerate(_rows(cells)):
            place = cells.place(index)
            if seen.setdefault(merchant_id, place) != place:
                raise BadInputError(f"{place}: {merchant_id} is also in {seen[merchant_id]}")
            yield place, merchant_id, changes


def _rows(cells: Cells) -> Iterator[tuple[str, dict[str, Any]]]:
    def day(word: str) -> date | None:
        order = cells.notation.date_order
        return read_time(word, lambda: order("paid_from")).date() if word else None

    days = cells.words("paid_from", day)
    columns: dict[str, list[Any]] = {name: cells.raw(name).to_pylist() for name in _TEXTS}
    columns["paid_by"] = [payer and payer.lower() for payer in columns["paid_by"]]
    columns["paid_from"] = [days.meanings[index] for index in days.indices.to_pylist()]
    for kind in ROUTE_KINDS:
        columns[kind] = [cell and cell.split() for cell in cells.ids(kind).to_pylist()]
    for index, merchant_id in enumerate(cells.ids("id").to_pylist()):
        yield merchant_id, {name: each[index] for name, each in columns.items() if each[index]}
