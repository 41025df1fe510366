"""A report file of any kind, as runs of data rows under a known header."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from domain.errors import BadInputError
from domain.evidence.files import ReadOptions
from providers.files.blocks import Block, read_ahead
from providers.files.cells import Cells
from providers.files.columns import Column, pc, positions
from providers.files.delimited import DelimitedFile, first_lines
from providers.files.layout import Layout, fold, looks_like_date
from providers.files.limits import MAX_COLUMNS, MAX_FILE_BYTES, MAX_TEXT_CHARS
from providers.files.notation import Notation

if TYPE_CHECKING:
    from providers.files.workbook import Workbook

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum", re.IGNORECASE)
_TWO_WORDS = re.compile(r"[^\W\d]{2} +[^\W\d]{2}")
_FEW_WORDS = 200
_ASCII_BUT_DIGITS = "".join(each for each in map(chr, range(128)) if not each.isdigit())


class Table:
    def __init__(self, path: Path, layouts: Sequence[Layout], options: ReadOptions) -> None:
        self.name = str(path)
        self.options = options
        self._file = _open(path, layouts, options)
        self.header = self._file.header
        self.notation = Notation(options, self.header.layout.number_columns, self.scan)

    def scan(self) -> Iterator[Cells]:
        """Every data row, from the start of the file."""
        for block in read_ahead(self._file.blocks()):
            data = self._data_rows(block)
            if data.rows:
                yield Cells(self.name, self.header, data, self.notation)

    def _data_rows(self, block: Block) -> Block:
        """Leave out blank rows, totals, footnotes, and the header where files were joined."""
        type_place = self.header.places[self.header.layout.type_column][0]
        types = block.columns[type_place]
        no_type = ("", fold(self.header.names[type_place]), "total")
        words = types
        if len(types[: 2 * _FEW_WORDS].unique()) > _FEW_WORDS:
            # Ids or times: only those with no digit need a look.
            ending = pc.ascii_rtrim(words, _ASCII_BUT_DIGITS)  # three times as quick as a pattern
            has_digit = pc.and_(pc.not_equal(ending, ""), pc.string_is_ascii(ending))
            has_digit = has_digit.fill_null(False)
            is_heading = pc.equal(words, self.header.names[type_place]).fill_null(False)
            words = words.filter(pc.or_(pc.invert(has_digit), is_heading))
        odd = [word for word in words.unique().to_pylist() if fold(word or "") in no_type]
        if not (odd or self.header.layout.is_mapped):
            return block
        is_suspect = pc.is_in(types, value_set=pa.array(odd, pa.string()))
        if self.header.layout.is_mapped:
            is_suspect = pc.or_(is_suspect, self._has_no_figure(block))
        if not (suspects := positions(is_suspect)):
            return block
        texts = [
            column.take(suspects).fill_null("").to_pylist() for column in block.columns.values()
        ]
        skipped = {
            index
            for index, *cells in zip(suspects, *texts, strict=True)
            if self._is_not_data(dict(zip(block.columns, map(str.strip, cells), strict=True)))
        }
        return block.only(pa.array([index not in skipped for index in range(len(block.rows))]))

    def _has_no_figure(self, block: Block) -> Column:
        places = (self.header.places[name][0] for name in self.header.layout.number_columns)
        return reduce(pc.and_, (block.columns[at].is_null() for at in places), pa.scalar(True))

    def _is_not_data(self, cells: dict[int, str]) -> bool:
        filled = [text for text in cells.values() if text]
        if not filled or (self.header.layout.has_totals and TOTAL.fullmatch(filled[0])):
            return True
        if self.header.layout.is_mapped and filled == [cells[0]] and _is_sentence(cells[0]):
            return True
        return all(fold(text) == fold(self.header.names[place]) for place, text in cells.items())


def _is_sentence(text: str) -> bool:
    return bool(_TWO_WORDS.search(text)) and not looks_like_date(text)


def _open(
    path: Path, layouts: Sequence[Layout], options: ReadOptions
) -> "DelimitedFile | Workbook":
    if (start := _start_of(path)) == _ZIP:
        from providers.files.workbook import Workbook  # slow to load

        return Workbook(path, layouts, options.decimal)
    return DelimitedFile(path, layouts, start.startswith(_GZIP), options.encoding)


def first_rows(path: Path, options: ReadOptions, count: int) -> list[list[str]]:
    """The start of a file whose header we do not know."""
    if (start := _start_of(path)) == _ZIP:
        from providers.files.workbook import first_sheet_rows

        rows = first_sheet_rows(path, count)
    else:
        rows = first_lines(path, start.startswith(_GZIP), options.encoding, count)
    return [[cell.strip()[:MAX_TEXT_CHARS] for cell in row[:MAX_COLUMNS]] for row in rows]


def _start_of(path: Path) -> bytes:
    try:
        # It may be read more than once, which a pipe does not allow.
        if path.exists() and not path.is_file():
            raise BadInputError(f"{path}: is not a regular file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadInputError(f"{path}: is over the limit of {MAX_FILE_BYTES >> 30} GB")
        with path.open("rb") as file:
            return file.read(len(_ZIP))
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
