"""Excel workbooks, read as the text that a CSV file of the same sheet would hold."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import cast

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from domain.errors import BadInputError
from domain.text.visible import tidy
from providers.files import limits
from providers.files.blocks import Block, gather
from providers.files.layout import Header, Layout, UnknownFormatError, match_header
from providers.files.trial import loads_within

_LAST_CELL = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_DECIMAL_COMMA = re.compile(r"\d,\d\d?\D*$")
_DAMAGED = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)
_LAST_SECOND = datetime(9999, 12, 31, 23, 59, 59)  # noqa: DTZ001 - a sheet's times have no zone


class Workbook:
    def __init__(self, path: Path, layouts: Sequence[Layout], decimal_mark: str | None) -> None:
        self._decimal_mark = decimal_mark or "."
        with _opened(path) as sheets:
            headers = ((sheet, self._find_header(path, sheet, layouts)) for sheet in sheets)
            found = [(sheet, header) for sheet, header in headers if header]
        if not found:
            raise UnknownFormatError(str(path), layouts)
        if len(found) > 1:
            names = ", ".join(repr(sheet.name) for sheet, _ in found)
            raise BadInputError(f"{path}: sheets {names} each hold a report; save them apart")
        self._sheet, self.header = found[0]
        if not decimal_mark and self._has_commas_in_text():
            self._decimal_mark = ","

    def _has_commas_in_text(self) -> bool:
        """Some amounts may be text, such as `12,50`, and numbers must then be spelled alike."""
        places, names = self.header.places, self.header.layout.number_columns
        wanted = {place for name in names for place in places.get(name, ())}
        rows = islice(self._sheet.iter_rows(), self.header.row, limits.MAX_ROWS_BEFORE_HEADER * 20)
        cells = (cell for row in rows for place, cell in enumerate(row) if place in wanted)
        return any(isinstance(cell, str) and _DECIMAL_COMMA.search(cell) for cell in cells)

    def blocks(self) -> Iterator[Block]:
        width = len(self.header.names)
        rows = islice(_rows(self._sheet, self._decimal_mark), self.header.row, None)
        full = ((row, cells + [""] * (width - len(cells))) for row, cells in rows)
        return gather(full, self.header.wanted)

    def _find_header(
        self, path: Path, sheet: CalamineSheet, layouts: Sequence[Layout]
    ) -> Header | None:
        above: list[list[str]] = []
        for row, names in islice(_rows(sheet, self._decimal_mark), limits.MAX_ROWS_BEFORE_HEADER):
            if header := match_header(str(path), row, names, layouts):
                return replace(header, above=above)
            above.append(names)
        return None


def first_sheet_rows(path: Path, count: int) -> list[list[str]]:
    """Of the sheet with the most rows."""
    with _opened(path) as sheets:
        sheet = max(sheets, key=lambda each: each.height)
        return [cells for _, cells in islice(_rows(sheet, "."), count)]


@contextmanager
def _opened(path: Path) -> Iterator[Iterator[CalamineSheet]]:
    try:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield (book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names)
    except _DAMAGED as error:
        raise BadInputError(
            f"{path}: is not a readable xlsx workbook ({error}); if it is a zip archive, "
            "unpack it first"
        ) from error


def _rows(sheet: CalamineSheet, decimal_mark: str) -> Iterator[tuple[int, list[str]]]:
    if sheet.start is None:
        return
    # Otherwise #REF! would arrive as an empty cell, and an empty fee is no fee.
    rows = cast("Iterable[list[object]]", sheet.iter_rows(preserve_errors=True))
    for row, cells in enumerate(rows, start=1):
        yield row, [_as_text(cell, decimal_mark) for cell in cells]


def _as_text(cell: object, decimal_mark: str) -> str:
    match cell:
        case str():
            return tidy(cell)
        case float() | int() if not isinstance(cell, bool):
            return _number_as_text(cell).replace(".", decimal_mark)
        case datetime():
            # Times are stored as fractions of a day, so they come back a little off.
            rounded = min(cell, _LAST_SECOND) + timedelta(milliseconds=500)
            return str(rounded.replace(microsecond=0))
        case CellError():
            return cell.value
        case _:
            return str(cell)


def _number_as_text(number: float) -> str:
    # Excel keeps 15 digits and zeroes the rest. A 16th that is not zero was never cut; any other
    # long number gets an exponent, which is refused where an id is expected.
    if 10**15 <= number < 2**53 and number % 10:
        return f"{number:.0f}"
    return f"{number:.15G}"


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > limits.MAX_WORKBOOK_BYTES:
            raise BadInputError(
                f"{path}: unpacks past the limit of {limits.MAX_WORKBOOK_BYTES >> 20} MB for a "
                "workbook; save it as CSV"
            )
        for member in archive.infolist():
            with archive.open(member) as part:
                last_cell = _LAST_CELL.search(part.read(4096))
            cells = _column_number(last_cell[1]) * int(last_cell[2]) if last_cell else 0
            if cells > limits.MAX_SHEET_CELLS:
                raise BadInputError(
                    f"{path}: a sheet spans more than the limit of {limits.MAX_SHEET_CELLS:,} "
                    "cells; save it as CSV"
                )
    most = limits.WORKBOOK_ALLOWANCE_BYTES + unpacked * limits.MAX_WORKBOOK_RATIO
    if not loads_within(path, most):
        raise BadInputError(
            f"{path}: is damaged, or takes more than the limit of {most >> 20:,} MB of memory for "
            "a workbook of its size; save it as CSV"
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters[::-1]))
