"""CSV files, with commas, semicolons, tabs or bars between the cells."""

import csv
import io
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv

from domain.errors import BadInputError
from providers.files.blocks import Block, gather
from providers.files.layout import Header, Layout, UnknownFormatError, looks_like_date, match_header
from providers.files.limits import MAX_ROWS_BEFORE_HEADER
from providers.files.text import Text, encoding_of, open_text

_SEPARATORS = ",;\t|"
_MOST_TITLE_CHARS = 1000
_FIRST_LINES_BYTES = 8 * 2**20
# Blocks start small, so that a look at the start is quick and storing can begin early. They grow
# until the fixed cost of each no longer matters. Any larger would only take more memory.
_FIRST_BLOCK_CHARS = 2**18
_ENOUGH_ROWS = 25_000
_ARROW_PIECE_BYTES = 2**19  # these stay in the CPU's cache, but could end within quotes


class DelimitedFile:
    def __init__(
        self, path: Path, layouts: Sequence[Layout], gzipped: bool, encoding: str | None
    ) -> None:
        self._path = path
        self._gzipped = gzipped
        self._encoding = encoding or encoding_of(path, gzipped)
        self.header, self._separator, self._spaced = self._find_header(layouts)

    def _find_header(self, layouts: Sequence[Layout]) -> tuple[Header, str, bool]:
        # A row of data may have more commas than separators, which a header does not.
        above: list[str] = []
        tried = len(_SEPARATORS) if any(layout.positions for layout in layouts) else 1
        with open_text(self._path, self._gzipped, self._encoding) as text:
            for row in range(1, MAX_ROWS_BEFORE_HEADER + 1):
                line = text.line()
                if not line and row == 1:
                    raise BadInputError(f"{self._path}: the file is empty")
                for separator in sorted(_SEPARATORS, key=line.count, reverse=True)[:tried]:
                    names = _split(line, separator)
                    if tried > 1 and separator == "," and _has_other_separator(line):
                        continue
                    if header := match_header(str(self._path), row, names, layouts):
                        rows = [_split(each, separator) for each in above]
                        return replace(header, above=rows), separator, f"{separator} " in line
                above.append(line[:_MOST_TITLE_CHARS])
        raise UnknownFormatError(str(self._path), layouts)

    def blocks(self) -> Iterator[Block]:
        with open_text(self._path, self._gzipped, self._encoding) as text:
            for _ in range(self.header.row):
                text.line()
            row, chars = self.header.row + 1, _FIRST_BLOCK_CHARS
            while lines := text.many_lines(chars):
                first_row = row
                if block := self._split_regular(lines, row):
                    yield block
                    row += len(block.rows)
                else:
                    row = yield from self._split_irregular(lines, text, row)
                if row - first_row < _ENOUGH_ROWS:
                    chars = 2 * len(lines)

    def _split_regular(self, lines: str, first_row: int) -> Block | None:
        """Arrow's reading, provided that it found exactly one full row on each line."""
        count = lines.count("\n")
        width = len(self.header.names)
        ends_inside_quotes = lines.count('"', lines.rfind("\n", 0, -1) + 1) % 2
        if self._spaced or ends_inside_quotes or count * width > len(lines):
            return None
        data, has_quotes = lines.encode(), '"' in lines
        wanted = [str(place) for place in self.header.wanted]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),  # type: ignore[arg-type]
                arrow_csv.ReadOptions(
                    column_names=[str(place) for place in range(width)],
                    block_size=len(data) + 1 if has_quotes else _ARROW_PIECE_BYTES,
                    use_threads=False,
                ),
                arrow_csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != count:
            return None
        (batch,) = table.combine_chunks().to_batches()
        columns = {int(name): batch[name] for name in wanted}
        return Block(range(first_row, first_row + count), columns)

    def _split_irregular(self, lines: str, text: Text, row: int) -> Generator[Block, None, int]:
        """The slower reading, which follows cells over line ends and can say what is wrong.

        Returns the number of the row that comes next.
        """
        own_lines = lines.count("\n")
        # The last row may run on past these lines.
        source = chain(io.StringIO(lines), iter(text.line, ""))
        reader = csv.reader(source, delimiter=self._separator, skipinitialspace=True, strict=True)
        width = len(self.header.names)
        named = max((at for at, name in enumerate(self.header.names, 1) if name.strip()), default=0)

        def full_rows() -> Iterator[tuple[int, list[str]]]:
            nonlocal row
            while reader.line_num < own_lines:
                cells = next(reader)
                if "".join(cells).strip():
                    is_cut = text.ends_mid_line and reader.line_num >= own_lines
                    is_lenient = self.header.layout.is_mapped and not (
                        is_cut and self._may_be_cut(cells)
                    )
                    if is_lenient or len(cells) >= named:
                        cells += [""] * (width - len(cells))
                    if len(cells) < width or "".join(cells[width:]).strip():
                        raise BadInputError(
                            f"{self._path}, row {row}: has {len(cells)} cell(s) where the header "
                            f"has {width}; the row is cut short, is not part of the report, or "
                            f"has an unquoted {self._separator!r} in a value"
                        )
                    yield row, cells
                row += 1

        try:
            yield from gather(full_rows(), self.header.wanted)
        except csv.Error as error:
            raise BadInputError(
                f"{self._path}, row {row}: a quotation mark is not closed where its cell ends, "
                f"or the cell is too long ({error})"
            ) from error
        return row

    def _may_be_cut(self, cells: Sequence[str]) -> bool:
        """Whether a last line that is short may have lost a figure, or some of its digits."""
        places, names = self.header.places, self.header.layout.number_columns
        last_number = max((places[name][0] for name in names), default=0)
        return len(cells) <= last_number + 1 and (len(cells) > 1 or cells[0].count(" ") < 2)


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []  # a cell too long to be a column name


def _has_other_separator(line: str) -> bool:
    """Whether a date stands alone between other separators, so that commas are only text."""
    others = (_split(line, each) for each in _SEPARATORS[1:] if each in line)
    return any(looks_like_date(cell) and "," not in cell for cells in others for cell in cells)


def first_lines(path: Path, gzipped: bool, encoding: str | None, count: int) -> list[list[str]]:
    """Split by the separator that gives the most rows of one width."""
    encoding = encoding or encoding_of(path, gzipped, _FIRST_LINES_BYTES)
    with open_text(path, gzipped, encoding) as text:
        lines = list(islice(io.StringIO(text.line() + text.many_lines(_FIRST_BLOCK_CHARS)), count))

    def evenness(separator: str) -> tuple[int, bool, int]:
        widths = Counter(len(_split(line, separator)) for line in lines if separator in line)
        width, rows = max(widths.items(), key=lambda each: each[::-1], default=(0, 0))
        return rows * (width > 1), separator != ",", width

    separator = max(_SEPARATORS, key=evenness)
    return [_split(line, separator) for line in lines]
